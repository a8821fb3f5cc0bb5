#include "textflag.h"

// See witness_linux.go. The child uses no stack, and keeps the socket in R9 and its memory in R10.
TEXT ·cloneWitness(SB), NOSPLIT|NOFRAME, $0-24
	MOVD flags+0(FP), R0
	MOVD socket+8(FP), R9
	MOVD $·witnessMemory(SB), R10
	MOVD $0, R1
	MOVD $220, R8 // clone
	SVC
	CBZ R0, child
	MOVD R0, ret+16(FP)
	RET

child:
	SUB $1, R9, R1
	MOVD $0, R2
	MOVD $436, R8 // close_range, below the socket
	SVC
	ADD $1, R9, R0
	MOVD $-1, R1
	SVC // and above it
	CBNZ R0, exit

serve:
	MOVD R9, R0
	MOVD R10, R1
	MOVD $8, R2
	MOVD $63, R8 // read
	SVC
	CMP $8, R0
	BNE exit
	MOVD R10, R0
	MOVD $0, R1
	ADD $8, R10, R2
	MOVD $8, R3
	MOVD $137, R8 // rt_sigtimedwait
	SVC
	MOVD R0, (R10)
	MOVD R9, R0
	MOVD R10, R1
	MOVD $8, R2
	MOVD $64, R8 // write
	SVC
	B serve

exit:
	MOVD $0, R0
	MOVD $93, R8 // exit
	SVC
	B exit
