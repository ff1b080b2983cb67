#include "go_asm.h"
#include "textflag.h"

// Every kernel takes one or more whole blocks of 64 bytes. A skip returns the offset of the first block
// that has another byte. A tally counts the four numbers from first on, and returns 16 bits for each.

TEXT ·countNEON(SB), NOSPLIT, $0-32
	MOVD b_base+0(FP), R0
	MOVD b_len+8(FP), R1
	VEOR V4.B16, V4.B16, V4.B16

next:
	VLD1.P  64(R0), [V0.B16, V1.B16, V2.B16, V3.B16]
	VCNT    V0.B16, V0.B16
	VCNT    V1.B16, V1.B16
	VCNT    V2.B16, V2.B16
	VCNT    V3.B16, V3.B16
	VADD    V1.B16, V0.B16, V0.B16
	VADD    V3.B16, V2.B16, V2.B16
	VADD    V2.B16, V0.B16, V0.B16
	VUADDLV V0.B16, V0
	VADD    V0.D2, V4.D2, V4.D2
	SUBS    $64, R1
	BNE     next
	VMOV    V4.D[0], R0
	MOVD    R0, ret+24(FP)
	RET

TEXT ·skipNEON(SB), NOSPLIT, $0-40
	MOVD  b_base+0(FP), R0
	MOVD  b_len+8(FP), R1
	MOVBU filler+24(FP), R2
	VDUP  R2, V4.B16
	MOVD  ZR, R2

next:
	VLD1.P 64(R0), [V0.B16, V1.B16, V2.B16, V3.B16]
	VEOR   V4.B16, V0.B16, V0.B16
	VEOR   V4.B16, V1.B16, V1.B16
	VEOR   V4.B16, V2.B16, V2.B16
	VEOR   V4.B16, V3.B16, V3.B16
	VORR   V1.B16, V0.B16, V0.B16
	VORR   V3.B16, V2.B16, V2.B16
	VORR   V2.B16, V0.B16, V0.B16
	VMOV   V0.D[0], R3
	VMOV   V0.D[1], R4
	ORR    R4, R3
	CBNZ   R3, done
	ADD    $64, R2
	CMP    R1, R2
	BLO    next

done:
	MOVD R2, ret+32(FP)
	RET

// APPLY is the loop for one operation, which leaves its result in the register of a.
#define APPLY(label, OP) \
label:                                               \
	VLD1.P 64(R2), [V0.B16, V1.B16, V2.B16, V3.B16]; \
	VLD1.P 64(R3), [V4.B16, V5.B16, V6.B16, V7.B16]; \
	OP(V0.B16, V4.B16);                              \
	OP(V1.B16, V5.B16);                              \
	OP(V2.B16, V6.B16);                              \
	OP(V3.B16, V7.B16);                              \
	VST1.P [V0.B16, V1.B16, V2.B16, V3.B16], 64(R0); \
	SUBS   $64, R1;                                  \
	BNE    label;                                    \
	RET

#define BOTH(a, b) VAND b, a, a
#define EITHER(a, b) VORR b, a, a
#define JUSTONE(a, b) VEOR b, a, a
#define JUSTA(a, b) VORR b, a, a; VEOR b, a, a
#define NEITHER(a, b) VORR b, a, a; VEOR V8.B16, a, a

TEXT ·applyNEON(SB), NOSPLIT, $0-80
	MOVBU op+0(FP), R4
	MOVD  dst_base+8(FP), R0
	MOVD  dst_len+16(FP), R1
	MOVD  a_base+32(FP), R2
	MOVD  b_base+56(FP), R3
	CMP   $const_And, R4
	BEQ   and
	CMP   $const_Or, R4
	BEQ   or
	CMP   $const_Xor, R4
	BEQ   xor
	CMP   $const_AndNot, R4
	BEQ   andnot
	VMOVI $255, V8.B16
	APPLY(nor, NEITHER)
	APPLY(and, BOTH)
	APPLY(or, EITHER)
	APPLY(xor, JUSTONE)
	APPLY(andnot, JUSTA)

// The loads and stores deal the bytes out in turn, so a register has the same byte of 16 groups.
TEXT ·raiseNEON(SB), NOSPLIT, $0-48
	MOVD  numbers_base+0(FP), R0
	MOVD  numbers_len+8(FP), R1
	MOVD  packed_base+24(FP), R2
	VMOVI $63, V16.B16

next:
	VLD3.P 48(R2), [V0.B16, V1.B16, V2.B16]
	VLD4   (R0), [V4.B16, V5.B16, V6.B16, V7.B16]
	VUSHR  $6, V0.B16, V9.B16
	VSLI   $2, V1.B16, V9.B16
	VUSHR  $4, V1.B16, V10.B16
	VSLI   $4, V2.B16, V10.B16
	VUSHR  $2, V2.B16, V11.B16
	VAND   V16.B16, V0.B16, V8.B16
	VAND   V16.B16, V9.B16, V9.B16
	VAND   V16.B16, V10.B16, V10.B16
	VUMAX  V8.B16, V4.B16, V4.B16
	VUMAX  V9.B16, V5.B16, V5.B16
	VUMAX  V10.B16, V6.B16, V6.B16
	VUMAX  V11.B16, V7.B16, V7.B16
	VST4.P [V4.B16, V5.B16, V6.B16, V7.B16], 64(R0)
	SUBS   $64, R1
	BNE    next
	RET

