package table

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/apache/arrow/go/v15/arrow/decimal128"
)

// Vector is one column of a batch. Hot loops use its slices directly; they are
// Arrow's buffers, except that NULLs are a flag per row and not a bitmap.
// A NULL row holds 0 or no bytes.
type Vector struct {
	Type    Type
	Ints    []int64 // the values of an int64 type
	Offsets []int32 // bytes types: value i is Bytes[Offsets[i]:Offsets[i+1]], from 0
	Bytes   []byte
	Nulls   []bool // empty when no row is NULL, else one flag per row
}

// NewVector returns an empty vector.
func NewVector(t Type) *Vector {
	v := &Vector{Type: t}
	v.Reset()
	return v
}

// NewVectors returns an empty vector for each column.
func NewVectors(schema Schema) []*Vector {
	vectors := make([]*Vector, len(schema))
	for i, f := range schema {
		vectors[i] = NewVector(f.Type)
	}
	return vectors
}

// Reset empties the vector and keeps its memory.
func (v *Vector) Reset() {
	v.Ints, v.Offsets, v.Bytes, v.Nulls = v.Ints[:0], v.Offsets[:0], v.Bytes[:0], v.Nulls[:0]
	if v.Type.IsBytes() {
		v.Offsets = append(v.Offsets, 0)
	}
}

// Len returns the number of rows.
func (v *Vector) Len() int {
	if len(v.Offsets) > 0 {
		return len(v.Offsets) - 1
	}
	return len(v.Ints)
}

// IsNull reports whether row i is NULL.
func (v *Vector) IsNull(i int) bool { return len(v.Nulls) > 0 && v.Nulls[i] }

// At returns row i of a bytes type.
func (v *Vector) At(i int) []byte { return v.Bytes[v.Offsets[i]:v.Offsets[i+1]] }

// Float returns row i of a float vector.
func (v *Vector) Float(i int) float64 { return math.Float64frombits(uint64(v.Ints[i])) }

// Decimal returns row i of a decimal or int vector, unscaled.
func (v *Vector) Decimal(i int) decimal128.Num {
	if len(v.Offsets) == 0 {
		return decimal128.FromI64(v.Ints[i])
	}
	b := v.At(i)
	if len(b) == 0 {
		return decimal128.Num{}
	}
	return decimal128.New(int64(binary.BigEndian.Uint64(b)), binary.BigEndian.Uint64(b[8:]))
}

// AppendInt adds a value of an int64 type.
func (v *Vector) AppendInt(x int64) {
	v.Ints = append(v.Ints, x)
	if len(v.Nulls) > 0 {
		v.Nulls = append(v.Nulls, false)
	}
}

// AppendBool adds a bool.
func (v *Vector) AppendBool(x bool) {
	if x {
		v.AppendInt(1)
	} else {
		v.AppendInt(0)
	}
}

// AppendFloat adds a float, with -0 as 0 so that equal values have equal bits.
func (v *Vector) AppendFloat(x float64) {
	if x == 0 {
		x = 0
	}
	v.AppendInt(int64(math.Float64bits(x)))
}

// AppendBytes adds a value of a bytes type.
func (v *Vector) AppendBytes(b []byte) {
	v.Bytes = append(v.Bytes, b...)
	v.EndValue()
}

// EndValue makes a row of what was appended to Bytes since the last row.
func (v *Vector) EndValue() {
	v.Offsets = append(v.Offsets, int32(len(v.Bytes)))
	if len(v.Nulls) > 0 {
		v.Nulls = append(v.Nulls, false)
	}
}

// AppendDecimal adds an unscaled decimal, which must fit the type.
func (v *Vector) AppendDecimal(n decimal128.Num) {
	if len(v.Offsets) == 0 {
		v.AppendInt(int64(n.LowBits()))
		return
	}
	v.Bytes = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(v.Bytes, uint64(n.HighBits())), n.LowBits())
	v.EndValue()
}

