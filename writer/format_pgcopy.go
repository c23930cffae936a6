package writer

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/apache/arrow/go/v15/arrow/decimal128"

	"github.com/starload/starload/table"
)

// pgcopyFormat is PostgreSQL's binary COPY format. Unlike its text formats, it cannot
// be cut inside a value and still load.
var pgcopyFormat = &fileFormat{
	extension:  "pgcopy",
	header:     func(table.Schema) []byte { return []byte("PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00\x00\x00\x00\x00") },
	trailer:    []byte{0xff, 0xff},
	appendRows: appendPgcopyRows,
}

// pgEpoch is 2000-01-01, from which PostgreSQL counts.
const pgEpoch = 10_957

func appendPgcopyRows(buf []byte, _ table.Schema, vectors []*table.Vector) []byte {
	return rowLayout{start: binary.BigEndian.AppendUint16(nil, uint16(len(vectors))), writerFor: func(_ int, v *table.Vector) fieldWriter {
		switch kind := v.Type.Kind; {
		case kind == table.Text || kind == table.UUID:
			return writePgcopyBytes
		case len(v.Nulls) == 0 && (kind == table.Int || kind == table.Timestamp):
			return writePgcopyWords
		}
		return writePgcopyNumbers
	}}.appendRows(buf, vectors)
}

func writePgcopyBytes(buf []byte, ends []int, v *table.Vector, first int) {
	offsets, text := v.Offsets[first:][:len(ends)+1], v.Bytes
	for i, at := range ends {
		size := uint32(offsets[i+1] - offsets[i])
		if size == 0 && v.IsNull(first+i) {
			size = math.MaxUint32
		}
		binary.BigEndian.PutUint32(buf[at:at+4], size)
		ends[i] = at + 4
	}
	for i := 0; i < len(ends); i++ {
		if i += copyShortTexts(buf, ends[i:], text, offsets[i:]); i < len(ends) {
			ends[i] += copy(buf[ends[i]:], v.At(first+i))
		}
	}
}

func writePgcopyWords(buf []byte, ends []int, v *table.Vector, first int) {
	var epoch int64
	if v.Type.Kind == table.Timestamp {
		epoch = pgEpoch * table.MicrosPerDay
	}
	for i, x := range v.Ints[first:][:len(ends)] {
		field := (*[12]byte)(buf[ends[i] : ends[i]+12])
		binary.BigEndian.PutUint32(field[:], 8)
		binary.BigEndian.PutUint64(field[4:], uint64(x-epoch))
		ends[i] += len(field)
	}
}

func writePgcopyNumbers(buf []byte, ends []int, v *table.Vector, first int) {
	be, kind := binary.BigEndian, v.Type.Kind
	for i, at := range ends {
		field, row, size := (*[widestValue]byte)(buf[at:]), first+i, 8
		switch {
		case v.IsNull(row):
			be.PutUint32(field[:], math.MaxUint32)
			ends[i] += 4
			continue
		case kind == table.Decimal:
			size = putNumeric(field[4:], v.Decimal(row), v.Type.Scale)
		case kind == table.Bool:
			size, field[4] = 1, byte(v.Ints[row])
		case kind == table.Date:
			size = 4
			be.PutUint32(field[4:], uint32(v.Ints[row]-pgEpoch))
		case kind == table.Timestamp:
			be.PutUint64(field[4:], uint64(v.Ints[row]-pgEpoch*table.MicrosPerDay))
		default:
			be.PutUint64(field[4:], uint64(v.Ints[row]))
		}
		be.PutUint32(field[:], uint32(size))
		ends[i] += 4 + size
	}
}

// putNumeric writes a numeric and returns its size. It is a count of digits, the weight
// of the first, a sign and a scale, and then digits in base 10,000 that meet at the point.
func putNumeric(dst []byte, n decimal128.Num, scale int) int {
	be := binary.BigEndian
	sign := uint16(0)
	if n.HighBits() < 0 {
		n, sign = n.Negate(), 0x4000
	}
	high, low := uint64(n.HighBits()), n.LowBits()
	// The last digit is padded with zeros, which can carry out of 128 bits.
	padding := [4]uint64{1, 1000, 100, 10}[scale&3]
	carry, low := bits.Mul64(low, padding)
	top, high := bits.Mul64(high, padding)
	high, carry = bits.Add64(high, carry, 0)
	top += carry

	var digits [11]uint16
	count := 0
	for ; top|high != 0; count++ {
		var rest uint64
		high, rest = bits.Div64(top, high, 10_000)
		low, rest = bits.Div64(rest, low, 10_000)
		top, digits[count] = 0, uint16(rest)
	}
	for ; low != 0; count++ {
		low, digits[count] = low/10_000, uint16(low%10_000)
	}
	weight := uint16(count - 1 - (scale+3)/4)
	be.PutUint64(dst, uint64(count)<<48|uint64(weight)<<32|uint64(sign)<<16|uint64(scale))
	for i := range count {
		be.PutUint16(dst[8+2*i:], digits[count-1-i])
	}
	return 8 + 2*count
}
