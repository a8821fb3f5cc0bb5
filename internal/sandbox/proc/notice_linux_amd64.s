#include "textflag.h"

// notice is called by the kernel as handler(signal, info, context). It writes
// the start of info to a pipe; returning from the signal restores each register.
TEXT ·notice(SB), NOSPLIT|NOFRAME, $0-0
	MOVQ ·noticeFD(SB), DI
	MOVQ $20, DX
	MOVQ $1, AX // write
	SYSCALL
	RET

TEXT ·handlerAddress(SB), NOSPLIT, $0-8
	MOVQ $·notice(SB), AX
	MOVQ AX, ret+0(FP)
	RET
