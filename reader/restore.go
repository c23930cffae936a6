package reader

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/starload/starload/table"
)

// Restorer turns stored Block.Raw vectors back into blocks, as Read would give them
// from the original file under a Spec that may have changed since. Options that say
// how a file is split (delimiter, encoding, sheet and the like) keep their old values.
// Each goroutine needs its own Restorer.
type Restorer struct {
	staged    *Part
	unchanged bool
	splitter  splitter // nil if the format's records cannot be split again
	splitAll  bool     // the staged cells are in the wrong places

	converter *converter
	builder   gridBuilder
	record    record
	direct    Block
}

// NewRestorer fails as Read would if the part lacks a declared column.
func NewRestorer(staged *Part, spec *Spec) (*Restorer, error) {
	if err := spec.Check(); err != nil {
		return nil, err
	}
	if width := len(staged.Header); staged.Spec == nil || len(staged.Forms) != width || len(staged.Raw) != 2*width+rawRejected+1 {
		return nil, fmt.Errorf("%s: the description of its raw staging is damaged", staged.Name())
	}
	merged := *staged.Spec
	merged.Columns, merged.Nulls, merged.Trim, merged.QuotedEmpty = spec.Columns, spec.Nulls, spec.Trim, spec.QuotedEmpty
	merged.Decimal, merged.Thousands, merged.Timezone = spec.Decimal, spec.Thousands, spec.Timezone
	r := &Restorer{staged: staged, unchanged: sameSpec(&merged, staged.Spec)}

	if staged.Format == Fixed && !spec.hasPositions() {
		return nil, fmt.Errorf("%s was staged as a fixed-width file: each column needs its `at`", staged.Name())
	}
	part := *staged
	part.Spec = &merged
	if !r.unchanged {
		part.Header, part.Late = slices.Concat(staged.Header, staged.Late), nil
		if part.byPosition() && len(spec.Columns) > 0 {
			part.Header = make([]string, len(spec.Columns))
			r.splitAll = part.Format == Delimited && len(part.Header) != len(staged.Header)
		}
	}
	b, err := bind(&part)
	if err != nil {
		return nil, err
	}
	r.splitter, r.converter = b.textSplitter(), newConverter(b)
	r.direct = Block{Part: &part, Columns: make([]*table.Vector, len(part.Schema))}
	return r, nil
}

func sameSpec(a, b *Spec) bool {
	first, firstErr := json.Marshal(a)
	second, secondErr := json.Marshal(b)
	return firstErr == nil && secondErr == nil && bytes.Equal(first, second)
}

// Part describes the restored blocks.
func (r *Restorer) Part() *Part { return r.converter.part }

// Restore rebuilds one block from its raw vectors, of which any that is all NULL may
// be nil. The block may share their memory, and is valid until the next call.
func (r *Restorer) Restore(seq int, raw []*table.Vector, rows int) (*Block, error) {
	stored := rawBlock{r.staged, raw}
	if len(raw) != len(r.staged.Raw) || rows > 0 && stored.extra(rawLine) == nil ||
		slices.ContainsFunc(raw, func(v *table.Vector) bool { return v != nil && v.Len() != rows }) {
		return nil, fmt.Errorf("%s: block %d of its raw staging does not have the expected columns and rows", r.staged.Name(), seq)
	}
	if r.unchanged && rows > 0 && stored.extra(rawFault) == nil && stored.extra(rawRejected) == nil {
		return r.passThrough(seq, stored, rows), nil
	}
	r.builder.reset(r.Part().Forms)
	for row := range rows {
		r.record.reset()
		text, kept := textAt(stored.extra(rawRecord), row)
		if r.splitAll {
			text, kept = stored.text(row), true
		}
		if kept && r.splitter != nil {
			r.splitter.split(text, &r.record)
		} else {
			stored.cells(row, &r.record)
			fault, _ := textAt(stored.extra(rawFault), row)
			r.record.fault = string(fault)
		}
		r.builder.add(&r.record, text, stored.extra(rawLine).Ints[row])
	}
	g := r.builder.finish(false)
	g.text = stored.text
	return r.converter.convert(g, seq), nil
}

func (r *Restorer) passThrough(seq int, stored rawBlock, rows int) *Block {
	b := &r.direct
	b.Seq, b.Rows, b.RawRows, b.Raw, b.Lines = seq, rows, rows, stored.vectors, stored.extra(rawLine).Ints
	for i := range b.Columns {
		reading, state := &r.converter.readings[i], &r.converter.columns[i]
		switch {
		case reading.staged && stored.vectors[reading.field] != nil:
			b.Columns[i] = stored.vectors[reading.field]
		case reading.field < 0 && reading.fallback == nil:
			b.Columns[i] = nil
		case reading.field >= 0 && !reading.staged: // a second reading of one column of the file
			r.builder.writer.reset()
			for row := range rows {
				r.record.reset()
				r.builder.writer.add(stored.cell(reading.field, row, &r.record.arena), reading.form)
			}
			cells := r.builder.writer.column(0, 1, reading.form)
			r.converter.convertColumn(reading, state, &cells, rows)
			b.Columns[i] = state.result
		default: // all NULL, or all the default
			r.converter.convertColumn(reading, state, &noCells, rows)
			b.Columns[i] = state.result
		}
		state.originals.finish(rows)
	}
	return b
}
