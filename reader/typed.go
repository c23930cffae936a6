package reader

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow/go/v15/arrow/decimal128"

	"github.com/starload/starload/internal/parallel"
	"github.com/starload/starload/reader/internal/scan"
	"github.com/starload/starload/reader/value"
	"github.com/starload/starload/table"
)

// stored is a column of a Parquet or Arrow file: its type, and how the file holds it.
type stored struct {
	table.Type
	layout storedLayout
	tick   time.Duration // the unit of a time or timestamp
	isUTC  bool
}

type storedLayout uint8

const (
	asInt      storedLayout = iota // also the bits of a float64
	asSingle                       // a float32, widened
	asUnsigned                     // a uint64
	asUint32                       // a uint32 that was widened as if it had a sign
	asBytes                        // text, a uuid, or a big-endian decimal
	asBinary                       // bytes that may not be text
	asHex                          // bytes that are not
	asInt96                        // nanoseconds and a Julian day
)

// vector returns an empty vector for values as the file holds them.
func (s stored) vector() *table.Vector {
	if s.layout >= asBytes {
		return table.NewVector(table.Of(table.Text))
	}
	return table.NewVector(table.Of(table.Int))
}

// decode turns the file's values into values of the column's type. What that type
// cannot hold, such as NaN, becomes NULL with an original.
func (s stored) decode(in, out *table.Vector, originals *sparse) error {
	isText := s.Kind == table.Text && s.layout != asHex && allText(in)
	if isText || s.layout == asInt && (s.Kind == table.Int || s.Kind == table.Bool || s.Kind == table.Decimal && !s.IsBytes()) {
		*in, *out = *out, *in
		in.Type, out.Type = out.Type, in.Type
		return nil
	}
	if s.Kind == table.Text && s.layout == asBytes {
		return errors.New("its text is not valid UTF-8, the only `encoding` that the format allows")
	}
	out.Reset()
	for row := range in.Len() {
		if in.IsNull(row) {
			out.AppendNull()
		} else if odd := s.appendValue(out, in, row); odd != "" {
			out.AppendNull()
			originals.addCell(row, cell{[]byte(odd), native})
		}
	}
	return nil
}

func allText(v *table.Vector) bool {
	return scan.ValidUTF8(v.Bytes) && !slices.ContainsFunc(v.Offsets, func(at int32) bool {
		return int(at) < len(v.Bytes) && !utf8.RuneStart(v.Bytes[at])
	})
}

// appendValue adds one value to out, or returns its text if the type cannot hold it.
func (s stored) appendValue(out, in *table.Vector, row int) (odd string) {
	if s.layout >= asBytes {
		return s.appendBytes(out, in.At(row))
	}
	switch x := in.Ints[row]; {
	case s.layout == asUint32:
		out.AppendInt(int64(uint32(x)))
	case s.layout == asUnsigned:
		out.AppendDecimal(decimal128.FromU64(uint64(x)))
	case s.Kind == table.Decimal:
		out.AppendDecimal(decimal128.FromI64(x))
	case s.Kind == table.Float:
		f := in.Float(row)
		if math.IsNaN(f) || math.IsInf(f, 0) {
			return fmt.Sprint(f)
		}
		if s.layout == asSingle { // 0.1 was meant, not 0.10000000149
			var buffer [32]byte
			f, _ = strconv.ParseFloat(string(strconv.AppendFloat(buffer[:0], f, 'e', -1, 32)), 64)
		}
		out.AppendFloat(f)
	default:
		perDay := int64(24 * time.Hour / s.tick)
		days, ticks := x/perDay, x%perDay
		if ticks < 0 {
			days, ticks = days-1, ticks+perDay
		}
		return s.appendMoment(out, days, ticks*int64(s.tick))
	}
	return ""
}

func (s stored) appendMoment(out *table.Vector, days, nanos int64) (odd string) {
	switch {
	case days < value.FirstDay || days > value.LastDay || s.Kind == table.Time && days != 0:
		return fmt.Sprintf("%d days after 1970", days)
	case nanos%1000 != 0 && s.Kind == table.Time:
		return time.Unix(0, nanos).UTC().Format("15:04:05.000000000")
	case nanos%1000 != 0 || s.Kind == table.Date && nanos != 0:
		return time.Unix(days*86400, nanos).UTC().Format("2006-01-02 15:04:05.000000000")
	case s.Kind == table.Date:
		out.AppendInt(days)
	default:
		out.AppendInt(days*table.MicrosPerDay + nanos/1000)
	}
	return ""
}

func (s stored) appendBytes(out *table.Vector, b []byte) (odd string) {
	const julian1970 = 2440588
	switch {
	case s.layout == asInt96:
		return s.appendMoment(out, int64(binary.LittleEndian.Uint32(b[8:]))-julian1970, int64(binary.LittleEndian.Uint64(b)))
	case s.Kind == table.Decimal:
		var wide [16]byte
		if len(b) > 0 && b[0] >= 0x80 {
			binary.BigEndian.PutUint64(wide[:], math.MaxUint64)
			binary.BigEndian.PutUint64(wide[8:], math.MaxUint64)
		}
		b = b[max(len(b)-len(wide), 0):]
		copy(wide[len(wide)-len(b):], b)
		out.AppendDecimal(decimal128.New(int64(binary.BigEndian.Uint64(wide[:])), binary.BigEndian.Uint64(wide[8:])))
	case s.layout == asHex, s.layout == asBinary && !utf8.Valid(b):
		out.AppendBytes(hex.AppendEncode([]byte(`\x`), b))
	default:
		out.AppendBytes(b)
	}
	return ""
}

