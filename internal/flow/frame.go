package flow

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/starload/starload/diff"
	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/expr"
	"github.com/starload/starload/internal/job"
	"github.com/starload/starload/reader"
	"github.com/starload/starload/stage"
	"github.com/starload/starload/table"
)

// frame is one worker's rows of one block, as they go through the steps.
type frame struct {
	*Run
	worker             int
	rehearsal, reports bool
	block              *reader.Block
	err                error

	index    []int32 // each row's number in the block
	lines    []int64
	columns  []*table.Vector // nil until made
	absent   []bool
	deleted  []bool
	dropping []bool // rows to drop after this step; empty for none

	spare      [2][]table.Vector
	kept       []int32
	outputs    []table.Vector
	rows       dimension.Rows
	spared     dimension.Rows // the keys of rejected rows
	evaluators []*expr.Evaluator
	codes      [2][]table.Cell // of deletes, and of rows to ignore
	cell       table.Row
	probe      probe
}

func newFrame(r *Run, worker int) *frame {
	width := len(r.Flow.Schema)
	f := &frame{Run: r, worker: worker, columns: make([]*table.Vector, width), absent: make([]bool, width), outputs: make([]table.Vector, len(r.Table.Schema))}
	f.spare = [2][]table.Vector{make([]table.Vector, width), make([]table.Vector, width)}
	f.probe.results = table.NewVectors(r.Flow.Schema)
	for _, step := range r.Flow.Steps {
		var e *expr.Evaluator
		if step.Program != nil {
			e = step.Program.NewEvaluator()
		}
		f.evaluators = append(f.evaluators, e)
	}
	if op := r.Flow.Source.Operation; op != nil {
		for i, codes := range [][]string{op.Delete, op.Ignore} {
			for _, code := range codes {
				v, _ := job.Constant(code, r.Flow.Schema[f.sourceColumn(op.Column)].Type) // checked with the job file
				f.codes[i] = append(f.codes[i], table.Cell(table.Row(nil).AppendValue(v, 0)))
			}
		}
	}
	f.spared = dimension.Rows{Rejected: true, Columns: table.NewVectors(r.Table.Schema[:f.keys()])}
	return f
}

func (f *frame) sourceColumn(name string) int {
	return slices.IndexFunc(f.Flow.Source.Columns, func(c reader.Column) bool { return c.Name == name })
}

// keys returns how many of the outputs are a key that must not be NULL.
func (f *frame) keys() int {
	if f.Table.Shape == nil || f.Table.Grouping != nil {
		return 0
	}
	return f.Table.Shape.Rules.Count(diff.Key)
}

func (f *frame) start(b *reader.Block, only map[int][]int32) {
	f.block, f.index, f.lines, f.deleted = b, table.Resize(f.index, b.Rows), append(f.lines[:0], b.Lines...), f.deleted[:0]
	for i := range f.index {
		f.index[i] = int32(i)
	}
	clear(f.columns)
	copy(f.columns, b.Columns)
	for i := range f.Flow.Source.Columns {
		if f.absent[i] = f.columns[i] == nil; f.absent[i] {
			f.columns[i] = table.NullVector(f.Flow.Schema[i].Type, b.Rows)
		}
	}
	f.spared.Index = f.spared.Index[:0]
	for _, v := range f.spared.Columns {
		v.Reset()
	}
	if only != nil {
		f.keep(only[b.Seq])
	} else if f.reports {
		f.Read.Add(int64(b.Rows + len(b.Bad)))
	}
}

// takeBadRows spares the members of the rows that the reader could not read.
func (f *frame) takeBadRows() {
	if f.reports {
		f.Rejected.Add(int64(len(f.block.Bad)))
	}
	for i := range f.block.Bad {
		f.spareKey(f.block.Salvage, i)
	}
}

func (f *frame) spareKey(columns []*table.Vector, row int) {
	if f.Table.Fact {
		return
	}
	f.spared.Index = append(f.spared.Index, 0)
	for k, v := range f.spared.Columns {
		if from := f.Flow.Outputs[k]; from < len(columns) && columns[from] != nil {
			v.AppendFrom(columns[from], row)
		} else {
			v.AppendNull()
		}
	}
}

