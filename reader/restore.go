package reader

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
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

	readAlike []bool // by column of the file, whether its staged values are those that it now gives

	converter *converter
	builder   gridBuilder
	record    record
	byColumn  grid
	writers   []cellWriter // by column of the file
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
	then, err := bind(new(*staged))
	if err != nil {
		return nil, err
	}
	width := len(part.Header)
	r.splitter, r.converter, r.readAlike = b.textSplitter(), newConverter(b), readAlike(then, b)
	r.byColumn, r.writers = grid{columns: make([]cells, width), typed: make([]*table.Vector, width)}, make([]cellWriter, width)
	return r, nil
}

// readAlike marks the columns of the file that are read by the rule that they were staged by, or not at all.
func readAlike(then, now *binding) []bool {
	rules := make([]rule, len(now.part.Header))
	for _, r := range then.readings {
		if r.staged && r.field < len(rules) {
			rules[r.field] = *r.rule
		}
	}
	alike := slices.Repeat([]bool{true}, len(rules))
	for _, r := range now.readings[:len(now.part.Schema)] {
		if r.field >= 0 {
			rules[r.field].Name = r.Name
			alike[r.field] = alike[r.field] && reflect.DeepEqual(&rules[r.field], r.rule)
		}
	}
	return alike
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
	gridOf := r.gridByRow
	if rows > 0 && !r.splitAll && stored.extra(rawFault) == nil && (r.unchanged || stored.extra(rawRecord) == nil) {
		gridOf = r.gridByColumn
	}
	g := gridOf(stored, rows)
	g.text = stored.text
	return r.converter.convert(g, seq), nil
}

// gridByRow splits the records whose text was kept, and spells the others' cells.
func (r *Restorer) gridByRow(stored rawBlock, rows int) *grid {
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
	return r.builder.finish(false)
}

// gridByColumn spells only the columns that must be converted again.
func (r *Restorer) gridByColumn(stored rawBlock, rows int) *grid {
	g, width := &r.byColumn, len(r.staged.Header)
	g.lines = stored.extra(rawLine).Ints
	for field, usual := range []byte(r.Part().Forms) {
		if g.typed[field], g.columns[field] = nil, noCells; field >= width {
			continue
		}
		// A bad value has an original, and has to be found bad again.
		values, originals := stored.vectors[field], stored.vectors[width+field]
		if values != nil && r.readAlike[field] && (originals == nil || stored.extra(rawRejected) == nil) {
			g.typed[field] = values
		} else if values != nil || originals != nil {
			w, point := &r.writers[field], stored.point(field)
			w.reset()
			for row := range rows {
				r.record.arena = r.record.arena[:0]
				w.add(cellOf(values, originals, row, r.staged.Forms[field], point, &r.record.arena), usual)
			}
			g.columns[field] = w.column(0, 1, usual)
		}
	}
	return g
}
