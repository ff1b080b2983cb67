#include "textflag.h"

TEXT ·prefetch(SB), NOSPLIT, $0-8
	MOVQ       p+0(FP), AX
	PREFETCHT0 (AX)
	RET

TEXT ·prefetchAll(SB), NOSPLIT, $0-32
	MOVQ base+0(FP), AX
	MOVQ offsets_base+8(FP), BX
	MOVQ offsets_len+16(FP), CX

next:
	DECQ       CX
	JS         done
	MOVQ       (BX), DX
	PREFETCHT0 (AX)(DX*1)
	ADDQ       $8, BX
	JMP        next

done:
	RET
