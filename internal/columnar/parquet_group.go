package columnar

import (
	"bytes"
	"hash/crc32"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/starload/starload/table"
)

// RowGroup encodes one row group at a time, as one page to a column. Each goroutine needs its own.
//
// It hands whole vectors to the library's encodings. The library's own writer takes
// values one by one, which is five times as slow.
type RowGroup struct {
	// Vectors holds the rows since the last Encode.
	Vectors []*table.Vector

	// Spots says, after Encode, where each column is in the row group's bytes.
	Spots []Spot

	writer  *ParquetWriter
	encoded bytes.Buffer
	headers *thrift.Encoder
	meta    format.RowGroup // with offsets into encoded

	defined, levels, values, compressed, bits []byte
	narrow                                    []int32
}

// NewRowGroup returns an encoder, which can be used again after each Commit.
func (w *ParquetWriter) NewRowGroup() *RowGroup {
	g := &RowGroup{writer: w}
	for _, c := range w.columns {
		g.Vectors = append(g.Vectors, table.NewVector(c.Type))
	}
	g.headers = thrift.NewEncoder(new(thrift.CompactProtocol).NewWriter(&g.encoded))
	return g
}

// Append adds rows, given as one vector for each column.
func (g *RowGroup) Append(vectors []*table.Vector) {
	for c, v := range vectors {
		g.Vectors[c].AppendAll(v)
	}
}

// Encode turns the rows into pages, so that Commit has only copying left to do.
func (g *RowGroup) Encode() error {
	g.encoded.Reset()
	g.Spots = g.Spots[:0]
	if g.meta = (format.RowGroup{NumRows: int64(g.Vectors[0].Len())}); g.meta.NumRows == 0 {
		return nil
	}
	g.meta.Columns = make([]format.ColumnChunk, len(g.Vectors))
	for c, v := range g.Vectors {
		meta := &g.meta.Columns[c].MetaData
		if err := g.encodeColumn(&g.writer.columns[c], g.writer.types[c], v, meta); err != nil {
			return err
		}
		g.meta.TotalByteSize += meta.TotalUncompressedSize
		spot := Spot{Values: g.encoded.Len() - len(g.values), End: g.encoded.Len()}
		if spot.Levels = spot.Values; meta.Statistics.NullCount > 0 {
			spot.Levels -= len(g.levels)
		}
		g.Spots = append(g.Spots, spot)
		v.Reset()
	}
	g.meta.TotalCompressedSize = int64(g.encoded.Len())
	return nil
}

// Commit appends the row group to the file. Calls must not overlap.
func (g *RowGroup) Commit() error { return g.writer.add(&g.meta, g.encoded.Bytes()) }

// Offset returns where the last Commit put the row group.
func (g *RowGroup) Offset() int64 { return g.meta.FileOffset }

func (g *RowGroup) encodeColumn(c *ParquetColumn, t parquet.Type, v *table.Vector, meta *format.ColumnMetaData) (err error) {
	rows, how := v.Len(), c.encoding(t)
	*meta = format.ColumnMetaData{Type: format.Type(t.Kind()), PathInSchema: []string{c.Name}, NumValues: int64(rows), Encoding: []format.Encoding{format.RLE, how.Encoding()}}
	if g.levels = g.levels[:0]; !c.Required {
		if g.levels, err = levelEncoding.EncodeLevels(g.levels, g.dropNulls(v)); err != nil {
			return err
		}
	}
	meta.Statistics.NullCount = int64(rows - v.Len())
	switch {
	case how == &parquet.RLEDictionary:
		err = g.encodeDictionary(t, v, meta)
	case how == &parquet.DeltaBinaryPacked && isConstant(v.Ints):
		g.values = appendConstantPage(g.values[:0], v.Ints[0], v.Len())
	default:
		g.values, err = t.Encode(g.values[:0], g.valuesOf(t.Kind(), v), how)
	}
	if err != nil {
		return err
	}
	meta.DataPageOffset = int64(g.encoded.Len())
	return g.addPage(&format.PageHeader{Type: format.DataPageV2, DataPageHeaderV2: thrift.New(format.DataPageHeaderV2{
		NumValues: int32(rows), NumRows: int32(rows), NumNulls: int32(meta.Statistics.NullCount), Statistics: meta.Statistics,
		Encoding: how.Encoding(), DefinitionLevelsByteLength: int32(len(g.levels)), IsCompressed: thrift.New(g.writer.codec != nil),
	})}, g.levels, meta)
}

