#include "textflag.h"

// MOVE multiplies a lane by the factors in X7, and adds next to it.
#define MOVE(lane, next) \
	MOVO      lane, X6;        \
	PCLMULQDQ $0x00, X7, lane; \
	PCLMULQDQ $0x11, X7, X6;   \
	PXOR      next, lane;      \
	PXOR      X6, lane

// func fold(crc uint64, p []byte, factors *[4]uint64, folded *[16]byte)
TEXT ·fold(SB), NOSPLIT, $0-48
	MOVQ  p_base+8(FP), SI
	MOVQ  p_len+16(FP), CX
	MOVQ  factors+32(FP), BX
	MOVQ  crc+0(FP), X4
	MOVOU (SI), X0
	MOVOU 16(SI), X1
	MOVOU 32(SI), X2
	MOVOU 48(SI), X3
	PXOR  X4, X0
	MOVOU (BX), X7

four:
	ADDQ  $64, SI
	SUBQ  $64, CX
	CMPQ  CX, $64
	JB    join
	MOVOU (SI), X4
	MOVE(X0, X4)
	MOVOU 16(SI), X4
	MOVE(X1, X4)
	MOVOU 32(SI), X4
	MOVE(X2, X4)
	MOVOU 48(SI), X4
	MOVE(X3, X4)
	JMP   four

join:
	MOVOU 16(BX), X7
	MOVE(X0, X1)
	MOVE(X0, X2)
	MOVE(X0, X3)

one:
	TESTQ CX, CX
	JZ    done
	MOVOU (SI), X4
	MOVE(X0, X4)
	ADDQ  $16, SI
	SUBQ  $16, CX
	JMP   one

done:
	MOVQ  folded+40(FP), DI
	MOVOU X0, (DI)
	RET
