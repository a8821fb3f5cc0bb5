#include "textflag.h"

// notice is called by the kernel as handler(signal, info, context). It writes
// the start of info to a pipe; returning from the signal restores each register.
TEXT ·notice(SB), NOSPLIT|NOFRAME, $0-0
	MOVD ·noticeFD(SB), R0
	MOVD $20, R2
	MOVD $64, R8 // write
	SVC
	RET

TEXT ·handlerAddress(SB), NOSPLIT, $0-8
	MOVD $·notice(SB), R0
	MOVD R0, ret+0(FP)
	RET