TEXT ·packNEON(SB), NOSPLIT, $0-48
	MOVD packed_base+0(FP), R0
	MOVD numbers_base+24(FP), R2
	MOVD numbers_len+32(FP), R1

next:
	VLD4.P 64(R2), [V0.B16, V1.B16, V2.B16, V3.B16]
	VSLI   $6, V1.B16, V0.B16
	VUSHR  $2, V1.B16, V1.B16
	VSLI   $4, V2.B16, V1.B16
	VUSHR  $4, V2.B16, V2.B16
	VSLI   $2, V3.B16, V2.B16
	VST3.P [V0.B16, V1.B16, V2.B16], 48(R0)
	SUBS   $64, R1
	BNE    next
	RET

// START readies the count of the number in R2, and moves on to the next.
#define START(number, times) \
	VDUP  R2, number; \
	VMOVI $0, times;  \
	ADD   $1, R2

// MATCH counts, in each byte of times, whether that of V8 is the number. A match compares as -1.
#define MATCH(number, times) \
	VCMEQ number, V8.B16, V9.B16; \
	VSUB  V9.B16, times, times

// JOIN shifts the sum of the bytes of times into R0.
#define JOIN(times) \
	VUADDLV times, V9;   \
	VMOV    V9.D[0], R1; \
	ORR     R0<<16, R1, R0

TEXT ·tallyNEON(SB), NOSPLIT, $0-40
	MOVD  numbers_base+0(FP), R0
	MOVD  numbers_len+8(FP), R1
	MOVBU first+24(FP), R2
	START(V4.B16, V0.B16)
	START(V5.B16, V1.B16)
	START(V6.B16, V2.B16)
	START(V7.B16, V3.B16)

next:
	VLD1.P 16(R0), [V8.B16]
	MATCH(V4.B16, V0.B16)
	MATCH(V5.B16, V1.B16)
	MATCH(V6.B16, V2.B16)
	MATCH(V7.B16, V3.B16)
	SUBS   $16, R1
	BNE    next

	MOVD ZR, R0
	JOIN(V3.B16)
	JOIN(V2.B16)
	JOIN(V1.B16)
	JOIN(V0.B16)
	MOVD R0, ret+32(FP)
	RET

// TAGS marks the bytes that start with 01.
#define TAGS(bytes, to) \
	VUSHR $6, bytes, to; \
	VCMEQ V18.B16, to, to

// TOTAL puts the sum of some bytes into a general register.
#define TOTAL(bytes, to) \
	VUADDLV bytes, V7; \
	VMOV    V7.D[0], to

// The blocks of b start after its context.
TEXT ·sumRunsNEON(SB), NOSPLIT, $0-48
	MOVD  b_base+0(FP), R0
	MOVD  b_len+8(FP), R1
	MOVD  limit+24(FP), R2
	SUB   $const_runsContext, R1
	VMOVI $63, V16.B16
	VMOVI $60, V17.B16
	VMOVI $1, V18.B16
	VMOVI $128, V19.B16
	MOVD  ZR, R3
	MOVD  ZR, R4

next:
	ADD  R3, R0, R5
	ADD  $1, R5, R6
	ADD  $2, R5, R7
	VLD1 (R5), [V3.B16]
	VLD1 (R6), [V2.B16]
	VLD1 (R7), [V0.B16]
	TAGS(V0.B16, V1.B16)
	TAGS(V2.B16, V2.B16)
	TAGS(V3.B16, V3.B16)
	VAND V1.B16, V2.B16, V4.B16
	VAND V4.B16, V3.B16, V4.B16
	TOTAL(V4.B16, R5)
	CBNZ R5, done
	JUSTA(V1.B16, V2.B16)       // first bytes
	JUSTA(V2.B16, V3.B16)       // second bytes

	VCMTST V19.B16, V0.B16, V3.B16
	VAND   V17.B16, V3.B16, V3.B16
	VEOR   V16.B16, V3.B16, V3.B16
	VORR   V2.B16, V3.B16, V3.B16
	VAND   V3.B16, V0.B16, V0.B16  // the bits of lengths
	VAND   V0.B16, V1.B16, V2.B16  // those that count 256 times
	VEOR   V2.B16, V0.B16, V0.B16  // the others
	VADD   V18.B16, V1.B16, V1.B16 // one for each run that ends
	TOTAL(V0.B16, R5)
	TOTAL(V1.B16, R6)
	TOTAL(V2.B16, R7)
	ADD    R6, R5
	ADD    R7<<8, R5

	ADD  R4, R5
	CMP  R2, R5
	BGT  done
	MOVD R5, R4
	ADD  $16, R3
	CMP  R1, R3
	BLO  next

done:
	MOVD R3, taken+32(FP)
	MOVD R4, sum+40(FP)
	RET
