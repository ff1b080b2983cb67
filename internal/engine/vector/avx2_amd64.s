#include "go_asm.h"
#include "textflag.h"

// Every kernel takes one or more whole blocks of 64 bytes. A skip returns the offset of the first block
// that has another byte. A tally counts the four numbers from first on, and returns 16 bits for each.

// SUM adds up the four words of Y0 in AX.
#define SUM \
	VEXTRACTI128 $1, Y0, X1; \
	VPADDQ       X1, X0, X0; \
	VPSRLDQ      $8, X0, X1; \
	VPADDQ       X1, X0, X0; \
	VMOVQ        X0, AX

// SPLAT fills a register with copies of 32 bits.
#define SPLAT(bits, x, y) \
	MOVL         $bits, AX; \
	VMOVD        AX, x;     \
	VPBROADCASTD x, y

// The bits that are set in each half of a byte.
DATA ones<>+0(SB)/8, $0x0302020102010100
DATA ones<>+8(SB)/8, $0x0403030203020201
GLOBL ones<>(SB), RODATA|NOPTR, $16

// ONES replaces each byte of y by the number of its bits that are set.
#define ONES(y) \
	VPSRLW  $4, y, Y3;  \
	VPAND   Y6, y, y;   \
	VPAND   Y6, Y3, Y3; \
	VPSHUFB y, Y5, y;   \
	VPSHUFB Y3, Y5, Y3; \
	VPADDB  Y3, y, y

TEXT ·countAVX2(SB), NOSPLIT, $0-32
	MOVQ           b_base+0(FP), SI
	MOVQ           b_len+8(FP), CX
	VBROADCASTI128 ones<>(SB), Y5
	SPLAT(0x0f0f0f0f, X6, Y6)
	VPXOR          Y7, Y7, Y7
	VPXOR          Y0, Y0, Y0

next:
	VMOVDQU (SI), Y1
	VMOVDQU 32(SI), Y2
	ONES(Y1)
	ONES(Y2)
	VPADDB  Y2, Y1, Y1
	VPSADBW Y7, Y1, Y1
	VPADDQ  Y1, Y0, Y0
	ADDQ    $64, SI
	SUBQ    $64, CX
	JNZ     next
	SUM
	MOVQ    AX, ret+24(FP)
	VZEROUPPER
	RET

TEXT ·skipAVX2(SB), NOSPLIT, $0-40
	MOVQ         b_base+0(FP), SI
	MOVQ         b_len+8(FP), CX
	MOVBLZX      filler+24(FP), AX
	VMOVD        AX, X0
	VPBROADCASTB X0, Y0
	XORL         AX, AX

next:
	VPXOR  (SI)(AX*1), Y0, Y1
	VPXOR  32(SI)(AX*1), Y0, Y2
	VPOR   Y2, Y1, Y1
	VPTEST Y1, Y1
	JNZ    done
	ADDQ   $64, AX
	CMPQ   AX, CX
	JB     next

done:
	MOVQ AX, ret+32(FP)
	VZEROUPPER
	RET

// APPLY is the loop for one operation, which combines the memory of a with a register of b.
#define APPLY(label, OP) \
label:                             \
	VMOVDQU (DX)(AX*1), Y0;        \
	VMOVDQU 32(DX)(AX*1), Y1;      \
	OP((SI)(AX*1), Y0, Y0);        \
	OP(32(SI)(AX*1), Y1, Y1);      \
	VMOVDQU Y0, (DI)(AX*1);        \
	VMOVDQU Y1, 32(DI)(AX*1);      \
	ADDQ    $64, AX;               \
	CMPQ    AX, CX;                \
	JB      label;                 \
	VZEROUPPER;                    \
	RET

#define AND(a, b, to) VPAND a, b, to
#define OR(a, b, to) VPOR a, b, to
#define XOR(a, b, to) VPXOR a, b, to
#define ANDNOT(a, b, to) VPANDN a, b, to
#define NOR(a, b, to) VPOR a, b, to; VPXOR Y2, to, to

