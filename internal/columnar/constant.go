package columnar

import (
	"bytes"
	"encoding/binary"

	"github.com/apache/arrow/go/v15/arrow"
)

// Most of a change set's times and marks are the same on every row. Delta-encoded, such a
// page is four varints, the last being the value, and then zeros.
const deltaBlock, deltaMiniBlocks = 128, 4

func isConstant(values []int64) bool {
	data := arrow.Int64Traits.CastToBytes(values)
	return len(values) > 0 && bytes.Equal(data[8:], data[:len(data)-8])
}

// appendConstantPage delta-encodes a value that comes n times.
func appendConstantPage(dst []byte, value int64, n int) []byte {
	for _, field := range [...]int{deltaBlock, deltaMiniBlocks, n} {
		dst = binary.AppendUvarint(dst, uint64(field))
	}
	blocks := (n - 1 + deltaBlock - 1) / deltaBlock
	return append(binary.AppendVarint(dst, value), make([]byte, blocks*(1+deltaMiniBlocks))...)
}

// constantOfPage returns the first value of a delta-encoded page, and whether it is the only one.
func constantOfPage(page []byte) (int64, bool) {
	for range 3 {
		_, size := binary.Uvarint(page)
		page = page[size:]
	}
	value, size := binary.Varint(page)
	return value, len(bytes.TrimLeft(page[size:], "\x00")) == 0
}
