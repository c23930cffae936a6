//go:build !purego

#include "cells_amd64.h"
#include "go_asm.h"
#include "textflag.h"

#define SPLAT(value, x, y) \
	MOVQ         value, AX \
	VMOVQ        AX, x     \
	VPBROADCASTQ x, y

// numbersAVX2 follows numbersGo for four cells at a time, and stops at four of which any does not fit.
TEXT ·numbersAVX2(SB), NOSPLIT, $0-72
	MOVQ text+0(FP), DI
	MOVQ ends+8(FP), SI
	MOVQ stride+16(FP), DX
	MOVQ s+32(FP), BX
	MOVQ out_base+40(FP), R9
	MOVQ out_len+48(FP), R10
	BY_FOURS

	MOVQ         cut+24(FP), R11
	INCQ         R11
	SPLAT(R11, X4, Y4)
	VPBROADCASTQ NumberShape_tail(BX), Y5
	VPBROADCASTQ NumberShape_most(BX), Y6
	VPBROADCASTQ NumberShape_point(BX), Y7
	VPBROADCASTQ NumberShape_limits(BX), Y8
	VPBROADCASTQ NumberShape_wholeMask(BX), Y9
	SPLAT($0x3030303030303030, X10, Y10)
	SPLAT($64, X11, Y11)
	SPLAT($0x010a010a010a010a, X12, Y12)
	SPLAT($0x0001006400010064, X13, Y13)
	SPLAT($10000, X14, Y14)
	JMP          test

four:
	// Y0 is the lengths.
	DISTANCES
	VPSUBQ Y4, Y0, Y0

	// Y1 is first, and Y2 is w.
	START((SI))
	VMOVQ       (DI)(AX*1), X1
	START((SI)(DX*1))
	VPINSRQ     $1, (DI)(AX*1), X1, X1
	START((SI)(DX*2))
	VMOVQ       (DI)(AX*1), X2
	START((SI)(R8*1))
	VPINSRQ     $1, (DI)(AX*1), X2, X2
	VINSERTI128 $1, X2, Y1, Y1
	VPXOR       Y10, Y1, Y1
	VPSLLQ      $3, Y0, Y2
	VPSUBQ      Y2, Y11, Y2
	VPSLLVQ     Y2, Y1, Y2
	VPXOR       Y7, Y2, Y2

	// Y0 becomes the digits before the point, and Y3 what is wrong.
	VPSUBQ   Y5, Y0, Y0
	VPCMPGTQ Y6, Y0, Y3
	VPCMPEQQ Y15, Y15, Y15
	VPADDQ   Y15, Y0, Y0
	VPSLLQ   $56, Y1, Y1
	VPSRLQ   $53, Y1, Y1
	VPCMPGTQ Y1, Y0, Y1
	VPOR     Y1, Y3, Y3
	VPSRLQ   $63, Y0, Y0
	VPOR     Y0, Y3, Y3
	VPSUBUSB Y8, Y2, Y0
	VPOR     Y0, Y3, Y3
	VPTEST   Y3, Y3
	JNZ      done

	VPAND      Y9, Y2, Y0
	VPXOR      Y0, Y2, Y2
	VPSLLQ     $8, Y0, Y0
	VPOR       Y0, Y2, Y2
	VPMADDUBSW Y12, Y2, Y2
	VPMADDWD   Y13, Y2, Y2
	VPMULUDQ   Y14, Y2, Y0
	VPSRLQ     $32, Y2, Y2
	VPADDQ     Y0, Y2, Y2
	VMOVDQU    Y2, (R9)(CX*8)
	LEAQ       (SI)(DX*4), SI
	ADDQ       $4, CX

test:
	CMPQ CX, R10
	JB   four

done:
	MOVQ CX, ret+64(FP)
	VZEROUPPER
	RET
