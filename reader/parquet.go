package reader

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/starload/starload/internal/columnar"
	"github.com/starload/starload/internal/parallel"
	"github.com/starload/starload/table"
)

func (s *session) readParquet(p *Part, content *io.SectionReader) error {
	var (
		file    *parquet.File
		columns []stored
		streams []*columnStream
	)
	if err := guarded(func() (err error) {
		if file, err = parquet.OpenFile(content, content.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true)); err != nil {
			return damaged(err)
		}
		for i, c := range file.Root().Columns() {
			column, ok := parquetColumn(c)
			if !ok {
				return errUnsupported(c.Name(), c.Type())
			}
			p.Header, columns = append(p.Header, c.Name()), append(columns, column)
			streams = append(streams, &columnStream{groups: file.RowGroups(), column: i, page: column.vector()})
		}
		return nil
	}); err != nil {
		return fmt.Errorf("%s: %w", p.Name(), err)
	}
	var size int64
	for _, group := range file.Metadata().RowGroups {
		size += group.TotalByteSize
	}
	total := file.NumRows()
	perBatch := int64(s.batchRows(len(columns), size, total))
	// Each column is read in order. A page can span many batches, whose workers then
	// all wait for it, so one batch's columns are read side by side.
	return s.readTyped(p, columns, func(number int, vectors []*table.Vector) (int, error) {
		rows := int(max(min(perBatch, total-int64(number)*perBatch), 0))
		// A cancel must not skip a column's turn, for which later batches wait.
		err := parallel.Each(context.WithoutCancel(s.ctx), s.Threads, len(streams), func(_, i int) error {
			return streams[i].turns.Do(number, func() error {
				return guarded(func() error { return streams[i].read(vectors[i], rows) })
			})
		})
		if err != nil {
			for _, stream := range streams {
				stream.turns.Fail(number)
			}
		}
		return rows, err
	})
}

func parquetColumn(c *parquet.Column) (s stored, ok bool) {
	if !c.Leaf() || c.Repeated() {
		return s, false
	}
	switch c.Type().Kind() {
	case parquet.Boolean:
		s.Kind = table.Bool
	case parquet.Int32, parquet.Int64:
		s.Kind = table.Int
	case parquet.Int96:
		s.Kind, s.layout, s.isUTC = table.Timestamp, asInt96, true
	case parquet.Float:
		s.Kind, s.layout = table.Float, asSingle
	case parquet.Double:
		s.Kind = table.Float
	case parquet.FixedLenByteArray:
		s.layout = asHex
	default:
		s.layout = asBinary
	}
	logical := c.Type().LogicalType()
	if logical == nil {
		return s, true
	}
	switch t := logical.Value.(type) {
	case *format.StringType, *format.EnumType, *format.JsonType:
		s.layout = asBytes
	case *format.UUIDType:
		s.Kind, s.layout = table.UUID, asBytes
	case *format.IntType:
		if !t.IsSigned && t.BitWidth == 64 {
			s.Type, s.layout = table.DecimalOf(20, 0), asUnsigned
		} else if !t.IsSigned {
			s.layout = asUint32
		}
	case *format.DecimalType:
		if s.Type = table.DecimalOf(int(t.Precision), int(t.Scale)); s.layout > asBytes {
			s.layout = asBytes
		}
		return s, isDecimal(s.Type)
	case *format.DateType:
		s.Kind, s.tick = table.Date, 24*time.Hour
	case *format.TimeType:
		s.Kind, s.tick = table.Time, parquetTick(t.Unit)
	case *format.TimestampType:
		s.Kind, s.tick, s.isUTC = table.Timestamp, parquetTick(t.Unit), t.IsAdjustedToUTC
	case *format.NullType:
		s = stored{Type: table.Of(table.Int)}
	case *format.Float16Type:
		return s, false
	}
	return s, true
}

func isDecimal(t table.Type) bool {
	return t.Precision >= 1 && t.Precision <= table.MaxPrecision && t.Scale >= 0 && t.Scale <= t.Precision
}

func parquetTick(unit format.TimeUnit) time.Duration {
	switch unit.Value.(type) {
	case *format.MilliSeconds:
		return time.Millisecond
	case *format.MicroSeconds:
		return time.Microsecond
	}
	return time.Nanosecond
}

// columnStream reads one column through all row groups, a page at a time.
type columnStream struct {
	turns  parallel.Turns
	groups []parquet.RowGroup
	column int
	pages  parquet.Pages
	page   *table.Vector
	used   int
}

func (c *columnStream) read(v *table.Vector, rows int) error {
	for v.Reset(); v.Len() < rows; {
		if c.used == c.page.Len() {
			if err := c.nextPage(); err != nil {
				return damaged(err)
			}
		}
		n := min(rows-v.Len(), c.page.Len()-c.used)
		appendRange(v, c.page, c.used, c.used+n)
		c.used += n
	}
	return nil
}

func (c *columnStream) nextPage() error {
	c.page.Reset()
	if c.used = 0; c.pages == nil {
		if len(c.groups) == 0 {
			return io.ErrUnexpectedEOF
		}
		c.pages, c.groups = c.groups[0].ColumnChunks()[c.column].Pages(), c.groups[1:]
	}
	page, err := c.pages.ReadPage()
	if errors.Is(err, io.EOF) {
		err, c.pages = c.pages.Close(), nil
		return err
	}
	if err != nil {
		return err
	}
	defer parquet.Release(page)
	if kind := page.Type().Kind(); kind == parquet.Float || kind == parquet.Int96 || page.NumNulls() == page.NumValues() {
		return appendOneByOne(c.page, page)
	}
	columnar.AppendPage(c.page, page)
	return nil
}

// appendOneByOne reads the pages that columnar.AppendPage does not.
func appendOneByOne(v *table.Vector, page parquet.Page) error {
	var buffer [256]parquet.Value
	for values := page.Values(); ; {
		n, err := values.ReadValues(buffer[:])
		for _, x := range buffer[:n] {
			switch {
			case x.IsNull():
				v.AppendNull()
			case x.Kind() == parquet.Float:
				v.AppendFloat(float64(x.Float()))
			default:
				for _, word := range x.Int96() {
					v.Bytes = binary.LittleEndian.AppendUint32(v.Bytes, word)
				}
				v.EndValue()
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// appendRange adds rows of src to v.
func appendRange(v, src *table.Vector, from, to int) {
	before := v.Len()
	if v.Type.IsBytes() {
		shift := int32(len(v.Bytes)) - src.Offsets[from]
		v.Bytes = append(v.Bytes, src.Bytes[src.Offsets[from]:src.Offsets[to]]...)
		for _, end := range src.Offsets[from+1 : to+1] {
			v.Offsets = append(v.Offsets, end+shift)
		}
	} else {
		v.Ints = append(v.Ints, src.Ints[from:to]...)
	}
	if len(src.Nulls) > 0 || len(v.Nulls) > 0 {
		v.Nulls = append(v.Nulls, make([]bool, v.Len()-len(v.Nulls))...)
	}
	if len(src.Nulls) > 0 {
		copy(v.Nulls[before:], src.Nulls[from:to])
	}
}
