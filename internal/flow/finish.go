package flow

import (
	"slices"

	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/table"
)

// finish checks what the table requires, and returns its rows.
func (f *frame) finish() *dimension.Rows {
	f.checkKeys()
	f.checkTimes()
	for c, from := range f.Flow.Outputs {
		v := f.columns[from]
		f.Target.CheckValues(v, func(row int, reason string) { f.reject(row, f.Table.Schema[c].Name, v.String(row), reason, false) })
	}
	f.sweep()
	source := f.Flow.Source
	f.rows = dimension.Rows{Block: f.block.Seq, BlockRows: f.block.Rows, Index: f.index, Lines: f.block.Lines, Columns: f.rows.Columns[:0]}
	for c, from := range f.Flow.Outputs {
		v := f.columns[from]
		switch wide := &f.outputs[c]; {
		case f.absent[from] && f.Table.Shape != nil && f.Table.Grouping == nil && c >= f.keys():
			v = nil
		case v.Type != f.Table.Schema[c].Type && v.Type.Kind != table.Text:
			wide.Type = f.Table.Schema[c].Type
			wide.Widen(v)
			v = wide
		}
		f.rows.Columns = append(f.rows.Columns, v)
	}
	if source.ChangedAt != "" {
		f.rows.At = f.columns[f.sourceColumn(source.ChangedAt)]
	}
	if source.Sequence != "" {
		f.rows.Sequence = f.columns[f.sourceColumn(source.Sequence)]
	}
	if len(f.deleted) > 0 {
		f.rows.Deleted = f.deleted
	}
	return &f.rows
}

// maxKeyText is the most bytes of text in a key, so that its sort key fits whatever it holds.
const maxKeyText = 8 << 10

func (f *frame) checkKeys() {
	var texts []int
	for k, from := range f.Flow.Outputs[:f.keys()] {
		for i, null := range f.columns[from].Nulls {
			if null {
				f.reject(i, f.Table.Schema[k].Name, "", "the key of "+f.Table.Name+" is empty. Give the row a key, or the column a `default`", false)
			}
		}
		texts = append(texts, from)
	}
	if f.Table.Grouping != nil {
		texts = f.Flow.Outputs[:f.Table.Grouping.Groups]
	}
	if f.Flow.Source.Sequence != "" {
		texts = append(slices.Clip(texts), f.sourceColumn(f.Flow.Source.Sequence))
	}
	f.checkKeyLength(texts)
}

func (f *frame) checkKeyLength(columns []int) {
	columns = slices.DeleteFunc(slices.Clone(columns), func(c int) bool { return f.Flow.Schema[c].Type.Kind != table.Text })
	for i := 0; i < len(f.index) && len(columns) > 0; i++ {
		size := 0
		for _, c := range columns {
			size += len(f.columns[c].At(i))
		}
		if size > maxKeyText {
			f.reject(i, f.Flow.Schema[columns[0]].Name, "", "the key is longer than the limit of 8 KiB. Use a shorter one", false)
		}
	}
}

// checkTimes refuses the times of revisions that could not start a period.
func (f *frame) checkTimes() {
	shape := f.Table.Shape
	if shape == nil || !shape.Logged {
		return
	}
	name := f.Flow.Source.ChangedAt
	v, end := f.columns[f.sourceColumn(name)], table.Days(9999, 12, 31)*table.MicrosPerDay
	if shape.OpenEnd != nil {
		end = *shape.OpenEnd
	}
	for i := range f.index {
		if v.IsNull(i) {
			f.reject(i, name, "", "the row has no time, so its place in the history is unknown. Give it one, or the column a `default`", false)
		} else if v.Timestamp(i) >= end {
			f.reject(i, name, v.String(i), "it is not before the open end of "+f.Table.Name+", "+table.Moment(end)+". Correct it, or set `validity.open`", false)
		}
	}
}
