package table

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v15/arrow/decimal128"
)

// ascending returns a vector of each physical form, with awkward values in their order.
func ascending() []*Vector {
	ints, floats, wide, texts, ids := NewVector(Of(Int)), NewVector(Of(Float)), NewVector(DecimalOf(38, 0)), NewVector(Of(Text)), NewVector(Of(UUID))
	for _, x := range []int64{math.MinInt64, -1 << 32, -129, -128, -1, 0, 1, 127, 128, 1 << 55, math.MaxInt64} {
		ints.AppendInt(x)
		floats.AppendFloat(float64(x) / 7)
		wide.AppendDecimal(decimal128.FromI64(x).Mul(decimal128.FromI64(1e18)))
	}
	for _, text := range []string{"", "\x00", "\x00\x00", "\x01", "\x01\x02", "\x02", "a", "a\x00"} {
		texts.AppendBytes([]byte(text))
	}
	for _, n := range []int{31, 32, 33, 251, 252, 253, 70_000} {
		texts.AppendBytes([]byte(strings.Repeat("b", n)))
	}
	for _, b := range []byte{0, 1, 0x7f, 0x80, 0xff} {
		ids.AppendBytes(bytes.Repeat([]byte{b}, 16))
	}
	return []*Vector{ints, floats, wide, texts, ids}
}

func TestSortKeysKeepOrderAndValue(t *testing.T) {
	for _, v := range ascending() {
		var before []byte
		for i := range v.Len() {
			key := v.AppendKey(nil, i)
			if i > 0 && (bytes.Compare(before, key) >= 0 || bytes.HasPrefix(key, before)) {
				t.Errorf("%v: the key of value %d does not follow the one before", v.Type, i)
			}
			if cell, rest := Row(nil).AppendFromKey(v.Type, append(key, "next"...)); !bytes.Equal(cell, Row(nil).AppendValue(v, i)) || string(rest) != "next" {
				t.Errorf("%v: value %d came back as %.40q, then %.40q", v.Type, i, cell, rest)
			}
			before = key
		}
	}
}

func TestRowsPackAndUnpack(t *testing.T) {
	const count = 3*Tile + 5
	random := rand.New(rand.NewPCG(1, 2))
	var columns []*Vector
	for _, values := range ascending() {
		v := NewVector(values.Type)
		for range count {
			if i := random.IntN(values.Len() + 1); i < values.Len() {
				v.AppendFrom(values, i)
			} else {
				v.AppendNull()
			}
		}
		columns = append(columns, v)
	}
	var packer Packer
	var rows []Row
	for start := 0; start < count; start += Tile {
		for i := range packer.Pack(append(columns, nil), start, count) {
			var want Row
			for _, v := range columns {
				want = want.AppendValue(v, start+i)
			}
			if rows = append(rows, slices.Clone(packer.Row(i))); !bytes.Equal(packer.Row(i), append(want, Absent...)) {
				t.Fatalf("row %d packs unlike its cells", start+i)
			}
		}
	}
	for _, want := range columns {
		got := NewVector(want.Type)
		if got.Unpack(rows) || got.Len() != count {
			t.Fatalf("%v: %d values, or a marker among them", want.Type, got.Len())
		}
		for i := range count {
			if got.IsNull(i) != want.IsNull(i) || got.String(i) != want.String(i) {
				t.Fatalf("%v: value %d is %.40s, want %.40s", want.Type, i, got.String(i), want.String(i))
			}
		}
	}
	if !NewVector(Of(Int)).Unpack(rows) {
		t.Error("Absent was not reported")
	}
}
