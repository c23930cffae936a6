// Package columnar carries vectors to and from the Parquet and Arrow libraries.
package columnar

import (
	"io"
	"reflect"
	"unsafe"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/encoding"

	"github.com/starload/starload/table"
)

// ParquetColumn is a column of a Parquet file being written.
type ParquetColumn struct {
	table.Field
	Required bool              // no value is NULL, which is faster to write
	Binary   bool              // a text vector that holds bytes other than UTF-8
	Encoding encoding.Encoding // nil for the library's default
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
	*parquet.Writer
	columns []ParquetColumn
}

// NewParquetWriter starts a file. A nil codec leaves it uncompressed.
func NewParquetWriter(w io.Writer, columns []ParquetColumn, codec compress.Codec) *ParquetWriter {
	root := orderedGroup{Group: parquet.Group{}}
	options := []parquet.WriterOption{parquet.DataPageStatistics(false), parquet.WriteBufferSize(0)}
	for _, c := range columns {
		node := c.leaf()
		if c.Encoding != nil {
			node = parquet.Encoded(node, c.Encoding)
		}
		if !c.Required {
			node = parquet.Optional(node)
		}
		root.Group[c.Name] = node
		root.fields = append(root.fields, namedNode{node, c.Name})
		options = append(options, parquet.SkipPageBounds(c.Name))
	}
	if codec != nil {
		options = append(options, parquet.Compression(codec))
	}
	return &ParquetWriter{parquet.NewWriter(w, append(options, parquet.NewSchema("starload", root))...), columns}
}

// RowGroup encodes one row group at a time. Each goroutine needs its own.
type RowGroup struct {
	group   *parquet.ConcurrentRowGroupWriter
	columns []ParquetColumn
	values  [512]parquet.Value
}

// NewRowGroup returns an encoder, which can be used again after each Commit.
func (w *ParquetWriter) NewRowGroup() *RowGroup {
	return &RowGroup{group: w.BeginRowGroup(), columns: w.columns}
}

// Append adds rows, given as one vector for each column.
func (g *RowGroup) Append(vectors []*table.Vector) error {
	for c, w := range g.group.ColumnWriters() {
		v := vectors[c]
		for start := 0; start < v.Len(); start += len(g.values) {
			values := g.values[:min(len(g.values), v.Len()-start)]
			defined := byte(1)
			if g.columns[c].Required {
				defined = 0
			}
			fillValues(values, v, start, defined)
			if _, err := w.WriteRowValues(values); err != nil {
				return err
			}
		}
	}
	return nil
}

// rawValue is the layout of a parquet.Value. Filling one through the library's
// constructors stalls on its small fields and takes 25 ns; this takes 2. The column
// buffers read only the bits and the definition level.
type rawValue struct {
	data    *byte
	bits    uint64 // or the length of data
	_       int8
	defined byte
	_       [3]uint16
}

// Either line fails to compile if the library's type changes in size.
var (
	_ [unsafe.Sizeof(parquet.Value{}) - unsafe.Sizeof(rawValue{})]struct{}
	_ [unsafe.Sizeof(rawValue{}) - unsafe.Sizeof(parquet.Value{})]struct{}
)

func fillValues(values []parquet.Value, v *table.Vector, start int, defined byte) {
	raw := unsafe.Slice((*rawValue)(unsafe.Pointer(unsafe.SliceData(values))), len(values))
	if v.Type.IsBytes() {
		for i := range raw {
			value := v.At(start + i)
			raw[i].data, raw[i].bits, raw[i].defined = unsafe.SliceData(value), uint64(len(value)), defined
		}
	} else {
		for i, x := range v.Ints[start : start+len(raw)] {
			raw[i].bits, raw[i].defined = uint64(x), defined
		}
	}
	if len(v.Nulls) > 0 {
		for i, null := range v.Nulls[start : start+len(raw)] {
			if null {
				raw[i].defined = 0
			}
		}
	}
}

// Encode finishes the pages, so that Commit has only copying left to do.
func (g *RowGroup) Encode() error { return g.group.Flush() }

// Commit appends the row group to the file. Calls must not overlap.
func (g *RowGroup) Commit() error {
	_, err := g.group.Commit()
	return err
}
