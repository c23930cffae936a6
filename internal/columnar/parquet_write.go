// Package columnar carries vectors to and from the Parquet and Arrow libraries.
package columnar

import (
	"io"
	"reflect"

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
			defined := 1
			if g.columns[c].Required {
				defined = 0
			}
			fillValues(values, v, start, defined, c)
			if _, err := w.WriteRowValues(values); err != nil {
				return err
			}
		}
	}
	return nil
}

// fillValues relies on the column buffers reading only a value's bits, not its kind.
func fillValues(values []parquet.Value, v *table.Vector, start, defined, column int) {
	if v.Type.IsBytes() {
		for i := range values {
			values[i] = parquet.ByteArrayValue(v.At(start+i)).Level(0, defined, column)
		}
	} else {
		for i, x := range v.Ints[start : start+len(values)] {
			values[i] = parquet.Int64Value(x).Level(0, defined, column)
		}
	}
	if len(v.Nulls) > 0 {
		for i, null := range v.Nulls[start : start+len(values)] {
			if null {
				values[i] = parquet.NullValue().Level(0, 0, column)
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