// passes reports whether reading v's values through their text would change nothing.
func (r *reading) passes(v *table.Vector) bool {
	if r.Type != v.Type || len(r.nulls) > 0 || r.parser.Zone != nil && r.form != instant ||
		len(v.Nulls) > 0 && (r.required || r.fallback != nil) {
		return false
	}
	if r.Type.Kind != table.Text {
		return true
	}
	for row := 0; row < v.Len() && !r.keepsEmpty; row++ {
		if v.Offsets[row] == v.Offsets[row+1] && !v.IsNull(row) {
			return false
		}
	}
	return !r.trimsQuoted
}

// batchReader fills vectors with the batch of the given number, and returns its
// rows: 0 after the last. Workers call it at once, with every number from 0 up.
type batchReader func(number int, vectors []*table.Vector) (rows int, err error)

// typedWorker turns batches into grids.
type typedWorker struct {
	*binding
	columns   []stored
	in, out   []*table.Vector
	originals sparse
	writers   []cellWriter
	arena     []byte
	grid      grid
}

func (w *typedWorker) prepare(rows int) error {
	g := &w.grid
	for field, column := range w.columns {
		if err := column.decode(w.in[field], w.out[field], &w.originals); err != nil {
			return fmt.Errorf("column %s: %w", w.part.Header[field], err)
		}
		g.typed[field] = w.out[field]
		if originals := w.originals.finish(rows); originals != nil {
			w.spell(field, originals)
		}
	}
	for i := range w.readings {
		if r := &w.readings[i]; r.field >= 0 && g.typed[r.field] != nil && !r.passes(g.typed[r.field]) {
			w.spell(r.field, nil)
		}
	}
	return nil
}

// spell replaces a typed column with cells.
func (w *typedWorker) spell(field int, originals *table.Vector) {
	v, usual, writer := w.grid.typed[field], w.part.Forms[field], &w.writers[field]
	writer.reset()
	for row := range v.Len() {
		w.arena = w.arena[:0]
		writer.add(cellOf(v, originals, row, usual, '.', &w.arena), usual)
	}
	w.grid.typed[field], w.grid.columns[field] = nil, writer.column(0, 1, usual)
}

// guarded runs a library's decoder, which may panic on a damaged file.
func guarded(step func() error) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = damaged(fmt.Errorf("%v", r))
		}
	}()
	return step()
}

// readTyped reads a part whose Header is set. Its lines are row numbers.
func (s *session) readTyped(p *Part, columns []stored, read batchReader) error {
	forms := make([]byte, len(columns))
	p.Types = make([]table.Type, len(columns))
	for i, c := range columns {
		switch p.Types[i], forms[i] = c.Type, native; {
		case c.Kind == table.Text:
			forms[i] = plain
		case c.isUTC:
			forms[i] = instant
		}
	}
	p.Forms = string(forms)
	b, err := s.begin(p)
	if err != nil {
		return err
	}
	var (
		next  atomic.Int64
		turns parallel.Turns
		line  = int64(1)
	)
	return s.runWorkers(s.Threads, func(worker int) {
		width, converter := len(columns), newConverter(b)
		w := typedWorker{binding: b, columns: columns, writers: make([]cellWriter, width)}
		w.grid.typed, w.grid.columns = make([]*table.Vector, width), make([]cells, width)
		for _, c := range columns {
			w.in, w.out = append(w.in, c.vector()), append(w.out, table.NewVector(c.Type))
		}
		for {
			var seq int
			var first int64
			number := int(next.Add(1) - 1)
			rows, err := read(number, w.in)
			if err == nil && rows > 0 {
				err = guarded(func() error { return w.prepare(rows) })
			}
			if turns.Do(number, func() error {
				if err != nil {
					err = fmt.Errorf("%s, from row %d: %w", p.Name(), line, err)
				} else if err = s.stopped(); err == nil {
					seq, first, line = s.reserve(min(rows, 1)), line, line+int64(rows)
					return nil
				}
				s.fail(s.seq, err)
				return err
			}) != nil || rows == 0 {
				return
			}
			w.grid.lines = table.Resize(w.grid.lines, rows)
			for row := range rows {
				w.grid.lines[row] = first + int64(row)
			}
			s.deliver(worker, converter.convert(&w.grid, seq))
		}
	})
}

// batchRows returns how many rows of the given size make a block.
func (s *session) batchRows(width int, bytes, rows int64) int {
	rowSize := max(bytes/max(rows, 1), 8*int64(width), 1)
	return int(min(max(int64(s.ChunkSize)/rowSize, 1), int64(blockRows(width))))
}

func errUnsupported(name string, kind any) error {
	return fmt.Errorf("column %s is of type %v, which no column type can hold: export it as text, or leave it out of the file", name, kind)
}
