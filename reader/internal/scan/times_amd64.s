//go:build !purego

#include "cells_amd64.h"
#include "go_asm.h"
#include "textflag.h"

// WORDS puts the cells' 16 bytes from an offset in Y1 (the first and third) and Y2.
#define WORDS(offset) \
	VMOVDQU     offset(DI)(R12*1), X1         \
	VMOVDQU     offset(DI)(R13*1), X2         \
	VINSERTI128 $1, offset(DI)(R14*1), Y1, Y1 \
	VINSERTI128 $1, offset(DI)(AX*1), Y2, Y2

// timesAVX2 reads four cells at a time, and stops at four of which any does not fit.
// Y3 gathers what is wrong.
TEXT ·timesAVX2(SB), NOSPLIT, $0-80
	MOVQ         text+0(FP), DI
	MOVQ         ends+8(FP), SI
	MOVQ         stride+16(FP), DX
	VPBROADCASTQ distance+24(FP), Y4
	MOVBQZX      withClock+32(FP), R11
	MOVQ         k+40(FP), BX
	MOVQ         out_base+48(FP), R9
	MOVQ         out_len+56(FP), R10
	BY_FOURS
	VPXOR        Y5, Y5, Y5
	JMP          test

four:
	DISTANCES
	VPXOR Y4, Y0, Y3
	START((SI))
	MOVL  AX, R12
	START((SI)(DX*1))
	MOVL  AX, R13
	START((SI)(DX*2))
	MOVL  AX, R14
	START((SI)(R8*1))

	// Y0 is the digit values of 2027-01-, and Y6 those of the day and what follows.
	WORDS(0)
	VPUNPCKLQDQ Y2, Y1, Y0
	VPUNPCKHQDQ Y2, Y1, Y6
	VPXOR       timeConstants_datePattern(BX), Y0, Y0
	VPXOR       timeConstants_dayPattern(BX), Y6, Y6
	VPSUBUSB    timeConstants_dateLimits(BX), Y0, Y1
	VPSUBUSB    timeConstants_dayLimits(BX), Y6, Y2
	VPOR        Y1, Y3, Y3
	VPOR        Y2, Y3, Y3

	// Y0 becomes the year, Y7 the month and Y8 the day.
	VPSHUFB    timeConstants_dateDigits(BX), Y0, Y0
	VPSLLQ     $48, Y6, Y1
	VPOR       Y1, Y0, Y0
	VPMADDUBSW timeConstants_tens(BX), Y0, Y0
	VPSRLQ     $48, Y0, Y8
	VPSLLQ     $16, Y0, Y7
	VPSRLQ     $48, Y7, Y7
	VPMADDWD   timeConstants_hundreds(BX), Y0, Y0
	VMOVDQU    timeConstants_monthLengths(BX), Y1
	VPSHUFB    Y7, Y1, Y1
	VPCMPGTQ   Y1, Y8, Y1
	VPCMPGTQ   timeConstants_twelve(BX), Y7, Y2
	VPOR       Y1, Y3, Y3
	VPOR       Y2, Y3, Y3
	VPMULUDQ   Y8, Y0, Y1
	VPCMPEQQ   Y5, Y1, Y1
	VPOR       Y1, Y3, Y3

	// Years start in March. Y0 becomes the days since 1970.
	VMOVDQU  timeConstants_march(BX), Y1
	VPCMPGTQ Y7, Y1, Y1
	VPADDQ   Y1, Y0, Y0
	VPAND    timeConstants_twelve(BX), Y1, Y1
	VPADDQ   Y1, Y7, Y7
	VPMULUDQ timeConstants_daysIn32Months(BX), Y7, Y7
	VPADDQ   timeConstants_epoch(BX), Y8, Y8
	VPADDQ   timeConstants_monthRounding(BX), Y7, Y7
	VPSRLQ   $5, Y7, Y7
	VPADDQ   Y7, Y8, Y8
	VPMULUDQ timeConstants_hundredth(BX), Y0, Y1
	VPMULUDQ timeConstants_daysIn4Years(BX), Y0, Y0
	VPSRLQ   $19, Y1, Y1
	VPSRLQ   $2, Y0, Y0
	VPSUBQ   Y1, Y8, Y8
	VPSRLQ   $2, Y1, Y1
	VPADDQ   Y1, Y8, Y8
	VPADDQ   Y8, Y0, Y0
	TESTQ    R11, R11
	JZ       store

	// Y1 is the digit values of 03:04:05, and becomes microseconds.
	VPAND       timeConstants_space(BX), Y6, Y6
	VPOR        Y6, Y3, Y3
	WORDS(11)
	VPUNPCKLQDQ Y2, Y1, Y1
	VPXOR       timeConstants_clockPattern(BX), Y1, Y1
	VPSUBUSB    timeConstants_clockLimits(BX), Y1, Y2
	VPOR        Y2, Y3, Y3
	VPSHUFB     timeConstants_clockDigits(BX), Y1, Y1
	VPMADDUBSW  timeConstants_tens(BX), Y1, Y1
	VPSUBUSW    timeConstants_lastSecond(BX), Y1, Y2
	VPOR        Y2, Y3, Y3
	VPMADDWD    timeConstants_seconds(BX), Y1, Y1
	VPSRLQ      $32, Y1, Y2
	VPADDQ      Y2, Y1, Y1
	VPMULUDQ    timeConstants_microsPerSecond(BX), Y1, Y1
	VPMULDQ     timeConstants_microsPerDayOver8192(BX), Y0, Y0
	VPSLLQ      $13, Y0, Y0
	VPADDQ      Y1, Y0, Y0

store:
	VPTEST  Y3, Y3
	JNZ     done
	VMOVDQU Y0, (R9)(CX*8)
	LEAQ    (SI)(DX*4), SI
	ADDQ    $4, CX

test:
	CMPQ CX, R10
	JB   four

done:
	MOVQ CX, ret+72(FP)
	VZEROUPPER
	RET
