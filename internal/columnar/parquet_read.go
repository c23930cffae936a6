package columnar

import (
	"bytes"
	"errors"
	"io"
	"unsafe"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding"

	"github.com/starload/starload/table"
)

// ReadChunk replaces v's rows with a whole column chunk that ParquetWriter wrote.
func ReadChunk(chunk parquet.ColumnChunk, v *table.Vector) (err error) {
	v.Reset()
	pages := chunk.Pages()
	defer func() { err = errors.Join(err, pages.Close()) }()
	for {
		page, err := pages.ReadPage()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		AppendPage(v, page)
		parquet.Release(page)
	}
}

// Spot is where an uncompressed row group has a column's levels, if any row is NULL, and its values.
type Spot struct{ Levels, Values, End int }

// Decoder reads a column that ParquetWriter wrote without compression or dictionary, straight
// from its spot. That spares reading the footer, the page's header and two copies.
type Decoder struct {
	kind    parquet.Type
	how     encoding.Encoding
	levels  []byte
	scratch encoding.Values
	same    int // how many of the vector's first values are known to be equal
}

// NewDecoder returns a decoder for one goroutine.
func NewDecoder(c ParquetColumn) *Decoder {
	t := c.leaf().Type()
	return &Decoder{kind: t, how: c.encoding(t), scratch: t.NewValues(nil, nil)}
}

// Decode replaces the rows of v, which must be the same vector each time, and not be written to between.
func (d *Decoder) Decode(v *table.Vector, levels, values []byte, rows int) (err error) {
	v.Reset()
	if d.how == &parquet.DeltaBinaryPacked && d.kind.Kind() == parquet.Int64 && len(levels) == 0 {
		if value, constant := constantOfPage(values); constant {
			d.repeat(v, value, rows)
			return nil
		}
	}
	present := rows
	if d.same = 0; len(levels) > 0 {
		if d.levels, err = levelEncoding.DecodeLevels(d.levels, levels); err != nil {
			return err
		}
		present = bytes.Count(d.levels[:rows], []byte{1})
	}
	switch d.kind.Kind() {
	case parquet.Int64:
		v.Ints, err = d.how.DecodeInt64(v.Ints, values)
	case parquet.ByteArray:
		var offsets []uint32
		v.Bytes, offsets, err = d.how.DecodeByteArray(v.Bytes, values, retype[uint32](v.Offsets))
		v.Offsets = retype[int32](offsets)
	default:
		if d.scratch, err = d.kind.Decode(d.scratch, values, d.how); err == nil {
			appendValues(v, d.scratch, present)
		}
	}
	if err == nil && present < rows {
		v.Nulls = table.Resize(v.Nulls, rows)
		spread(v, 0, present, d.levels[:rows])
	}
	return err
}

func (d *Decoder) repeat(v *table.Vector, value int64, rows int) {
	if d.same > 0 && v.Ints[:1][0] != value {
		d.same = 0
	}
	for v.Ints = v.Ints[:d.same]; d.same < rows; d.same++ {
		v.Ints = append(v.Ints, value)
	}
	v.Ints = v.Ints[:rows]
}

func retype[To, From int32 | uint32](values []From) []To {
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(values))), cap(values))[:len(values)]
}

// AppendPage adds a flat column's page to v, bit for bit: booleans, 32- and 64-bit
// integers and doubles to an int64 vector, byte arrays to a bytes vector.
func AppendPage(v *table.Vector, page parquet.Page) {
	start, rows := v.Len(), int(page.NumValues())
	present := rows - int(page.NumNulls())
	hadNulls := v.Nulls
	v.Nulls = nil
	if dictionary := page.Dictionary(); dictionary != nil {
		indexes := page.Data()
		appendIndexed(v, dictionary, indexes.Int32()[:present])
	} else {
		appendValues(v, page.Data(), present)
	}
	v.Nulls = hadNulls
	if present == rows && len(hadNulls) == 0 {
		return
	}
	v.Nulls = table.Resize(v.Nulls, start+rows)
	clear(v.Nulls[len(hadNulls):])
	if present < rows {
		spread(v, start, present, page.DefinitionLevels())
	}
}

func appendIndexed(v *table.Vector, dictionary parquet.Dictionary, indexes []int32) {
	words := table.NewVector(v.Type)
	appendValues(words, dictionary.Page().Data(), dictionary.Len())
	for _, i := range indexes {
		v.AppendFrom(words, int(i))
	}
}

func appendValues(v *table.Vector, data encoding.Values, n int) {
	if n == 0 {
		return
	}
	switch data.Kind() {
	case encoding.Boolean:
		v.Ints = table.Resize(v.Ints, len(v.Ints)+n)
		unpackBits(v.Ints[len(v.Ints)-n:], data.Boolean())
	case encoding.Int32:
		v.Ints = table.Resize(v.Ints, len(v.Ints)+n)
		convert(v.Ints[len(v.Ints)-n:], data.Int32()[:n])
	case encoding.Int64:
		v.Ints = append(v.Ints, data.Int64()[:n]...)
	case encoding.Double:
		for _, x := range data.Double()[:n] {
			v.AppendFloat(x)
		}
	case encoding.FixedLenByteArray:
		flat, size := data.FixedLenByteArray()
		for i := range n {
			v.AppendBytes(flat[i*size : (i+1)*size])
		}
	default:
		flat, offsets := data.ByteArray()
		shift := int32(len(v.Bytes)) - int32(offsets[0])
		v.Bytes = append(v.Bytes, flat[offsets[0]:offsets[n]]...)
		for _, end := range offsets[1 : n+1] {
			v.Offsets = append(v.Offsets, int32(end)+shift)
		}
	}
}

// spread moves the values after start apart, last first, to make room for the NULLs, whose
// level is 0 where that of the others is 1. It does not branch on the levels.
func spread(v *table.Vector, start, present int, levels []byte) {
	nulls := v.Nulls[start:][:len(levels)]
	for i, level := range levels {
		nulls[i] = level == 0
	}
	if v.Type.IsBytes() {
		v.Offsets = table.Resize(v.Offsets, start+len(levels)+1)
		offsets := v.Offsets[start:]
		for i := len(levels) - 1; i >= 0; i-- {
			offsets[i+1] = offsets[present]
			present -= int(levels[i])
		}
		return
	}
	v.Ints = table.Resize(v.Ints, start+len(levels))
	values := v.Ints[start:]
	for i := len(levels) - 1; i >= 0; i-- {
		present -= int(levels[i])
		values[i] = values[present] & -int64(levels[i])
	}
}
