//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// textsAVX2 follows textsGo in half its instructions.
TEXT ·textsAVX2(SB), NOSPLIT, $0-88
	MOVQ    text+0(FP), DI
	MOVQ    bounds+8(FP), SI
	MOVQ    stride+16(FP), DX
	MOVL    cut+24(FP), R11
	MOVBLZX quote+28(FP), R12
	MOVQ    s+32(FP), R13
	MOVQ    to+40(FP), R9
	MOVL    size+48(FP), R10
	MOVQ    ends_base+56(FP), R14
	MOVQ    ends_len+64(FP), CX
	SHLQ    $2, DX
	LEAQ    (R14)(CX*4), R14
	NEGQ    CX
	JZ      done
	PCALIGN $32

	// AX is where the cell starts, BX its length and R8 its first byte. CX counts up to 0.
next:
	MOVL    (SI), AX
	MOVL    4(SI), BX
	INCL    AX
	SUBL    R11, BX
	SUBL    AX, BX
	ADDQ    DI, AX
	MOVBLZX (AX), R8
	CMPL    R8, R12
	JEQ     quoted

check:
	CMPL    BX, $const_ShortText
	JA      done
	MOVBLZX TextShape_OddStarts(R13)(R8*1), R8
	ORB     TextShape_OddLengths(R13)(BX*1), R8
	JNZ     done
	CMPB    -1(AX)(BX*1), $' '
	JEQ     done
	VMOVDQU (AX), Y0
	VMOVDQU Y0, (R9)(R10*1)
	ADDL    BX, R10
	MOVL    R10, (R14)(CX*4)
	ADDQ    DX, SI
	INCQ    CX
	JNZ     next

done:
	ADDQ ends_len+64(FP), CX
	MOVQ CX, ret+80(FP)
	VZEROUPPER
	RET

quoted:
	INCQ    AX
	SUBL    $2, BX
	MOVBLZX (AX), R8
	JMP     check
