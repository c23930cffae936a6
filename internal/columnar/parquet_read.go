package columnar

import (
	"errors"
	"io"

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
		bitmap := data.Boolean()
		for i := range n {
			v.Ints = append(v.Ints, int64(bitmap[i/8]>>(i%8)&1))
		}
	case encoding.Int32:
		for _, x := range data.Int32()[:n] {
			v.Ints = append(v.Ints, int64(x))
		}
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

// spread moves the values after start apart, last first, to make room for the NULLs.
func spread(v *table.Vector, start, present int, levels []byte) {
	isBytes := v.Type.IsBytes()
	if isBytes {
		v.Offsets = table.Resize(v.Offsets, start+len(levels)+1)
	} else {
		v.Ints = table.Resize(v.Ints, start+len(levels))
	}
	for i := len(levels) - 1; i >= 0; i-- {
		null := levels[i] == 0
		v.Nulls[start+i] = null
		switch {
		case isBytes:
			v.Offsets[start+i+1] = v.Offsets[start+present]
		case null:
			v.Ints[start+i] = 0
		default:
			v.Ints[start+i] = v.Ints[start+present-1]
		}
		if !null {
			present--
		}
	}
}
