package dimension

import (
	"context"

	"github.com/starload/starload/diff"
	"github.com/starload/starload/stage"
	"github.com/starload/starload/table"
)

// Values are constant cells by column name.
type Values map[string]table.Cell

// SetUnknown adds the unknown member, or gives it new values. The others are NULL.
func (t Table) SetUnknown(ctx context.Context, values Values) (*Result, error) {
	segments, err := t.Files.OpenSegments(t.Segments())
	if err != nil {
		return nil, err
	}
	var row table.Row
	for _, c := range t.Shape.Rules.Columns {
		name := c.Name
		if c.Role == diff.Mirror {
			name = c.Of
		}
		if cell, ok := values[name]; ok {
			row = append(row, cell...)
		} else {
			row = append(row, table.Null...)
		}
	}
	out := t.begin(0, 0)
	err = out.run(ctx, []stage.Span{{}}, func(_ int, task *task, _ stage.Span) error {
		h := t.Shape.newHistory(segments, allColumns, &task.arena)
		defer h.close()
		old, err := h.get(nil)
		if err != nil {
			return err
		}
		next := diff.Member{Durable: UnknownKey, Versions: []diff.Version{{SK: UnknownKey, From: t.Shape.Rules.First, To: diff.Open, Row: row}}}
		if len(old.Versions) > 0 { // it may have been adopted
			next.Durable, next.Versions[0].From = old.Durable, old.Versions[0].From
		}
		task.tally.versions += int64(1 - len(old.Versions))
		(&diff.Differ{Rules: &t.Shape.Rules, Now: t.Now, Arena: &task.arena, Emit: task.emit}).Compare(old, &next)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return t.addLayers(out)
}