TEXT ·applyAVX2(SB), NOSPLIT, $0-80
	MOVBLZX  op+0(FP), BX
	MOVQ     dst_base+8(FP), DI
	MOVQ     dst_len+16(FP), CX
	MOVQ     a_base+32(FP), SI
	MOVQ     b_base+56(FP), DX
	XORL     AX, AX
	CMPL     BX, $const_And
	JEQ      and
	CMPL     BX, $const_Or
	JEQ      or
	CMPL     BX, $const_Xor
	JEQ      xor
	CMPL     BX, $const_AndNot
	JEQ      andnot
	VPCMPEQB Y2, Y2, Y2
	APPLY(nor, NOR)
	APPLY(and, AND)
	APPLY(or, OR)
	APPLY(xor, XOR)
	APPLY(andnot, ANDNOT)

// Gives each three bytes a lane of four. The upper half is loaded from byte 8 on, to end with byte 23.
DATA spread<>+0(SB)/8, $0x8005040380020100
DATA spread<>+8(SB)/8, $0x800b0a0980080706
DATA spread<>+16(SB)/8, $0x8009080780060504
DATA spread<>+24(SB)/8, $0x800f0e0d800c0b0a
GLOBL spread<>(SB), RODATA|NOPTR, $32

TEXT ·raiseAVX2(SB), NOSPLIT, $0-48
	MOVQ    numbers_base+0(FP), DI
	MOVQ    numbers_len+8(FP), CX
	MOVQ    packed_base+24(FP), SI
	VMOVDQU spread<>(SB), Y4
	SPLAT(0x00000fff, X5, Y5)
	SPLAT(0x0fff0000, X6, Y6)
	SPLAT(0x003f003f, X7, Y7)
	SPLAT(0x3f003f00, X8, Y8)

next:
	VMOVDQU     (SI), X0
	VINSERTI128 $1, 8(SI), Y0, Y0
	VPSHUFB     Y4, Y0, Y0

	// Move the halves of 24 bits apart, and then the halves of those.
	VPSLLD $4, Y0, Y1
	VPAND  Y5, Y0, Y0
	VPAND  Y6, Y1, Y1
	VPOR   Y1, Y0, Y0
	VPSLLD $2, Y0, Y1
	VPAND  Y7, Y0, Y0
	VPAND  Y8, Y1, Y1
	VPOR   Y1, Y0, Y0

	VPMAXUB (DI), Y0, Y0
	VMOVDQU Y0, (DI)
	ADDQ    $24, SI
	ADDQ    $32, DI
	SUBQ    $32, CX
	JNZ     next
	VZEROUPPER
	RET

// Drops the fourth byte of each lane, within a half.
DATA squeeze<>+0(SB)/8, $0x0908060504020100
DATA squeeze<>+8(SB)/8, $0x808080800e0d0c0a
GLOBL squeeze<>(SB), RODATA|NOPTR, $16

// The lanes that are then in use, a byte for each.
DATA lanes<>+0(SB)/8, $0x0707060504020100
GLOBL lanes<>(SB), RODATA|NOPTR, $8

TEXT ·packAVX2(SB), NOSPLIT, $0-48
	MOVQ           packed_base+0(FP), DI
	MOVQ           numbers_base+24(FP), SI
	MOVQ           numbers_len+32(FP), CX
	SPLAT(0x40014001, X4, Y4)         // 1 and 2^6
	SPLAT(0x10000001, X5, Y5)         // 1 and 2^12
	VBROADCASTI128 squeeze<>(SB), Y6
	VPMOVZXBD      lanes<>(SB), Y7

next:
	VMOVDQU      (SI), Y0
	VPMADDUBSW   Y4, Y0, Y0
	VPMADDWD     Y5, Y0, Y0
	VPSHUFB      Y6, Y0, Y0
	VPERMD       Y0, Y7, Y0
	VEXTRACTI128 $1, Y0, X1
	VMOVDQU      X0, (DI)
	VMOVQ        X1, 16(DI)
	ADDQ         $32, SI
	ADDQ         $24, DI
	SUBQ         $32, CX
	JNZ          next
	VZEROUPPER
	RET

