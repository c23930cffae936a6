// Package scan finds the fields of well-formed delimited text, 64 bytes at a time.
// Each step makes bit masks of the quotes, separators and line ends; a prefix XOR of
// the quotes then tells which bytes are inside a quoted field. AVX-512 or AVX2 does this
// where the processor has it, and plain Go elsewhere or under the purego build tag. AVX2
// also reads short numbers, texts and times.
package scan

import (
	"encoding/binary"
	"math/bits"
)

// Slack is the room that Fields needs after the text, and after the ends it finds.
const Slack = 64

// Marks are the bytes that structure the text. None may be 0.
type Marks struct {
	Separator byte
	Quote     byte
	LineEnd   byte // ends a row: LF, or CR in a file that has no LF
	Other     byte // the other of CR and LF
}

// Summary is what Fields saw. The assembly relies on its layout.
type Summary struct {
	Fields, Rows uint64
	Others       uint64 // Marks.Other bytes outside quotes

	Stray uint64 // not 0 if a quote does not open or close a whole field, or is left open
}

// Fields stores in ends the position of every separator and line end outside quotes.
// In rare it sets a bit for the second of each doubled quote and for each CR or LF
// inside quotes. It zeroes Slack bytes after the text; ends needs room for
// len(text)+Slack positions, and rare for as many bits.
func Fields(text []byte, marks Marks, ends []uint32, rare []uint64) (s Summary) {
	padded := text[:len(text)+Slack]
	clear(padded[len(text):])
	fields(padded[:(len(text)+63)&^63], marks, ends[:len(padded)], rare[:len(padded)/64], &s)
	return s
}

func fieldsGo(text []byte, marks Marks, ends []uint32, rare []uint64, s *Summary) {
	const ones = 0x0101010101010101
	separator, quote := ones*uint64(marks.Separator), ones*uint64(marks.Quote)
	lineEnd, other := ones*uint64(marks.LineEnd), ones*uint64(marks.Other)
	var inside, afterClose uint64
	afterEnd, n := uint64(1), 0
	for base := 0; base < len(text); base += 64 {
		block := (*[64]byte)(text[base:])
		var separators, quotes, lineEnds, others uint64
		for i := 56; i >= 0; i -= 8 {
			w := binary.LittleEndian.Uint64(block[i:])
			separators = separators<<8 | zeroBytes(w^separator)
			quotes = quotes<<8 | zeroBytes(w^quote)
			lineEnds = lineEnds<<8 | zeroBytes(w^lineEnd)
			others = others<<8 | zeroBytes(w^other)
		}
		quoted := quotes
		for shift := 1; shift < 64; shift *= 2 {
			quoted ^= quoted << shift
		}
		quoted ^= inside
		inside = uint64(int64(quoted) >> 63)

		found := (separators | lineEnds) &^ quoted
		opening, closing := quotes&quoted, quotes&^quoted
		followsEnd, followsClose := found<<1|afterEnd, closing<<1|afterClose
		afterEnd, afterClose = found>>63, closing>>63
		s.Stray |= opening&^(followsEnd|followsClose) | followsClose&^(separators|lineEnds|others|quotes)
		rare[base/64] = opening&followsClose | (lineEnds|others)&quoted
		s.Rows += uint64(bits.OnesCount64(lineEnds &^ quoted))
		s.Others += uint64(bits.OnesCount64(others &^ quoted))
		for ; found != 0; found &= found - 1 {
			ends[n] = uint32(base + bits.TrailingZeros64(found))
			n++
		}
	}
	s.Fields = uint64(n)
	s.Stray |= inside
}

// zeroBytes returns a bit for each byte of w that is 0.
func zeroBytes(w uint64) uint64 {
	const low7 = 0x7f7f7f7f7f7f7f7f
	return ^(w&low7 + low7 | w | low7) * 0x0002040810204081 >> 56
}
