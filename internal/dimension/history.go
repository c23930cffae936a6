package dimension

import (
	"bytes"
	"context"
	"slices"

	"github.com/starload/starload/diff"
	"github.com/starload/starload/internal/parallel"
	"github.com/starload/starload/stage"
	"github.com/starload/starload/table"
)

// history reads members from segments, forward by key, for one goroutine. Whatever
// columns a segment was written with, rows come out under the given shape.
type history struct {
	layers []historyLayer
	arena  *table.Arena
	key    []byte
	member diff.Member
	change diff.Change
	row    table.Row

	nulls        table.Row
	keys         int  // columns
	blank, whole bool // no column is read, or all are
}

type historyLayer struct {
	*stage.SegmentCursor
	sources []int           // for each of the shape's columns, the segment's, or -1
	columns []*table.Vector // those, widened where the type has changed; nil if not read
	loads   int

	packer               table.Packer
	packedFrom, packedTo int
	lastRow, streak      int
}

// The choices of columns that read whole rows, and only keys and periods.
var allColumns, noColumns = []string(nil), []string{}

// newHistory reads only the named columns, or with allColumns all. The others are NULL.
func (s *Shape) newHistory(segments []*stage.OpenSegment, names []string, arena *table.Arena) *history {
	h := &history{arena: arena, nulls: bytes.Repeat(table.Null, len(s.Rules.Columns)), keys: s.Rules.Count(diff.Key)}
	h.blank, h.whole = names != nil && len(names) == 0, names == nil
	for _, segment := range segments {
		layer := historyLayer{SegmentCursor: segment.NewCursor(func(name string) bool {
			return names == nil || slices.Contains(names, name) || segment.Schema.Index(name) < changeColumns
		})}
		for _, c := range s.Rules.Columns {
			source := segment.Schema.Index(c.Name)
			var v *table.Vector
			if source >= 0 {
				if v = layer.Columns[source]; v != nil && v.Type != c.Type && c.Type.Kind != table.Text {
					v = table.NewVector(c.Type)
				}
			}
			layer.sources, layer.columns = append(layer.sources, source), append(layer.columns, v)
		}
		h.layers = append(h.layers, layer)
	}
	return h
}

// histories returns a history for each worker, which reads into that worker's arena.
func (o *output) histories(shape *Shape, segments []*stage.OpenSegment, names []string) (list []*history, closeAll func()) {
	for i := range o.tasks {
		list = append(list, shape.newHistory(segments, names, &o.tasks[i].arena))
	}
	return list, func() {
		for _, h := range list {
			h.close()
		}
	}
}

// passingHistories is histories, which read into the workers' passing arenas.
func (o *output) passingHistories(segments []*stage.OpenSegment, names []string) (list []*history, closeAll func()) {
	list, closeAll = o.histories(o.shape, segments, names)
	for i, h := range list {
		h.arena = &o.tasks[i].passing
	}
	return list, closeAll
}

// close does nothing for a nil history.
func (h *history) close() {
	if h == nil {
		return
	}
	for i := range h.layers {
		h.layers[i].Close()
	}
}

func (h *history) seek(key []byte) error {
	for i := range h.layers {
		if err := h.layers[i].Seek(key); err != nil {
			return err
		}
	}
	return nil
}

// pass moves past a key, and decodes nothing but keys.
func (h *history) pass(key []byte) error {
	h.key = append(append(h.key[:0], key...), 0)
	return h.seek(h.key)
}

// peek returns the next key that any layer has.
func (h *history) peek() (least []byte, found bool) {
	for i := range h.layers {
		if key, ok := h.layers[i].Key(); ok && (!found || table.Less(key, least)) {
			least, found = key, true
		}
	}
	return least, found
}

// eachChange visits the changes of the key that the layers have reached, oldest first.
func (h *history) eachChange(key []byte, visit func(*diff.Change)) error {
	for i := range h.layers {
		layer := &h.layers[i]
		for layer.At(key) {
			if err := layer.load(); err != nil {
				return err
			}
			h.readChange(layer)
			visit(&h.change)
			layer.Next()
		}
	}
	return nil
}

func (l *historyLayer) load() error {
	if err := l.Load(); err != nil || l.loads == l.Loads {
		return err
	}
	l.loads, l.packedTo = l.Loads, 0
	for c, v := range l.columns {
		if v != nil && v != l.Columns[l.sources[c]] {
			v.Widen(l.Columns[l.sources[c]])
		}
	}
	return nil
}

func (h *history) readChange(l *historyLayer) {
	i, columns := l.Row, l.Columns
	op := columns[colOp].Ints[i]
	c := &h.change // filled field by field, as copying a struct that was just written stalls
	c.Op, c.Durable, c.Detail = diff.Op(op&opMask), columns[colDurable].Ints[i], columns[colDetail].Ints[i]
	c.SK, c.Previous, c.From, c.To = columns[colSK].Ints[i], columns[colPrevious].Ints[i], columns[colFrom].Ints[i], columns[colTo].Ints[i]
	c.Inserted, c.Updated = columns[colInserted].Ints[i], columns[colUpdated].Ints[i]
	c.Deleted, c.Inferred = op&flagDeleted != 0, op&flagInferred != 0
	switch {
	case h.blank:
		c.Row = h.nulls
	case h.whole && l.isPacked():
		c.Row = h.arena.Keep(l.packer.Row(i - l.packedFrom))
	case !c.Op.HasValues():
		h.row = append(l.appendCells(h.row[:0], h.keys), h.nulls[h.keys:]...)
		c.Row = h.arena.Keep(h.row)
	default:
		h.row = l.appendCells(h.row[:0], len(l.columns))
		c.Row = h.arena.Keep(h.row)
	}
}

