package reader

import (
	"bytes"
	"slices"

	"github.com/starload/starload/table"
)

// converter turns the grids of one part into blocks. Each worker has its own.
type converter struct {
	*binding
	columns []columnState // follows binding.readings
	block   Block

	failures                  []failure // by row; empty while no row has failed
	records, faults, rejected sparse
	bad                       []int32
	goodColumns, salvage      []*table.Vector
	goodLines                 []int64
	lines                     table.Vector
	scratch, spelling         []byte
}

type columnState struct {
	values    *table.Vector
	result    *table.Vector // values, or a vector that came typed
	originals sparse
	nulls     []bool
}

// failure is the first thing wrong with a row.
type failure struct {
	column, value, reason string
	whole                 bool // the record could not be split as the header is
}

func newConverter(b *binding) *converter {
	c := &converter{binding: b, columns: make([]columnState, len(b.readings))}
	for i, r := range b.readings {
		c.columns[i].values = table.NewVector(r.Type)
	}
	c.goodColumns, c.salvage = table.NewVectors(b.part.Schema), table.NewVectors(b.part.Schema)
	c.lines.Type = table.Of(table.Int)
	c.block = Block{Part: b.part, Columns: make([]*table.Vector, len(b.part.Schema)), Raw: make([]*table.Vector, len(b.part.Raw))}
	return c
}

func (c *converter) convert(g *grid, seq int) *Block {
	rows, width, b := len(g.lines), len(c.part.Header), &c.block
	c.failures = c.failures[:0]
	for _, k := range g.kept {
		c.records.add(k.row, k.text)
		if k.fault != "" {
			c.faults.add(k.row, []byte(k.fault))
			c.fail(k.row, rows, failure{reason: k.fault, whole: true})
		}
	}
	for i := range c.readings {
		r, state := &c.readings[i], &c.columns[i]
		switch {
		case r.field < 0 && r.fallback == nil:
			state.result = nil
		case r.field < 0:
			c.convertColumn(r, state, &noCells, rows)
		case len(g.typed) > 0 && g.typed[r.field] != nil:
			state.result = g.typed[r.field]
		default:
			c.convertColumn(r, state, &g.columns[r.field], rows)
		}
		originals := state.originals.finish(rows)
		if r.staged {
			b.Raw[r.field], b.Raw[width+r.field] = state.result, originals
		}
		if i < len(b.Columns) {
			b.Columns[i] = state.result
		}
	}
	c.lines.Ints = g.lines
	extra := b.Raw[2*width:]
	extra[rawLine], extra[rawRecord], extra[rawFault], extra[rawRejected] = &c.lines, c.records.finish(rows), c.faults.finish(rows), nil
	b.Seq, b.Rows, b.RawRows, b.Lines, b.records = seq, rows, rows, g.lines, g.text
	b.Bad, b.Salvage, b.Thinned = b.Bad[:0], nil, g.thinned
	if len(c.failures) > 0 {
		c.setAsideBadRows()
		extra[rawRejected] = c.rejected.finish(rows)
	}
	return b
}

// convertColumn lets the kernels run, and takes the cells they stop at one by one.
func (c *converter) convertColumn(r *reading, state *columnState, cells *cells, rows int) {
	v := state.values
	state.result, state.nulls, v.Nulls = v, state.nulls[:0], nil
	v.Reset()
	if v.Type.IsBytes() {
		v.Offsets = slices.Grow(v.Offsets, rows)
	} else {
		v.Ints = slices.Grow(v.Ints, rows)
	}
	emptyIsNull := r.fallback == nil && !r.required
	doubled := cells.doubled
	for row := 0; row < rows; row++ {
		for len(doubled) > 0 && int(doubled[0]) < row {
			doubled = doubled[1:]
		}
		stop := rows
		if len(doubled) > 0 {
			stop = int(doubled[0])
		}
		if row = r.runKernels(cells, state, row, stop); row == rows {
			break
		}
		cell := cells.at(row, &c.scratch)
		if len(cell.text) > 0 || cell.form == quoted || !emptyIsNull {
			null, err := r.read(v, cell)
			if null || !c.spellsBack(r, v, row, cell) {
				state.originals.addCell(row, cell)
			}
			if err != nil && (len(c.failures) == 0 || c.failures[row].reason == "") {
				c.fail(row, rows, failure{column: r.Name, value: string(cell.text), reason: err.Error()})
			}
			if !null {
				continue
			}
		}
		if len(state.nulls) == 0 {
			state.nulls = table.Resize(state.nulls, rows)
			clear(state.nulls)
		}
		if state.nulls[row] = true; len(v.Offsets) > 0 {
			v.EndValue()
		} else {
			v.AppendInt(0)
		}
	}
	v.Nulls = state.nulls
}

// runKernels returns the first row that no kernel takes.
func (r *reading) runKernels(cells *cells, state *columnState, row, stop int) int {
	if r.fast != nil {
		row = r.fast(cells, state.values, row, stop)
	}
	for _, other := range r.others {
		for end := other(cells, state.values, row, stop); row < end; row++ {
			state.originals.addCell(row, cell{cells.text(row), plain})
		}
	}
	return row
}

// spellsBack reports whether rawBlock.cell can rebuild a cell from its value alone.
func (c *converter) spellsBack(r *reading, v *table.Vector, row int, cell cell) bool {
	if cell.form != r.form && (cell.form != quoted || r.form != plain) {
		return false
	}
	if r.Type.Kind == table.Text {
		exact := cell.form == quoted || len(cell.text) > 0 && !isPadded(cell.text)
		return exact && bytes.Equal(v.At(row), cell.text)
	}
	if r.parser.Layout != nil && r.form == plain || isPadded(cell.text) {
		return false
	}
	c.spelling = appendSpelling(c.spelling[:0], v, row, r.point(r.form))
	return bytes.Equal(c.spelling, cell.text)
}

func (c *converter) fail(row, rows int, f failure) {
	if len(c.failures) == 0 {
		c.failures = table.Resize(c.failures, rows)
		clear(c.failures)
	}
	c.failures[row] = f
}

// setAsideBadRows leaves only the good rows in the block's columns.
func (c *converter) setAsideBadRows() {
	b := &c.block
	b.good, c.bad, c.goodLines = b.good[:0], c.bad[:0], c.goodLines[:0]
	for row, f := range c.failures {
		if f.reason == "" {
			b.good, c.goodLines = append(b.good, int32(row)), append(c.goodLines, b.Lines[row])
			continue
		}
		text := b.rawText(row)
		c.bad = append(c.bad, int32(row))
		b.Bad = append(b.Bad, BadRow{File: c.part.Name(), Line: b.Lines[row], Column: f.column, Value: f.value, Reason: f.reason, Text: text})
		if !f.whole {
			c.rejected.add(row, []byte(text))
		}
	}
	for i, all := range b.Columns {
		salvage := c.salvage[i]
		salvage.Reset()
		for _, row := range c.bad {
			// A default must not pass for a cell that a broken record never showed.
			if all == nil || c.failures[row].whole && (c.readings[i].field != 0 || c.readings[i].fallback != nil) {
				salvage.AppendNull()
			} else {
				salvage.AppendFrom(all, int(row))
			}
		}
		if all != nil {
			c.goodColumns[i].Take(all, b.good)
			b.Columns[i] = c.goodColumns[i]
		}
	}
	b.Rows, b.Lines, b.Salvage = len(b.good), c.goodLines, c.salvage
}
