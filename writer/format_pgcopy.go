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

func appendPgcopyRows(buf []byte, _ table.Schema, columns []*table.Vector) []byte {
	be := binary.BigEndian
	at, rows := len(buf), columns[0].Len()
	for row := range rows {
		if row%rowsPerGrowth == 0 {
			buf = roomFor(buf, at, columns, row, min(row+rowsPerGrowth, rows))
		}
		be.PutUint16(buf[at:], uint16(len(columns)))
		at += 2
		for _, v := range columns {
			field := (*[widestValue]byte)(buf[at:])
			if v.IsNull(row) {
				be.PutUint32(field[:], math.MaxUint32)
				at += 4
				continue
			}
			size := 8
			switch v.Type.Kind {
			case table.Text, table.UUID:
				size = copyText(buf, at+4, v.Bytes, int(v.Offsets[row]), int(v.Offsets[row+1])) - at - 4
			case table.Decimal:
				size = putNumeric(field[4:], v.Decimal(row), v.Type.Scale)
			case table.Bool:
				size, field[4] = 1, byte(v.Ints[row])
			case table.Date:
				size = 4
				be.PutUint32(field[4:], uint32(v.Ints[row]-pgEpoch))
			case table.Timestamp:
				be.PutUint64(field[4:], uint64(v.Ints[row]-pgEpoch*table.MicrosPerDay))
			default:
				be.PutUint64(field[4:], uint64(v.Ints[row]))
			}
			be.PutUint32(field[:], uint32(size))
			at += 4 + size
		}
	}
	return buf[:at]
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
