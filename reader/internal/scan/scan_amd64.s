//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// MASK sets a bit of out for each of the 64 bytes in Y0 and Y1 that equals mark.
#define MASK(mark, out) \
	VPCMPEQB  Y0, mark, Y2 \
	VPCMPEQB  Y1, mark, Y3 \
	VPMOVMSKB Y2, out      \
	VPMOVMSKB Y3, DX       \
	SHLQ      $32, DX      \
	ORQ       DX, out

// EMIT stores the position of the lowest bit of AX, and clears that bit.
#define EMIT(offset) \
	TZCNTQ AX, DX          \
	BLSRQ  AX, AX          \
	ADDL   CX, DX          \
	MOVL   DX, offset(DI)

// BEGIN and END frame the loop over blocks. Across blocks, R12 is inside, R13 is afterEnd
// and R14 is afterClose.
#define BEGIN \
	VPCMPEQB   X12, X12, X12 \
	XORL       CX, CX        \
	XORL       R12, R12      \
	MOVL       $1, R13       \
	XORL       R14, R14

#define END(ends) \
	ORQ        R12, Summary_Stray(R15) \
	SUBQ       ends, DI                \
	SHRQ       $2, DI                  \
	MOVQ       DI, Summary_Fields(R15) \
	VZEROUPPER

// FIND follows fieldsGo step for step, from the separators in AX, quotes in R8, line ends in
// R9 and others in R10, to found in AX. BX is quoted: a carry-less product with all ones is a prefix XOR.
#define FIND(rare) \
	VMOVQ      R8, X2                                        \
	VPCLMULQDQ $0, X12, X2, X2                               \
	VMOVQ      X2, BX                                        \
	XORQ       R12, BX                                       \
	MOVQ       BX, R12                                       \
	SARQ       $63, R12                                      \
	ANDNQ      R9, BX, DX                                    \
	POPCNTQ    DX, DX                                        \
	ADDQ       DX, Summary_Rows(R15)                         \
	ANDNQ      R10, BX, DX                                   \
	POPCNTQ    DX, DX                                        \
	ADDQ       DX, Summary_Others(R15)                       \
	ORQ        R9, R10                                       \
	MOVQ       R10, DX                                       \
	ANDQ       BX, DX /* line ends inside quotes */          \
	ORQ        AX, R10 /* what may follow a closing quote */ \
	ORQ        R8, R10                                       \
	ORQ        R9, AX                                        \
	ANDNQ      AX, BX, AX /* found */                        \
	ANDNQ      R8, BX, R9 /* closing */                      \
	ANDQ       BX, R8 /* opening */                          \
	LEAQ       (R14)(R9*2), R11 /* followsClose */           \
	SHRQ       $63, R9                                       \
	MOVQ       R9, R14                                       \
	LEAQ       (R13)(AX*2), R9 /* followsEnd */              \
	MOVQ       AX, R13                                       \
	SHRQ       $63, R13                                      \
	ORQ        R11, R9                                       \
	ANDNQ      R8, R9, R9                                    \
	ANDNQ      R11, R10, R10                                 \
	ORQ        R10, R9                                       \
	ORQ        R9, Summary_Stray(R15)                        \
	ANDQ       R11, R8                                       \
	ORQ        DX, R8                                        \
	MOVQ       rare, R9                                      \
	MOVQ       CX, DX                                        \
	SHRQ       $3, DX                                        \
	MOVQ       R8, (R9)(DX*1)

TEXT ·fieldsAVX2(SB), NOSPLIT, $0-56
	MOVQ         text_base+0(FP), SI
	MOVQ         marks+24(FP), AX
	MOVQ         ends+32(FP), DI
	MOVQ         s+48(FP), R15
	VPBROADCASTB Marks_Separator(AX), Y8
	VPBROADCASTB Marks_Quote(AX), Y9
	VPBROADCASTB Marks_LineEnd(AX), Y10
	VPBROADCASTB Marks_Other(AX), Y11
	BEGIN

block:
	PREFETCHT0 512(SI)(CX*1)
	VMOVDQU (SI)(CX*1), Y0
	VMOVDQU 32(SI)(CX*1), Y1
	MASK(Y8, AX)
	MASK(Y9, R8)
	MASK(Y10, R9)
	MASK(Y11, R10)
	FIND(rare+40(FP))

	// Writing a fixed number of positions, some of them junk, spares a mispredicted branch.
	POPCNTQ AX, BX
	LEAQ    (DI)(BX*4), BX
	EMIT(0)
	EMIT(4)
	EMIT(8)
	EMIT(12)
	EMIT(16)

