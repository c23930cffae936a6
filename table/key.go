package table

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"github.com/zeebo/xxh3"
)

// A sort key is bytes that order as its values do. None is a prefix of another, so
// keys can be joined: (1,23) and (12,3) differ.

const signBit = 1 << 63

// AppendIntKey appends the sort key of an int64.
func AppendIntKey(dst []byte, x int64) []byte {
	return binary.BigEndian.AppendUint64(dst, uint64(x)^signBit)
}

// IntKey reads what AppendIntKey wrote.
func IntKey(key []byte) int64 { return int64(binary.BigEndian.Uint64(key) ^ signBit) }

// Less reports whether one sort key comes before another.
func Less(a, b []byte) bool {
	if len(a) >= 8 && len(b) >= 8 {
		if x, y := binary.BigEndian.Uint64(a), binary.BigEndian.Uint64(b); x != y {
			return x < y
		}
	}
	return string(a) < string(b)
}

// SameKey reports whether two sort keys are equal. It spares a call for those of one integer.
func SameKey(a, b []byte) bool {
	if len(a) == 8 && len(b) == 8 {
		return [8]byte(a) == [8]byte(b)
	}
	return string(a) == string(b)
}

// HashKey returns a hash of a sort key.
func HashKey(key []byte) uint64 {
	const odd = 0x9e3779b97f4a7c15
	if len(key) != 8 {
		return xxh3.Hash(key)
	}
	high, low := bits.Mul64(binary.BigEndian.Uint64(key), odd)
	high, low = bits.Mul64(high^low, odd)
	return high ^ low
}

// orderFloat maps IEEE bits to an integer of the same order, and back.
func orderFloat(x int64) int64 { return x ^ int64(uint64(x>>63)>>1) }

// AppendKey appends the sort key of row i, which must not be NULL.
func (v *Vector) AppendKey(dst []byte, i int) []byte {
	switch {
	case v.Type.Kind == Float:
		return AppendIntKey(dst, orderFloat(v.Ints[i]))
	case len(v.Offsets) == 0:
		return AppendIntKey(dst, v.Ints[i])
	case v.Type.Kind == Decimal:
		return append(append(dst, v.At(i)[0]^0x80), v.At(i)[1:]...)
	case v.Type.Kind == UUID:
		return append(dst, v.At(i)...)
	}
	return AppendTextKey(dst, v.At(i))
}

// AppendTextKey appends the sort key of a text. It ends with 0, so the bytes 0 and 1
// become 1 1 and 1 2.
func AppendTextKey(dst, text []byte) []byte {
	if bytes.IndexByte(text, 0) < 0 && bytes.IndexByte(text, 1) < 0 {
		return append(append(dst, text...), 0)
	}
	for _, b := range text {
		if b <= 1 {
			dst, b = append(dst, 1), b+1
		}
		dst = append(dst, b)
	}
	return append(dst, 0)
}

// AppendNullableKey is AppendKey for a column that may be NULL, which sorts first.
func (v *Vector) AppendNullableKey(dst []byte, i int) []byte {
	if v.IsNull(i) {
		return append(dst, 0)
	}
	return v.AppendKey(append(dst, 1), i)
}

// AppendFromKey adds the value of type t that starts the key, and returns the key's rest.
func (r Row) AppendFromKey(t Type, key []byte) (Row, []byte) {
	switch {
	case t.Kind == Float:
		return r.AppendInt(orderFloat(IntKey(key))), key[8:]
	case !t.IsBytes():
		return r.AppendInt(IntKey(key)), key[8:]
	case t.Kind != Text:
		r = r.AppendBytes(key[:16])
		if t.Kind == Decimal {
			r[len(r)-16] ^= 0x80
		}
		return r, key[16:]
	}
	text, rest, _ := bytes.Cut(key, []byte{0})
	if bytes.IndexByte(text, 1) >= 0 {
		var plain []byte
		for i := 0; i < len(text); i++ {
			b := text[i]
			if b == 1 {
				i++
				b = text[i] - 1
			}
			plain = append(plain, b)
		}
		text = plain
	}
	return r.AppendBytes(text), rest
}
