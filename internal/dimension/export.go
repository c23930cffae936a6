package dimension

import (
	"context"
	"slices"

	"github.com/starload/starload/diff"
	"github.com/starload/starload/stage"
	"github.com/starload/starload/writer"
)

// Filter chooses what to export.
type Filter struct {
	Key  []byte // a sort key, or nil for every member
	AsOf *int64 // only the versions whose period holds this time
}

// Export writes the table by key, then by start.
func (s *Snapshot) Export(ctx context.Context, files *stage.Files, filter Filter, to *writer.Bulk) error {
	opened, err := files.OpenSegments(s.Segments())
	if err != nil {
		return err
	}
	spans := stage.SegmentSpans(opened)
	if filter.Key != nil {
		spans = []stage.Span{{From: filter.Key, To: append(slices.Clip(filter.Key), 0)}}
	}
	out := newOutput(files, s.Shape)
	out.export = to
	histories, closeAll := out.histories(s.Shape, opened, allColumns)
	defer closeAll()
	return out.run(ctx, spans, func(worker int, t *task, span stage.Span) error {
		return histories[worker].eachPiece(ctx, files, span, func(key []byte, m *diff.Member, _ bool) error {
			if at := filter.AsOf; at != nil {
				m.Versions = slices.DeleteFunc(m.Versions, func(v diff.Version) bool { return *at < v.From || *at >= v.To })
			}
			return t.insertAll(key, m)
		})
	})
}
