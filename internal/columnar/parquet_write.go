// Package columnar carries vectors to and from the Parquet and Arrow libraries.
package columnar

import (
	"encoding/binary"
	"io"
	"math"
	"reflect"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/encoding"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/starload/starload/table"
)

// ParquetColumn is a column of a Parquet file being written.
type ParquetColumn struct {
	table.Field
	Required bool              // no value is NULL, which is faster to write
	Binary   bool              // a text vector that holds bytes other than UTF-8
	Encoding encoding.Encoding // nil for plain, or for text lengths and then bytes
}

// ParquetColumns returns nullable columns for a schema.
func ParquetColumns(schema table.Schema) []ParquetColumn {
	columns := make([]ParquetColumn, len(schema))
	for i, f := range schema {
		columns[i].Field = f
	}
	return columns
}

func (c ParquetColumn) leaf() parquet.Node {
	switch t := c.Type; t.Kind {
	case table.Int:
		return parquet.Int(64)
	case table.Decimal:
		if t.IsBytes() {
			return parquet.Decimal(t.Scale, t.Precision, parquet.FixedLenByteArrayType(16))
		}
		if t.Precision <= 9 {
			return parquet.Decimal(t.Scale, t.Precision, parquet.Int32Type)
		}
		return parquet.Decimal(t.Scale, t.Precision, parquet.Int64Type)
	case table.Float:
		return parquet.Leaf(parquet.DoubleType)
	case table.Bool:
		return parquet.Leaf(parquet.BooleanType)
	case table.Date:
		return parquet.Date()
	case table.Time:
		return parquet.TimeAdjusted(parquet.Microsecond, false)
	case table.Timestamp:
		return parquet.TimestampAdjusted(parquet.Microsecond, false)
	case table.UUID:
		return parquet.UUID()
	}
	if c.Binary {
		return parquet.Leaf(parquet.ByteArrayType)
	}
	return parquet.String()
}

func (c *ParquetColumn) encoding(t parquet.Type) encoding.Encoding {
	switch {
	case c.Encoding != nil:
		return c.Encoding
	case t.Kind() == parquet.ByteArray:
		return &parquet.DeltaLengthByteArray
	}
	return &parquet.Plain
}

var levelEncoding = &rle.Encoding{BitWidth: 1}

// orderedGroup keeps the order of its columns, where parquet.Group sorts them by name.
type orderedGroup struct {
	parquet.Group
	fields []parquet.Field
}

func (g orderedGroup) Fields() []parquet.Field { return g.fields }

type namedNode struct {
	parquet.Node
	name string
}

func (n namedNode) Name() string { return n.name }
func (n namedNode) Value(base reflect.Value) reflect.Value {
	return base.MapIndex(reflect.ValueOf(n.name))
}

// ParquetWriter writes a Parquet file whose row groups are encoded in parallel.
type ParquetWriter struct {
	columns []ParquetColumn
	types   []parquet.Type
	codec   compress.Codec

	out    io.Writer
	size   int64
	groups []format.RowGroup
}

const magic = "PAR1"

// NewParquetWriter starts a file. A nil codec leaves it uncompressed, and without checksums of its own.
func NewParquetWriter(out io.Writer, columns []ParquetColumn, codec compress.Codec) *ParquetWriter {
	w := &ParquetWriter{columns: columns, codec: codec, out: out}
	for _, c := range columns {
		w.types = append(w.types, c.leaf().Type())
	}
	return w
}

// Reset starts another file. Row groups may be being encoded meanwhile.
func (w *ParquetWriter) Reset(out io.Writer) { w.out, w.size, w.groups = out, 0, nil }

func (w *ParquetWriter) write(data []byte) error {
	if w.size == 0 {
		if _, err := io.WriteString(w.out, magic); err != nil {
			return err
		}
		w.size = int64(len(magic))
	}
	w.size += int64(len(data))
	_, err := w.out.Write(data)
	return err
}

func (w *ParquetWriter) add(group *format.RowGroup, pages []byte) error {
	if group.NumRows == 0 {
		return nil
	}
	if err := w.write(pages); err != nil {
		return err
	}
	group.FileOffset = w.size - int64(len(pages))
	start := group.FileOffset
	for c := range group.Columns {
		meta := &group.Columns[c].MetaData
		if meta.DataPageOffset += group.FileOffset; meta.DataPageOffset > start {
			meta.DictionaryPageOffset = start
		}
		start += meta.TotalCompressedSize
	}
	group.Ordinal = int16(min(len(w.groups), math.MaxInt16))
	w.groups = append(w.groups, *group)
	return nil
}

// Close ends the file with its footer.
func (w *ParquetWriter) Close() error {
	meta, err := w.emptyFooter()
	if err != nil {
		return err
	}
	meta.RowGroups = w.groups
	for _, group := range w.groups {
		meta.NumRows += group.NumRows
	}
	footer, err := thrift.Marshal(new(thrift.CompactProtocol), meta)
	if err != nil {
		return err
	}
	return w.write(append(binary.LittleEndian.AppendUint32(footer, uint32(len(footer))), magic...))
}

// emptyFooter has the library describe the columns, by writing a file without rows.
func (w *ParquetWriter) emptyFooter() (*format.FileMetaData, error) {
	root := orderedGroup{Group: parquet.Group{}}
	for _, c := range w.columns {
		node := c.leaf()
		if !c.Required {
			node = parquet.Optional(node)
		}
		root.Group[c.Name], root.fields = node, append(root.fields, namedNode{node, c.Name})
	}
	empty := parquet.NewWriter(io.Discard, parquet.NewSchema("starload", root), parquet.WriteBufferSize(0))
	if err := empty.Close(); err != nil {
		return nil, err
	}
	return empty.File().Metadata(), nil
}
