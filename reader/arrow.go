package reader

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/ipc"
	"github.com/apache/arrow/go/v15/arrow/memory"

	"github.com/starload/starload/internal/parallel"
	"github.com/starload/starload/table"
)

// boundedAllocator stops a damaged length from taking all memory.
type boundedAllocator struct{ memory.Allocator }

func (a boundedAllocator) Allocate(size int) []byte { return a.Reallocate(size, nil) }

func (a boundedAllocator) Reallocate(size int, b []byte) []byte {
	if size > maxBatchBytes {
		panic(fmt.Sprintf("a record batch is larger than the limit of %d GiB", maxBatchBytes>>30))
	}
	return a.Allocator.Reallocate(size, b)
}

// openArrow reads the IPC file format or the stream format.
func openArrow(content *io.SectionReader) (schema *arrow.Schema, next func() (arrow.Record, error), err error) {
	allocator := ipc.WithAllocator(boundedAllocator{memory.NewGoAllocator()})
	var first [8]byte
	var last [10]byte // of a file: the footer's length and the magic
	_, firstErr := content.ReadAt(first[:], 0)
	_, lastErr := content.ReadAt(last[:], content.Size()-int64(len(last)))
	if err := errors.Join(firstErr, lastErr); err != nil {
		return nil, nil, err
	}
	if bytes.HasPrefix(first[:], ipc.Magic) {
		size := int64(binary.LittleEndian.Uint32(last[:]))
		if err := checkArrowSchema(content, content.Size()-int64(len(last))-size, size, footerSchema); err != nil {
			return nil, nil, err
		}
		file, err := ipc.NewFileReader(content, allocator)
		if err != nil {
			return nil, nil, err
		}
		return file.Schema(), file.Read, nil
	}
	// The library takes a stream that is cut between batches for a whole one.
	const continuation = "\xff\xff\xff\xff"
	if string(first[:4]) != continuation || string(last[2:]) != continuation+"\x00\x00\x00\x00" {
		return nil, nil, errors.New("it does not start and end as an Arrow file or stream does")
	}
	if err := checkArrowSchema(content, int64(len(first)), int64(binary.LittleEndian.Uint32(first[4:])), messageHeader); err != nil {
		return nil, nil, err
	}
	stream, err := ipc.NewReader(content, allocator)
	if err != nil {
		return nil, nil, err
	}
	return stream.Schema(), stream.Read, nil
}

func (s *session) readArrow(p *Part, content *io.SectionReader) error {
	var (
		next    func() (arrow.Record, error)
		columns []stored
	)
	if err := guarded(func() (err error) {
		var schema *arrow.Schema
		if schema, next, err = openArrow(content); err != nil {
			return damaged(err)
		}
		for _, f := range schema.Fields() {
			column, ok := arrowColumn(f.Type)
			if name, _ := f.Metadata.GetValue("ARROW:extension:name"); name == "arrow.uuid" {
				column = stored{Type: table.Of(table.UUID), layout: asBytes}
			}
			if !ok {
				return errUnsupported(f.Name, f.Type)
			}
			p.Header, columns = append(p.Header, f.Name), append(columns, column)
		}
		return nil
	}); err != nil {
		return fmt.Errorf("%s: %w", p.Name(), err)
	}
	var (
		turns   parallel.Turns
		current arrow.Record
		used    int
		ended   bool
	)
	perBatch := s.batchRows(2*len(columns), 0, 0)
	return s.readTyped(p, columns, func(number int, vectors []*table.Vector) (int, error) {
		var record arrow.Record
		var from, to int
		take := func() (err error) {
			for !ended && (current == nil || used == int(current.NumRows())) {
				current, err = next()
				if used, ended = 0, err == io.EOF; err != nil && !ended { //nolint:errorlint // a wrapped EOF is a failure
					return damaged(err)
				}
			}
			if !ended {
				record, from, to = current, used, min(used+perBatch, int(current.NumRows()))
				record.Retain()
				used = to
			}
			return nil
		}
		if err := turns.Do(number, func() error { return guarded(take) }); err != nil || record == nil {
			return 0, err
		}
		defer record.Release()
		return to - from, guarded(func() error {
			for i, v := range vectors {
				v.Reset()
				appendArray(v, record.Column(i), from, to)
			}
			return nil
		})
	})
}

