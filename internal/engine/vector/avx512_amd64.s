#include "go_asm.h"
#include "textflag.h"

// These kernels do what those for AVX2 do, a block at a time.

// SUM adds up the eight words of Z0 in AX.
#define SUM \
	VEXTRACTI64X4 $1, Z0, Y1; \
	VPADDQ        Y1, Y0, Y0; \
	VEXTRACTI128  $1, Y0, X1; \
	VPADDQ        X1, X0, X0; \
	VPSRLDQ       $8, X0, X1; \
	VPADDQ        X1, X0, X0; \
	VMOVQ         X0, AX

TEXT ·countAVX512(SB), NOSPLIT, $0-32
	MOVQ  b_base+0(FP), SI
	MOVQ  b_len+8(FP), CX
	VPXOR X0, X0, X0

next:
	VPOPCNTQ (SI), Z1
	VPADDQ   Z1, Z0, Z0
	ADDQ     $64, SI
	SUBQ     $64, CX
	JNZ      next
	SUM
	MOVQ     AX, ret+24(FP)
	VZEROUPPER
	RET

TEXT ·skipAVX512(SB), NOSPLIT, $0-40
	MOVQ         b_base+0(FP), SI
	MOVQ         b_len+8(FP), CX
	MOVBLZX      filler+24(FP), AX
	VPBROADCASTB AX, Z0
	XORL         AX, AX

next:
	VPCMPEQB (SI)(AX*1), Z0, K1
	KORTESTQ K1, K1
	JCC      done                // the carry says that all are equal
	ADDQ     $64, AX
	CMPQ     AX, CX
	JB       next

done:
	MOVQ AX, ret+32(FP)
	VZEROUPPER
	RET

// APPLY is the loop for one operation. Bit 2b+a of its table, and again of the table's upper half, is the result for a and b.
#define APPLY(label, table) \
label:                                     \
	VMOVDQU64  (DX)(AX*1), Z0;             \
	VPTERNLOGQ $table, (SI)(AX*1), Z0, Z0; \
	VMOVDQU64  Z0, (DI)(AX*1);             \
	ADDQ       $64, AX;                    \
	CMPQ       AX, CX;                     \
	JB         label;                      \
	VZEROUPPER;                            \
	RET

TEXT ·applyAVX512(SB), NOSPLIT, $0-80
	MOVBLZX op+0(FP), BX
	MOVQ    dst_base+8(FP), DI
	MOVQ    dst_len+16(FP), CX
	MOVQ    a_base+32(FP), SI
	MOVQ    b_base+56(FP), DX
	XORL    AX, AX
	CMPL    BX, $const_And
	JEQ     and
	CMPL    BX, $const_Or
	JEQ     or
	CMPL    BX, $const_Xor
	JEQ     xor
	CMPL    BX, $const_AndNot
	JEQ     andnot
	APPLY(nor, 0x11)
	APPLY(and, 0x88)
	APPLY(or, 0xee)
	APPLY(xor, 0x66)
	APPLY(andnot, 0x22)

// Gives each six bytes a word of eight.
DATA spread<>+0(SB)/8, $0x0000050403020100
DATA spread<>+8(SB)/8, $0x00000b0a09080706
DATA spread<>+16(SB)/8, $0x000011100f0e0d0c
DATA spread<>+24(SB)/8, $0x0000171615141312
DATA spread<>+32(SB)/8, $0x00001d1c1b1a1918
DATA spread<>+40(SB)/8, $0x0000232221201f1e
DATA spread<>+48(SB)/8, $0x0000292827262524
DATA spread<>+56(SB)/8, $0x00002f2e2d2c2b2a
GLOBL spread<>(SB), RODATA|NOPTR, $64

TEXT ·raiseAVX512(SB), NOSPLIT, $0-48
	MOVQ         numbers_base+0(FP), DI
	MOVQ         numbers_len+8(FP), CX
	MOVQ         packed_base+24(FP), SI
	VMOVDQU64    spread<>(SB), Z4
	MOVQ         $0x2a241e18120c0600, AX // the bits of a word at which its numbers start
	VPBROADCASTQ AX, Z5
	MOVL         $63, AX
	VPBROADCASTB AX, Z6

next:
	VMOVDQU        (SI), Y0
	VINSERTI32X4   $2, 32(SI), Z0, Z0
	VPERMB         Z0, Z4, Z0
	VPMULTISHIFTQB Z0, Z5, Z0
	VPANDQ         Z6, Z0, Z0
	VPMAXUB        (DI), Z0, Z0
	VMOVDQU64      Z0, (DI)
	ADDQ           $48, SI
	ADDQ           $64, DI
	SUBQ           $64, CX
	JNZ            next
	VZEROUPPER
	RET

// MATCH counts, in each byte of times, whether that of Z8 is the number. Z9 is all -1.
#define MATCH(number, times) \
	VPCMPEQB number, Z8, K1; \
	VPSUBB   Z9, times, K1, times

// JOIN adds up the bytes of times, and puts the sums into Z0 from a bit on.
#define JOIN(times, bit) \
	VPSADBW Z8, times, times;   \
	VPSLLQ  $bit, times, times; \
	VPORQ   times, Z0, Z0

TEXT ·tallyAVX512(SB), NOSPLIT, $0-40
	MOVQ         numbers_base+0(FP), SI
	MOVQ         numbers_len+8(FP), CX
	MOVBLZX      first+24(FP), AX
	VPBROADCASTB AX, Z4
	VPTERNLOGQ   $0xff, Z9, Z9, Z9
	VPSUBB       Z9, Z4, Z5
	VPSUBB       Z9, Z5, Z6
	VPSUBB       Z9, Z6, Z7
	VPXOR        X0, X0, X0
	VPXOR        X1, X1, X1
	VPXOR        X2, X2, X2
	VPXOR        X3, X3, X3

next:
	VMOVDQU64 (SI), Z8
	MATCH(Z4, Z0)
	MATCH(Z5, Z1)
	MATCH(Z6, Z2)
	MATCH(Z7, Z3)
	ADDQ      $64, SI
	SUBQ      $64, CX
	JNZ       next

	VPXOR   X8, X8, X8
	VPSADBW Z8, Z0, Z0
	JOIN(Z1, 16)
	JOIN(Z2, 32)
	JOIN(Z3, 48)
	SUM
	MOVQ    AX, ret+32(FP)
	VZEROUPPER
	RET
