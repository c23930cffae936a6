package filediff

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/starload/starload/reader"
	"github.com/starload/starload/stage"
	"github.com/starload/starload/table"
)

// side is a file as it is read.
type side struct {
	File
	schema table.Schema
	size   int64
	sum    string // of its bytes when it was first read

	mutex  sync.Mutex
	chosen map[int]stage.Bits // by block, the rows to compare exactly
	wanted atomic.Bool        // there are some
}

// worker is one goroutine's scratch space.
type worker struct {
	vectors        []*table.Vector
	spelled        []table.Vector
	packer         table.Packer
	row            table.Row
	key, rank, run []byte
}

// errMoreColumns says that a side has gained columns, and must be read again.
var errMoreColumns = errors.New("the file has more columns than its start shows")

func (s *side) describe(ctx context.Context, file File) error {
	s.File = file
	info, err := os.Stat(s.Path)
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file, and diff reads each file twice: save it to a file first", s.Path)
	}
	if err := s.Spec.Check(); err != nil {
		return err
	}
	part, err := reader.Describe(ctx, s.Path, &s.Spec)
	if err == nil {
		s.schema, s.size = part.Schema, info.Size()
	}
	return err
}

// declare names the columns of all the parts, where one header does not hold for the whole
// file: an archive's members may differ, and a JSON or XML name may first come late.
func (s *side) declare(parts []*reader.Part) bool {
	if len(s.Spec.Columns) > 0 || !slices.ContainsFunc(parts, func(p *reader.Part) bool { return len(p.Late) > 0 || !slices.Equal(p.Schema, s.schema) }) {
		return false
	}
	for _, part := range parts {
		fields := slices.Clone(part.Schema)
		for _, name := range part.Late {
			fields = append(fields, table.Field{Name: name})
		}
		for _, c := range matchColumns(fields, s.schema) {
			if c.at[after] < 0 {
				s.schema = append(slices.Clip(s.schema), c.Field)
			}
		}
	}
	for _, f := range s.schema {
		s.Spec.Columns = append(s.Spec.Columns, reader.Column{Name: f.Name, Type: f.Type, Optional: true})
	}
	return true
}

// read visits the blocks of a side, and stops at the first bad row. wanted is as in reader.Options.
func (c *comparison) read(ctx context.Context, s *side, wanted func(int, []int32) []int32, visit reader.Visit) error {
	var progress func(int)
	if c.Progress != nil {
		var done atomic.Int64
		progress = func(bytes int) { c.Progress(s.Path, done.Add(int64(bytes)), s.size) }
	}
	options := c.Limits.ReaderOptions(progress)
	options.Wanted = wanted
	result, err := reader.Read(ctx, []string{s.Path}, &s.Spec, options, func(worker int, b *reader.Block) error {
		if len(b.Bad) > 0 {
			return b.Bad[0]
		}
		if b.Rows == 0 || !slices.Equal(b.Part.Schema, s.schema) {
			return nil
		}
		return visit(worker, b)
	})
	switch {
	case err != nil:
		return err
	case s.sum != "" && s.sum != result.Inputs[0].Sum:
		return s.changed()
	case s.declare(result.Parts):
		return errMoreColumns
	}
	s.sum = result.Inputs[0].Sum
	return nil
}

func (s *side) changed() error {
	return fmt.Errorf("%s changed while it was being read: try again once it is complete", s.Path)
}

// texts returns a block's values of the given columns, as text.
func (w *worker) texts(columns []column, side int, b *reader.Block) []*table.Vector {
	w.vectors, w.spelled = w.vectors[:0], table.Resize(w.spelled, len(columns))
	for i, c := range columns {
		var v *table.Vector
		if c.at[side] >= 0 {
			if v = b.Columns[c.at[side]]; v == nil {
				v = table.NullVector(table.Type{}, b.Rows)
			} else if v.Type.Kind != table.Text || c.Type.Kind != table.Text {
				spell(&w.spelled[i], v, c.Type)
				v = &w.spelled[i]
			}
		}
		w.vectors = append(w.vectors, v)
	}
	return w.vectors
}

// spell fills dst with the values as the given type spells them. One that is not of
// that type keeps its own spelling.
func spell(dst, src *table.Vector, as table.Type) {
	dst.Reset()
	parsed := table.NewVector(as)
	for i := range src.Len() {
		if src.IsNull(i) {
			dst.AppendNull()
			continue
		}
		start := len(dst.Bytes)
		if dst.Bytes = src.AppendText(dst.Bytes, i); src.Type != as && as.Kind != table.Text {
			if parsed.Reset(); reader.ParseValue(string(dst.Bytes[start:]), parsed) == nil && !parsed.IsNull(0) {
				dst.Bytes = parsed.AppendText(dst.Bytes[:start], 0)
			}
		}
		dst.EndValue()
	}
}
