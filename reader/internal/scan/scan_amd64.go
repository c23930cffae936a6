//go:build !purego

package scan

import (
	"unicode/utf8"
	"unsafe"

	"golang.org/x/sys/cpu"
)

var hasAVX2 = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasPCLMULQDQ && cpu.X86.HasPOPCNT

var hasAVX512 = hasAVX2 && cpu.X86.HasAVX512BW && cpu.X86.HasAVX512VBMI2

// places numbers the bytes of a block.
var places = func() (numbers [64]byte) { //nolint:unused // by the assembly
	for i := range numbers {
		numbers[i] = byte(i)
	}
	return numbers
}()

func fields(text []byte, marks Marks, ends []uint32, rare []uint64, s *Summary) {
	switch {
	case !hasAVX2 || len(text) == 0:
		fieldsGo(text, marks, ends, rare, s)
	case hasAVX512:
		fieldsAVX512(text, &marks, &ends[0], &rare[0], s)
	default:
		fieldsAVX2(text, &marks, &ends[0], &rare[0], s)
	}
}

// ValidUTF8 is utf8.Valid, but as fast on text with many accents as on ASCII.
func ValidUTF8(text []byte) bool {
	whole := len(text) &^ 31
	if !hasAVX2 || whole == 0 {
		return utf8.Valid(text)
	}
	// The vector loop does not judge a character that runs past its end.
	last := whole - 1
	for last > whole-utf8.UTFMax && !utf8.RuneStart(text[last]) {
		last--
	}
	return validAVX2(text[:whole], &faultTables) && utf8.Valid(text[last:])
}

// The faults that a pair of bytes can show, from Keiser and Lemire, "Validating
// UTF-8 in less than one instruction per byte".
const (
	tooShort = 1 << iota
	tooLong
	overlong3
	tooLarge
	surrogate
	overlong2
	overlong4 // or too large, with a second byte of 1000____
	twoTails

	anyLow = tooShort | tooLong | twoTails
	high   = anyLow | tooLarge | overlong4
	tail   = tooLong | overlong2 | twoTails
)

// faultTables give the possible faults by the first byte's high and low half and
// the second byte's high half. A fault is real if all three agree.
var faultTables = [3][16]byte{
	{
		tooLong, tooLong, tooLong, tooLong, tooLong, tooLong, tooLong, tooLong,
		twoTails, twoTails, twoTails, twoTails,
		tooShort | overlong2, tooShort, tooShort | overlong3 | surrogate, tooShort | tooLarge | overlong4,
	},
	{
		anyLow | overlong2 | overlong3 | overlong4, anyLow | overlong2, anyLow, anyLow, anyLow | tooLarge,
		high, high, high, high, high, high, high, high, high | surrogate, high, high,
	},
	{
		tooShort, tooShort, tooShort, tooShort, tooShort, tooShort, tooShort, tooShort,
		tail | overlong3 | overlong4, tail | overlong3 | tooLarge, tail | surrogate | tooLarge, tail | surrogate | tooLarge,
		tooShort, tooShort, tooShort, tooShort,
	},
}

//go:noescape
func fieldsAVX2(text []byte, marks *Marks, ends *uint32, rare *uint64, s *Summary)

//go:noescape
func fieldsAVX512(text []byte, marks *Marks, ends *uint32, rare *uint64, s *Summary)

//go:noescape
func validAVX2(text []byte, tables *[3][16]byte) bool

//go:noescape
func numbersAVX2(text *byte, ends *uint32, stride int, cut uint64, s *NumberShape, out []int64) int

func manyNumbers(c Column, s *NumberShape, out []int64) int {
	if !hasAVX2 {
		return 0
	}
	return numbersAVX2(unsafe.SliceData(c.Text), unsafe.SliceData(c.Ends), c.Stride, uint64(c.Cut), s, out)
}

//go:noescape
func textsAVX2(text *byte, bounds *uint32, stride int, cut uint32, quote byte, s *TextShape, to *byte, size int32, ends []int32) int

func texts(c Column, s *TextShape, quote byte, to *byte, size int32, ends []int32) int {
	if !hasAVX2 {
		return textsGo(c, s, quote, to, size, ends)
	}
	return textsAVX2(unsafe.SliceData(c.Text), unsafe.SliceData(c.Ends), c.Stride, c.Cut, quote, s, to, size, ends)
}