// AppendNull adds a NULL.
func (v *Vector) AppendNull() {
	if len(v.Offsets) > 0 {
		v.EndValue()
	} else {
		v.AppendInt(0)
	}
	v.MarkNull(v.Len() - 1)
}

// MarkNull flags row i, which must hold 0 or no bytes, as NULL.
func (v *Vector) MarkNull(i int) {
	if len(v.Nulls) == 0 {
		v.Nulls = Resize(v.Nulls, v.Len())
		clear(v.Nulls)
	}
	v.Nulls[i] = true
}

// AppendFrom adds row i of a vector of the same physical form.
func (v *Vector) AppendFrom(src *Vector, i int) {
	switch {
	case src.IsNull(i):
		v.AppendNull()
	case len(v.Offsets) > 0:
		v.AppendBytes(src.At(i))
	default:
		v.AppendInt(src.Ints[i])
	}
}

// AppendAll adds the rows of a vector of the same physical form.
func (v *Vector) AppendAll(src *Vector) {
	start := v.Len()
	if had := len(v.Nulls); had > 0 || len(src.Nulls) > 0 {
		v.Nulls = Resize(v.Nulls, start+src.Len())
		clear(v.Nulls[had:])
		copy(v.Nulls[start:], src.Nulls)
	}
	if len(src.Offsets) == 0 {
		v.Ints = append(v.Ints, src.Ints...)
		return
	}
	v.Offsets = append(v.Offsets, src.Offsets[1:]...)
	added, shift := v.Offsets[start+1:], int32(len(v.Bytes))
	for i := range added {
		added[i] += shift
	}
	v.Bytes = append(v.Bytes, src.Bytes[:src.Offsets[src.Len()]]...)
}

// Take replaces the vector, type included, with the given rows of src.
func (v *Vector) Take(src *Vector, rows []int32) {
	v.Type = src.Type
	v.Reset()
	if len(src.Offsets) > 0 {
		for _, r := range rows {
			v.AppendBytes(src.At(int(r)))
		}
	} else {
		v.Ints = Resize(v.Ints, len(rows))
		for i, r := range rows {
			v.Ints[i] = src.Ints[r]
		}
	}
	if len(src.Nulls) > 0 {
		v.Nulls = Resize(v.Nulls, len(rows))
		for i, r := range rows {
			v.Nulls[i] = src.Nulls[r]
		}
	}
}

// Widen replaces the vector's rows with those of src, whose type v.Type must hold.
func (v *Vector) Widen(src *Vector) {
	v.Reset()
	for i := range src.Len() {
		switch {
		case src.IsNull(i):
			v.AppendNull()
		case v.Type.Kind == Decimal:
			v.AppendDecimal(src.Decimal(i).IncreaseScaleBy(int32(v.Type.Scale - src.Type.Scale)))
		case v.Type.Kind == Timestamp && src.Type.Kind == Date:
			v.AppendInt(src.Ints[i] * MicrosPerDay)
		default:
			v.AppendFrom(src, i)
		}
	}
}

// Resize returns s with length n, reusing its memory where it can. New elements
// are not cleared.
func Resize[T any](s []T, n int) []T {
	if n <= cap(s) {
		return s[:n]
	}
	return slices.Grow(s, n-len(s))[:n]
}

// NullVector returns a vector of NULLs.
func NullVector(t Type, rows int) *Vector {
	v := &Vector{Type: t, Nulls: slices.Repeat([]bool{true}, rows)}
	if t.IsBytes() {
		v.Offsets = make([]int32, rows+1)
	} else {
		v.Ints = make([]int64, rows)
	}
	return v
}

// Timestamp returns row i of a date or timestamp vector, as a timestamp.
func (v *Vector) Timestamp(i int) int64 {
	if v.Type.Kind == Date {
		return v.Ints[i] * MicrosPerDay
	}
	return v.Ints[i]
}