func arrowColumn(dataType arrow.DataType) (s stored, ok bool) {
	switch t := dataType.(type) {
	case *arrow.DictionaryType:
		return arrowColumn(t.ValueType)
	case *arrow.BooleanType:
		s.Kind = table.Bool
	case *arrow.Uint64Type:
		s.Type, s.layout = table.DecimalOf(20, 0), asUnsigned
	case *arrow.Float32Type:
		s.Kind, s.layout = table.Float, asSingle
	case *arrow.Float64Type:
		s.Kind = table.Float
	case *arrow.Decimal128Type:
		s.Type, s.layout = table.DecimalOf(int(t.Precision), int(t.Scale)), asBytes
		return s, isDecimal(s.Type)
	case *arrow.Date32Type:
		s.Kind, s.tick = table.Date, 24*time.Hour
	case *arrow.Date64Type:
		s.Kind, s.tick = table.Date, time.Millisecond
	case *arrow.Time32Type:
		s.Kind, s.tick = table.Time, t.Unit.Multiplier()
	case *arrow.Time64Type:
		s.Kind, s.tick = table.Time, t.Unit.Multiplier()
	case *arrow.TimestampType:
		s.Kind, s.tick, s.isUTC = table.Timestamp, t.Unit.Multiplier(), t.TimeZone != ""
	case *arrow.BinaryType, *arrow.LargeBinaryType, *arrow.BinaryViewType:
		s.layout = asBinary
	case *arrow.FixedSizeBinaryType:
		s.layout = asHex
	default:
		if s.layout = asBytes; arrow.IsInteger(t.ID()) { // the rest is read as the library spells it
			s.Kind, s.layout = table.Int, asInt
		}
	}
	return s, true
}

// values is an Arrow array of T.
type values[T any] interface {
	arrow.Array
	Value(int) T
}

func appendEach[T any](v *table.Vector, a values[T], from, to int, add func(T)) {
	hasNulls := a.NullN() > 0
	for i := from; i < to; i++ {
		if hasNulls && a.IsNull(i) {
			v.AppendNull()
		} else {
			add(a.Value(i))
		}
	}
}

// appendIntegers reports whether the array is one of T.
func appendIntegers[T ~int8 | ~int16 | ~int32 | ~int64 | ~uint8 | ~uint16 | ~uint32 | ~uint64](v *table.Vector, a arrow.Array, from, to int) bool {
	typed, ok := a.(values[T])
	if ok {
		appendEach(v, typed, from, to, func(x T) { v.AppendInt(int64(x)) })
	}
	return ok
}

var integerArrays = []func(*table.Vector, arrow.Array, int, int) bool{
	appendIntegers[int64], appendIntegers[int32], appendIntegers[int16], appendIntegers[int8],
	appendIntegers[uint64], appendIntegers[uint32], appendIntegers[uint16], appendIntegers[uint8],
	appendIntegers[arrow.Timestamp], appendIntegers[arrow.Date32], appendIntegers[arrow.Date64],
	appendIntegers[arrow.Time32], appendIntegers[arrow.Time64],
}

// appendArray adds rows to a vector from stored.vector.
func appendArray(v *table.Vector, column arrow.Array, from, to int) {
	switch a := column.(type) {
	case *array.Dictionary:
		for i := from; i < to; i++ {
			if a.IsNull(i) {
				v.AppendNull()
			} else {
				appendArray(v, a.Dictionary(), a.GetValueIndex(i), a.GetValueIndex(i)+1)
			}
		}
	case values[string]:
		appendEach(v, a, from, to, func(s string) { v.Bytes = append(v.Bytes, s...); v.EndValue() })
	case values[[]byte]:
		appendEach(v, a, from, to, v.AppendBytes)
	case *array.Boolean:
		appendEach(v, a, from, to, v.AppendBool)
	case *array.Float64:
		appendEach(v, a, from, to, v.AppendFloat)
	case *array.Float32:
		appendEach(v, a, from, to, func(f float32) { v.AppendFloat(float64(f)) })
	case *array.Decimal128:
		appendEach(v, a, from, to, v.AppendDecimal)
	default:
		for _, try := range integerArrays {
			if !v.Type.IsBytes() && try(v, a, from, to) {
				return
			}
		}
		for i := from; i < to; i++ {
			if a.DataType().ID() == arrow.NULL || a.IsNull(i) {
				v.AppendNull()
			} else {
				v.AppendBytes([]byte(a.ValueStr(i)))
			}
		}
	}
}