// MATCH counts, in each byte of times, whether that of Y8 is the number. A match compares as -1.
#define MATCH(number, times) \
	VPCMPEQB number, Y8, Y9; \
	VPSUBB   Y9, times, times

// JOIN adds up the bytes of times, and puts the sums into Y0 from a bit on.
#define JOIN(times, bit) \
	VPSADBW Y8, times, times;   \
	VPSLLQ  $bit, times, times; \
	VPOR    times, Y0, Y0

TEXT ·tallyAVX2(SB), NOSPLIT, $0-40
	MOVQ         numbers_base+0(FP), SI
	MOVQ         numbers_len+8(FP), CX
	MOVBLZX      first+24(FP), AX
	VMOVD        AX, X4
	VPBROADCASTB X4, Y4
	VPCMPEQB     Y8, Y8, Y8
	VPSUBB       Y8, Y4, Y5
	VPSUBB       Y8, Y5, Y6
	VPSUBB       Y8, Y6, Y7
	VPXOR        Y0, Y0, Y0
	VPXOR        Y1, Y1, Y1
	VPXOR        Y2, Y2, Y2
	VPXOR        Y3, Y3, Y3

next:
	VMOVDQU (SI), Y8
	MATCH(Y4, Y0)
	MATCH(Y5, Y1)
	MATCH(Y6, Y2)
	MATCH(Y7, Y3)
	ADDQ    $32, SI
	SUBQ    $32, CX
	JNZ     next

	VPXOR   Y8, Y8, Y8
	VPSADBW Y8, Y0, Y0
	JOIN(Y1, 16)
	JOIN(Y2, 32)
	JOIN(Y3, 48)
	SUM
	MOVQ    AX, ret+32(FP)
	VZEROUPPER
	RET

// The blocks of b start after its context. As signed numbers, only the bytes that start with 01 are above 63.
TEXT ·sumRunsAVX2(SB), NOSPLIT, $0-48
	MOVQ  b_base+0(FP), SI
	MOVQ  b_len+8(FP), CX
	MOVQ  limit+24(FP), DI
	SUBQ  $const_runsContext, CX
	SPLAT(0x3f3f3f3f, X8, Y8)
	SPLAT(0x03030303, X9, Y9)
	SPLAT(0x01010101, X10, Y10)
	VPXOR Y11, Y11, Y11
	XORL  BX, BX
	XORL  DX, DX

next:
	VMOVDQU  2(SI)(BX*1), Y0
	VMOVDQU  1(SI)(BX*1), Y2
	VMOVDQU  (SI)(BX*1), Y3
	VPCMPGTB Y8, Y0, Y1
	VPCMPGTB Y8, Y2, Y2
	VPCMPGTB Y8, Y3, Y3
	VPAND    Y1, Y2, Y4
	VPTEST   Y4, Y3
	JNZ      done
	VPANDN   Y1, Y2, Y1      // first bytes
	VPANDN   Y2, Y3, Y2      // second bytes

	VPBLENDVB Y0, Y9, Y8, Y3
	VPOR      Y2, Y3, Y3
	VPAND     Y3, Y0, Y0     // the bits of lengths
	VPAND     Y0, Y1, Y2     // those that count 256 times
	VPANDN    Y0, Y1, Y0     // the others
	VPANDN    Y10, Y1, Y1    // one for each run that ends
	VPSADBW   Y11, Y0, Y0
	VPSADBW   Y11, Y1, Y1
	VPSADBW   Y11, Y2, Y2
	VPSLLQ    $8, Y2, Y2
	VPADDQ    Y1, Y0, Y0
	VPADDQ    Y2, Y0, Y0
	SUM

	ADDQ DX, AX
	CMPQ AX, DI
	JGT  done
	MOVQ AX, DX
	ADDQ $32, BX
	CMPQ BX, CX
	JB   next

done:
	MOVQ BX, taken+32(FP)
	MOVQ DX, sum+40(FP)
	VZEROUPPER
	RET