more:
	EMIT(20)
	EMIT(24)
	EMIT(28)
	EMIT(32)
	ADDQ  $16, DI
	TESTQ AX, AX
	JNZ   more

	MOVQ BX, DI
	ADDQ $64, CX
	CMPQ CX, text_len+8(FP)
	JB   block

	END(ends+32(FP))
	RET

#define WIDE_MASK(mark, out) \
	VPCMPEQB Z0, mark, K1 \
	KMOVQ    K1, out

TEXT ·fieldsAVX512(SB), NOSPLIT, $0-56
	MOVQ         text_base+0(FP), SI
	MOVQ         marks+24(FP), AX
	MOVQ         ends+32(FP), DI
	MOVQ         s+48(FP), R15
	VPBROADCASTB Marks_Separator(AX), Z8
	VPBROADCASTB Marks_Quote(AX), Z9
	VPBROADCASTB Marks_LineEnd(AX), Z10
	VPBROADCASTB Marks_Other(AX), Z11
	VMOVDQU64    ·places(SB), Z13
	BEGIN

block:
	PREFETCHT0 512(SI)(CX*1)
	VMOVDQU64  (SI)(CX*1), Z0
	WIDE_MASK(Z8, AX)
	WIDE_MASK(Z9, R8)
	WIDE_MASK(Z10, R9)
	WIDE_MASK(Z11, R10)
	FIND(rare+40(FP))

	// Z1 is the places that were found, which are written 16 at a time.
	KMOVQ         AX, K1
	VPCOMPRESSB.Z Z13, K1, Z1
	VPBROADCASTD  CX, Z3
	POPCNTQ       AX, BX
	LEAQ          (DI)(BX*4), BX

more:
	VPMOVZXBD X1, Z4
	VPADDD    Z3, Z4, Z4
	VMOVDQU32 Z4, (DI)
	VALIGND   $4, Z1, Z1, Z1
	ADDQ      $64, DI
	CMPQ      DI, BX
	JB        more

	MOVQ BX, DI
	ADDQ $64, CX
	CMPQ CX, text_len+8(FP)
	JB   block

	END(ends+32(FP))
	RET

#define SPLAT(value, x, y) \
	MOVL         value, AX \
	VMOVD        AX, x     \
	VPBROADCASTB x, y

TEXT ·validAVX2(SB), NOSPLIT, $0-33
	MOVQ           text_base+0(FP), SI
	MOVQ           text_len+8(FP), CX
	MOVQ           tables+24(FP), AX
	VBROADCASTI128 (AX), Y8
	VBROADCASTI128 16(AX), Y9
	VBROADCASTI128 32(AX), Y10
	SPLAT($0x0f, X11, Y11)
	SPLAT($0x60, X12, Y12)
	SPLAT($0x70, X13, Y13)
	SPLAT($0x80, X14, Y14)
	VPXOR          Y1, Y1, Y1 // the 32 bytes before
	VPXOR          Y7, Y7, Y7 // the faults

next:
	VMOVDQU    (SI), Y0
	VPERM2I128 $0x21, Y0, Y1, Y1
	VPALIGNR   $15, Y1, Y0, Y2 // each byte's first, second and third predecessor
	VPALIGNR   $14, Y1, Y0, Y3
	VPALIGNR   $13, Y1, Y0, Y4

	VPSRLW  $4, Y2, Y5
	VPAND   Y11, Y5, Y5
	VPSHUFB Y5, Y8, Y5
	VPAND   Y11, Y2, Y2
	VPSHUFB Y2, Y9, Y2
	VPSRLW  $4, Y0, Y6
	VPAND   Y11, Y6, Y6
	VPSHUFB Y6, Y10, Y6
	VPAND   Y2, Y5, Y5
	VPAND   Y6, Y5, Y5

	// Two tail bytes in a row are right exactly where a 3- or 4-byte lead calls for them.
	VPSUBUSB Y12, Y3, Y3
	VPSUBUSB Y13, Y4, Y4
	VPOR     Y3, Y4, Y3
	VPAND    Y14, Y3, Y3
	VPXOR    Y3, Y5, Y5
	VPOR     Y5, Y7, Y7

	VMOVDQA Y0, Y1
	ADDQ    $32, SI
	SUBQ    $32, CX
	JNZ     next

	VPTEST Y7, Y7
	SETEQ  ret+32(FP)
	VZEROUPPER
	RET