// isPacked reports whether the packer has the row. It packs a tile where many rows
// have been read one after another, as that is several times as fast for each.
func (l *historyLayer) isPacked() bool {
	const longStreak = 8
	if l.streak++; l.Row != l.lastRow+1 {
		l.streak = 0
	}
	if l.lastRow = l.Row; l.streak >= longStreak && l.Row >= l.packedTo {
		l.packedFrom, l.packedTo = l.Row, l.Row+l.packer.Pack(l.columns, l.Row, l.Columns[colKey].Len())
	}
	return l.Row < l.packedTo && len(l.Columns[colMarks].At(l.Row)) == 0
}

// appendCells packs the row's first n columns.
func (l *historyLayer) appendCells(row table.Row, n int) table.Row {
	marks := l.Columns[colMarks].At(l.Row)
	for c, v := range l.columns[:n] {
		mark := byte(0)
		if source := l.sources[c] - changeColumns; source < 0 {
			mark = markAbsent
		} else if source < len(marks) {
			mark = marks[source]
		}
		switch {
		case mark == markAbsent:
			row = append(row, table.Absent...)
		case mark == markUnknown:
			row = append(row, table.Unknown...)
		case v == nil:
			row = append(row, table.Null...)
		default:
			row = row.AppendValue(v, l.Row)
		}
	}
	return row
}

// get returns a member, which has no versions if it is not there. It is valid until the next call.
func (h *history) get(key []byte) (*diff.Member, error) {
	if err := h.seek(key); err != nil {
		return nil, err
	}
	return h.read(key)
}

func (h *history) read(key []byte) (*diff.Member, error) {
	h.member = diff.Member{Durable: diff.Unassigned, Versions: h.member.Versions[:0]}
	return &h.member, h.eachChange(key, func(c *diff.Change) { h.member.Apply(c, h.arena) })
}

// eachKey visits the keys of a span. The visit must consume the key's changes.
func (h *history) eachKey(span stage.Span, visit func(key []byte) error) error {
	if err := h.seek(span.From); err != nil {
		return err
	}
	for key, ok := h.peek(); ok && span.Holds(key); key, ok = h.peek() {
		h.key = append(h.key[:0], key...)
		if err := visit(h.key); err != nil {
			return err
		}
	}
	return nil
}

// eachMember visits the members of a span that have versions.
func (h *history) eachMember(span stage.Span, visit func(key []byte, m *diff.Member) error) error {
	return h.eachKey(span, func(key []byte) error {
		m, err := h.read(key)
		if err != nil || len(m.Versions) == 0 {
			return err
		}
		return visit(key, m)
	})
}

// Scan visits in parallel every member of some segments, with the named columns read.
// What it is given is valid until the visit returns.
func (s *Shape) Scan(ctx context.Context, files *stage.Files, segments []*stage.Segment, names []string, visit func(worker int, key []byte, m *diff.Member) error) error {
	return s.scanSpans(ctx, files, segments, names, func(worker int, h *history, span stage.Span) error {
		return h.eachMember(span, func(key []byte, m *diff.Member) error {
			defer h.arena.Reset()
			return visit(worker, key, m)
		})
	})
}

func (s *Shape) scanSpans(ctx context.Context, files *stage.Files, segments []*stage.Segment, names []string, visit func(worker int, h *history, span stage.Span) error) error {
	opened, err := files.OpenSegments(segments)
	if err != nil {
		return err
	}
	histories, closeAll := newOutput(files, s).histories(s, opened, names)
	defer closeAll()
	spans := stage.SegmentSpans(opened)
	return parallel.Each(ctx, files.Threads, len(spans), func(worker, i int) error { return visit(worker, histories[worker], spans[i]) })
}

// mergeHistory writes the layers from first on as one. From the very first, the changes
// are worked out into plain inserts.
func (s *Snapshot) mergeHistory(ctx context.Context, files *stage.Files, first int) (*stage.Segment, error) {
	opened, err := files.OpenSegments(s.Segments()[first:])
	if err != nil {
		return nil, err
	}
	out := newOutput(files, s.Shape)
	out.segment = files.NewSegmentWriter(s.Shape.changeLayout())
	histories, closeAll := out.histories(s.Shape, opened, allColumns)
	defer closeAll()
	err = out.run(ctx, stage.SegmentSpans(opened), func(worker int, t *task, span stage.Span) error {
		h := histories[worker]
		if first == 0 {
			return h.eachPiece(ctx, files, span, func(key []byte, m *diff.Member, _ bool) error { return t.insertAll(key, m) })
		}
		return h.eachKey(span, func(key []byte) error {
			t.key = t.arena.Keep(key)
			if err := h.eachChange(key, t.emit); err != nil {
				return err
			}
			return t.flushIfFull()
		})
	})
	if err != nil {
		return nil, err
	}
	return out.segment.Finish()
}
