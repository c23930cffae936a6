package scan

import "unsafe"

// ShortText is copied whatever a cell's length, which beats a call to memmove.
const ShortText = 32

// TextShape is the texts that can be copied as they are. The assembly relies on its layout.
type TextShape struct {
	// These are 1 for the lengths and the first bytes that need a closer look.
	OddLengths [ShortText + 1]byte
	OddStarts  [256]byte
}

// textsGo is Texts in plain Go.
func textsGo(c Column, s *TextShape, quote byte, to *byte, size int32, ends []int32) int {
	text, bounds := unsafe.Pointer(unsafe.SliceData(c.Text)), unsafe.Pointer(unsafe.SliceData(c.Ends))
	for i := range ends {
		cell := (*[2]uint32)(unsafe.Add(bounds, 4*i*c.Stride))
		start := cell[0] + 1
		p, n := unsafe.Add(text, start), cell[1]-c.Cut-start
		if *(*byte)(p) == quote {
			p, n = unsafe.Add(p, 1), n-2
		}
		if n > ShortText || s.OddLengths[n]|s.OddStarts[*(*byte)(p)] != 0 || *(*byte)(unsafe.Add(p, n-1)) == ' ' {
			return i
		}
		halves := (*[2][16]byte)(unsafe.Add(unsafe.Pointer(to), size))
		halves[0] = *(*[16]byte)(p)
		halves[1] = *(*[16]byte)(unsafe.Add(p, 16))
		size += int32(n)
		ends[i] = size
	}
	return len(ends)
}

// Texts copies cells, less their quotes, for as long as they have a shape and do not end in a space.
// They go after out, which must have room for ShortText bytes each, and 0 must be an odd length.
// It sets where each ends there, and returns how many it copied.
func Texts(c Column, s *TextShape, quote byte, out []byte, ends []int32) int {
	return texts(c, s, quote, unsafe.SliceData(out), int32(len(out)), ends)
}