// dropNulls removes the NULLs from a vector, and returns 1 for each row that stays and 0 for the others.
func (g *RowGroup) dropNulls(v *table.Vector) []byte {
	g.defined = table.Resize(g.defined, v.Len())
	if len(v.Nulls) == 0 {
		g.defined[0] = 1
		for n := 1; n < len(g.defined); n *= 2 {
			copy(g.defined[n:], g.defined[:n])
		}
		return g.defined
	}
	for i, null := range v.Nulls {
		var defined byte
		if !null {
			defined = 1
		}
		g.defined[i] = defined
	}
	if v.Nulls = v.Nulls[:0]; len(v.Offsets) > 0 {
		v.Offsets = v.Offsets[:1+len(keep(v.Offsets[1:], g.defined))]
	} else {
		v.Ints = keep(v.Ints, g.defined)
	}
	return g.defined
}

func keep[T any](values []T, defined []byte) []T {
	kept := 0
	for i, value := range values {
		values[kept] = value
		kept += int(defined[i])
	}
	return values[:kept]
}

func (g *RowGroup) valuesOf(kind parquet.Kind, v *table.Vector) encoding.Values {
	switch kind {
	case parquet.Boolean:
		g.bits = table.Resize(g.bits, (len(v.Ints)+7)/8)
		return encoding.BooleanValues(packBits(g.bits, v.Ints))
	case parquet.Int32:
		g.narrow = table.Resize(g.narrow, len(v.Ints))
		convert(g.narrow, v.Ints)
		return encoding.Int32Values(g.narrow)
	case parquet.Double:
		return encoding.DoubleValuesFromBytes(arrow.Int64Traits.CastToBytes(v.Ints))
	case parquet.ByteArray:
		return encoding.ByteArrayValues(v.Bytes, retype[uint32](v.Offsets))
	case parquet.FixedLenByteArray:
		return encoding.FixedLenByteArrayValues(v.Bytes, 16)
	}
	return encoding.Int64Values(v.Ints)
}

// encodeDictionary adds a page of the distinct values, and leaves their numbers in g.values.
func (g *RowGroup) encodeDictionary(t parquet.Type, v *table.Vector, meta *format.ColumnMetaData) (err error) {
	distinct, known, numbers := table.NewVector(v.Type), map[string]int32{}, make([]int32, v.Len())
	var cell table.Row
	for i := range numbers {
		cell = cell[:0].AppendValue(v, i)
		number, found := known[string(cell)]
		if !found {
			number = int32(len(known))
			known[string(cell)] = number
			distinct.AppendFrom(v, i)
		}
		numbers[i] = number
	}
	if g.values, err = t.Encode(g.values[:0], g.valuesOf(t.Kind(), distinct), &parquet.Plain); err != nil {
		return err
	}
	meta.Encoding = append(meta.Encoding, format.Plain)
	header := format.DictionaryPageHeader{NumValues: int32(len(known)), Encoding: format.Plain}
	if err := g.addPage(&format.PageHeader{Type: format.DictionaryPage, DictionaryPageHeader: thrift.New(header)}, nil, meta); err != nil {
		return err
	}
	g.values, err = parquet.RLEDictionary.EncodeInt32(g.values[:0], numbers)
	return err
}

// addPage adds the levels and then g.values to a column's chunk.
func (g *RowGroup) addPage(header *format.PageHeader, levels []byte, meta *format.ColumnMetaData) (err error) {
	stored, start := g.values, g.encoded.Len()
	if codec := g.writer.codec; codec != nil {
		if g.compressed, err = codec.Encode(g.compressed[:0], g.values); err != nil {
			return err
		}
		stored, meta.Codec = g.compressed, codec.CompressionCodec()
		header.CRC = int32(crc32.Update(crc32.ChecksumIEEE(levels), crc32.IEEETable, stored))
	}
	header.UncompressedPageSize, header.CompressedPageSize = int32(len(levels)+len(g.values)), int32(len(levels)+len(stored))
	err = g.headers.Encode(header)
	g.encoded.Write(levels)
	g.encoded.Write(stored)
	size := int64(g.encoded.Len() - start)
	meta.TotalCompressedSize += size
	meta.TotalUncompressedSize += size + int64(len(g.values)-len(stored))
	return err
}
