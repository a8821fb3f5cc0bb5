#include "textflag.h"

// See witness_linux.go. The child uses no stack, and keeps the socket in R12.
TEXT ·cloneWitness(SB), NOSPLIT|NOFRAME, $0-24
	MOVQ flags+0(FP), DI
	MOVQ socket+8(FP), R12
	XORL SI, SI
	MOVQ $56, AX // clone
	SYSCALL
	TESTQ AX, AX
	JEQ child
	MOVQ AX, ret+16(FP)
	RET

child:
	XORL DI, DI
	LEAQ -1(R12), SI
	XORL DX, DX
	MOVQ $436, AX // close_range, below the socket
	SYSCALL
	LEAQ 1(R12), DI
	MOVQ $-1, SI
	MOVQ $436, AX // and above it
	SYSCALL
	TESTQ AX, AX
	JNE exit

serve:
	MOVQ R12, DI
	LEAQ ·witnessMemory(SB), SI
	MOVQ $8, DX
	MOVQ $0, AX // read
	SYSCALL
	CMPQ AX, $8
	JNE exit
	MOVQ SI, DI
	XORL SI, SI
	LEAQ 8(DI), DX
	MOVQ $8, R10
	MOVQ $128, AX // rt_sigtimedwait
	SYSCALL
	MOVQ AX, (DI)
	MOVQ DI, SI
	MOVQ R12, DI
	MOVQ $8, DX
	MOVQ $1, AX // write
	SYSCALL
	JMP serve

exit:
	XORL DI, DI
	MOVQ $60, AX // exit
	SYSCALL
	JMP exit