// drop marks a row to be dropped by the next sweep, and reports whether it was not yet.
func (f *frame) drop(row int) bool {
	if len(f.dropping) == 0 {
		f.dropping = table.Resize(f.dropping, len(f.index))
		clear(f.dropping)
	}
	fresh := !f.dropping[row]
	f.dropping[row] = true
	return fresh
}

func (f *frame) filter(row int) {
	if f.drop(row) && f.reports {
		f.Filtered.Add(1)
	}
}

func (f *frame) describe(row int, column, value, reason string) reader.BadRow {
	return reader.BadRow{File: f.block.Part.Name(), Line: f.lines[row], Column: column, Value: value, Reason: reason, Text: f.block.Text(int(f.index[row]))}
}

func (f *frame) reject(row int, column, value, reason string, chosen bool) {
	if !f.drop(row) {
		return
	}
	if f.spareKey(f.columns, row); f.reports && f.err == nil {
		f.Rejected.Add(1)
		f.err = f.Reject(f.worker, Reject{f.describe(row, column, value, reason), stage.Position(f.block.Seq, int(f.index[row])), chosen})
	}
}

// sweep removes the dropped rows.
func (f *frame) sweep() {
	if len(f.dropping) == 0 {
		return
	}
	f.kept = f.kept[:0]
	for i, dropped := range f.dropping {
		if !dropped {
			f.kept = append(f.kept, int32(i))
		}
	}
	f.dropping = f.dropping[:0]
	f.keep(f.kept)
}

func (f *frame) keep(rows []int32) {
	f.spare[0], f.spare[1] = f.spare[1], f.spare[0]
	for c, v := range f.columns {
		if v != nil {
			f.spare[0][c].Take(v, rows)
			f.columns[c] = &f.spare[0][c]
		}
	}
	f.index, f.lines = compact(f.index, rows), compact(f.lines, rows)
	if len(f.deleted) > 0 {
		f.deleted = compact(f.deleted, rows)
	}
}

func compact[T any](list []T, rows []int32) []T {
	for i, row := range rows {
		list[i] = list[row]
	}
	return list[:len(rows)]
}

func (f *frame) isDelete(row int) bool { return len(f.deleted) > 0 && f.deleted[row] }

func (f *frame) readOperation() {
	op := f.Flow.Source.Operation
	if op == nil {
		return
	}
	v := f.columns[f.sourceColumn(op.Column)]
	is := func(code table.Cell) bool {
		return bytes.Equal(code, f.cell) || v.Type.Kind == table.Text && bytes.EqualFold(code.Bytes(), table.Cell(f.cell).Bytes())
	}
	for i := range f.index {
		f.cell = f.cell[:0].AppendValue(v, i)
		if f.deleted = append(f.deleted, slices.ContainsFunc(f.codes[0], is)); slices.ContainsFunc(f.codes[1], is) {
			f.filter(i)
		}
	}
	f.sweep()
}

func (f *frame) step(i int) {
	step := &f.Flow.Steps[i]
	for _, made := range step.Makes {
		f.absent[made] = slices.ContainsFunc(step.Reads, func(c int) bool { return f.absent[c] })
	}
	if step.Lookup != nil {
		f.lookup(i, false)
	} else {
		f.evaluate(step, f.evaluators[i])
	}
	f.sweep()
}

// evaluate runs an expression. A delete often has only its key, so it passes a step that
// it has no values for.
func (f *frame) evaluate(step *job.Step, e *expr.Evaluator) {
	result, failures := e.Eval(&expr.Input{Rows: len(f.index), Columns: f.columns, Lines: f.lines, File: f.block.Part.Name(), Batch: int64(f.Batch), Time: f.Time})
	name := step.Name
	if name == "" {
		name = "where"
	}
	for _, failure := range failures {
		if !f.isDelete(failure.Row) {
			f.reject(failure.Row, name, "", fmt.Sprintf("in %s, %s", f.Table.Name, failure.Reason), false)
		}
	}
	if len(step.Makes) > 0 {
		f.columns[step.Makes[0]] = result
		return
	}
	for i, holds := range result.Ints {
		switch {
		case !result.IsNull(i) && holds == 0:
			f.filter(i)
		case result.IsNull(i) && !f.isDelete(i):
			f.reject(i, name, "", "the condition of "+f.Table.Name+" is NULL, neither true nor false. Say what NULL means with ISNULL or REPLACENULL", false)
		}
	}
}
