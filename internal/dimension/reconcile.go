package dimension

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"slices"

	"github.com/starload/starload/diff"
	"github.com/starload/starload/reader"
	"github.com/starload/starload/stage"
	"github.com/starload/starload/table"
	"github.com/starload/starload/writer"
)

// pairing walks two histories of one table together. It reads the layers that they
// share once, and only for the keys on which their other layers differ.
type pairing struct {
	out      *output
	spans    []stage.Span
	sides    [3][]*history // shared, old and new, each by worker
	closeAll []func()
}

func pair(files *stage.Files, shape *Shape, old, next []*stage.Segment, names []string) (*pairing, error) {
	shared := 0
	for shared < min(len(old), len(next)) && old[shared].Catalog == next[shared].Catalog {
		shared++
	}
	p := &pairing{out: newOutput(files, shape)}
	var all []*stage.OpenSegment
	for side, segments := range [][]*stage.Segment{old[:shared], old[shared:], next[shared:]} {
		opened, err := files.OpenSegments(segments)
		if err != nil {
			p.close()
			return nil, err
		}
		histories, closeAll := p.out.histories(shape, opened, names)
		p.sides[side], p.closeAll, all = histories, append(p.closeAll, closeAll), append(all, opened...)
	}
	p.spans = stage.SegmentSpans(all)
	return p, nil
}

func (p *pairing) close() {
	for _, closeAll := range p.closeAll {
		closeAll()
	}
}

// changeList is what some layers do to one member.
type changeList []diff.Change

func (l *changeList) read(h *history, key []byte) error {
	*l = (*l)[:0]
	return h.eachChange(key, func(c *diff.Change) {
		*l = table.Resize(*l, len(*l)+1)
		(*l)[len(*l)-1].Set(c)
	})
}

// same ignores the audit times, as a comparison of histories does.
func (l changeList) same(other changeList) bool {
	for i := range min(len(l), len(other)) {
		a, b := &l[i], &other[i]
		if a.Op != b.Op || a.SK != b.SK || a.Previous != b.Previous || a.Durable != b.Durable || a.Detail != b.Detail ||
			a.From != b.From || a.To != b.To || a.Deleted != b.Deleted || a.Inferred != b.Inferred || !bytes.Equal(a.Row, b.Row) {
			return false
		}
	}
	return len(l) == len(other)
}

func (l changeList) applyTo(m *diff.Member, arena *table.Arena) {
	for i := range l {
		m.Apply(&l[i], arena)
	}
}

func (p *pairing) run(ctx context.Context, visit func(worker int, t *task, old, next *diff.Member) error) error {
	return p.out.run(ctx, p.spans, func(worker int, t *task, span stage.Span) error {
		shared, olds, nexts := p.sides[0][worker], p.sides[1][worker], p.sides[2][worker]
		var lists [2]changeList
		err := olds.seek(span.From)
		if err == nil {
			err = nexts.seek(span.From)
		}
		for err == nil {
			key, ok := olds.peek()
			if other, found := nexts.peek(); found && (!ok || table.Less(other, key)) {
				key, ok = other, true
			}
			if !ok || !span.Holds(key) {
				break
			}
			t.key = t.arena.Keep(key)
			if err = cmp.Or(lists[0].read(olds, t.key), lists[1].read(nexts, t.key)); err == nil && !lists[0].same(lists[1]) {
				var old *diff.Member
				if old, err = shared.get(t.key); err == nil {
					next := &nexts.member
					next.Durable, next.Known, next.Versions = old.Durable, old.Known, append(next.Versions[:0], old.Versions...)
					lists[0].applyTo(old, &t.arena)
					lists[1].applyTo(next, &t.arena)
					err = visit(worker, t, old, next)
				}
			}
			if err == nil {
				err = t.flushIfFull()
			}
		}
		return err
	})
}

func lastOf(m *diff.Member) *diff.Version {
	if len(m.Versions) == 0 {
		return nil
	}
	return &m.Versions[len(m.Versions)-1]
}

// RekeySchema is the columns of a rekey file: facts that have the old key and fall in
// the period need the new one, or have no version if that is NULL.
var RekeySchema = table.Schema{
	{Name: "old_sk", Type: table.Of(table.Int)}, {Name: "valid_from", Type: table.Of(table.Timestamp)},
	{Name: "valid_to", Type: table.Of(table.Timestamp)}, {Name: "new_sk", Type: table.Of(table.Int)},
}

// Reconcile returns the changes that turn the history of old into that of the table,
// which has the same shape, and lists in rekey the periods that have changed keys. With
// keysOnly it does only the latter.
func (t Table) Reconcile(ctx context.Context, old *Snapshot, rekey *writer.Bulk, keysOnly bool) (*Result, error) {
	names := allColumns
	if keysOnly {
		names = noColumns
	}
	p, err := pair(t.Files, t.Shape, old.Segments(), t.Segments(), names)
	if err != nil {
		return nil, err
	}
	defer p.close()
	p.out.segment, p.out.rekey = t.Files.NewSegmentWriter(t.Shape.changeLayout()), rekey
	type worker struct {
		differ  diff.Differ
		effect  effect
		existed bool
	}
	workers := make([]worker, t.Files.Threads)
	for i := range workers {
		w, task := &workers[i], &p.out.tasks[i]
		w.differ = diff.Differ{Rules: &t.Shape.Rules, Now: t.Now, Arena: &task.arena, Emit: func(c *diff.Change) {
			task.tally.note(c, w.existed, &w.effect)
			task.emit(c)
		}}
	}
	err = p.run(ctx, func(i int, task *task, old, next *diff.Member) error {
		w := &workers[i]
		if w.effect, w.existed = (effect{}), len(old.Versions) > 0; !keysOnly {
			w.differ.Compare(old, next)
		}
		if w.effect.altered {
			task.tally.outcome(lastOf(old), lastOf(next), w.effect)
		}
		if rekey != nil && (keysOnly || w.effect.versioned) {
			t.Shape.movedPeriods(old.Versions, next.Versions, task.periods)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	segment, err := p.out.segment.Finish()
	return &Result{Tally: p.out.total(), Segment: segment}, err
}

// movedPeriods adds to out the periods for which a lookup now finds another key.
func (s *Shape) movedPeriods(old, next []diff.Version, out []*table.Vector) {
	startOf := func(versions []diff.Version, i int) int64 {
		if i < len(versions) {
			return versions[i].From
		}
		return diff.Open
	}
	j := 0
	for i, was := range old {
		for from, end := was.From, startOf(old, i+1); from < end; {
			for startOf(next, j+1) <= from {
				j++
			}
			to := min(end, startOf(next, j+1))
			if len(next) == 0 || next[j].SK != was.SK {
				out[0].AppendInt(was.SK)
				out[1].AppendInt(from)
				out[2].AppendInt(min(to, table.Days(9999, 12, 31)*table.MicrosPerDay))
				if len(next) == 0 {
					out[3].AppendNull()
				} else {
					out[3].AppendInt(next[j].SK)
				}
			}
			from = to
		}
	}
}

// Rekeyed returns the old snapshot's keys and periods under a shape whose key columns may
// have other types or comparisons, or nil if they are other columns. Members whose key
// the new type cannot hold are left out, and of those that now share a key one is kept.
func (s *Snapshot) Rekeyed(ctx context.Context, files *stage.Files, shape *Shape) (*Snapshot, error) {
	was, rules := s.Shape.Rules.Schema()[:s.Shape.Rules.Count(diff.Key)], &shape.Rules
	keys := rules.Schema()[:rules.Count(diff.Key)]
	if s.Shape.Fact != shape.Fact || !slices.Equal(was.Names(), keys.Names()) {
		return nil, nil
	}
	sorter := files.NewSorter(files.Memory / 4)
	defer sorter.Close()
	err := s.Shape.Scan(ctx, files, s.Segments(), was.Names(), func(worker int, key []byte, m *diff.Member) error {
		converted, rest := table.NewVectors(keys), m.Versions[0].Row
		for i, v := range table.NewVectors(was) {
			var cell table.Cell
			cell, rest = rest.Next()
			if v.AppendCell(cell); len(key) == 0 || !convert(v, converted[i]) {
				return nil
			}
		}
		var value []byte
		for _, v := range m.Versions {
			value = binary.AppendVarint(binary.AppendVarint(value, v.SK), v.From)
		}
		return sorter.Add(worker, rules.AppendKey(nil, converted, 0), table.AppendIntKey(nil, m.Durable), value)
	})
	if err != nil {
		return nil, err
	}
	runs, err := sorter.Finish(ctx)
	if err != nil {
		return nil, err
	}
	out := newOutput(files, shape)
	out.segment = files.NewSegmentWriter(shape.changeLayout())
	nulls := bytes.Repeat(table.Null, len(rules.Columns))
	err = out.run(ctx, runs.Spans(files.SpanSize()), func(_ int, t *task, span stage.Span) error {
		m, previous := runs.NewMerger(), []byte(nil)
		err := m.Enter(span)
		for ; err == nil && m.Valid; err = m.Next() {
			if m.At(previous) {
				continue
			}
			member := diff.Member{Durable: table.IntKey(m.Rank)}
			for value := m.Value; len(value) > 0; {
				sk, n := binary.Varint(value)
				from, k := binary.Varint(value[n:])
				member.Versions, value = append(member.Versions, diff.Version{SK: sk, From: from, Row: nulls}), value[n+k:]
			}
			previous = append(previous[:0], m.Key...)
			if err := t.insertAll(m.Key, &member); err != nil {
				return err
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	segment, err := out.segment.Finish()
	return &Snapshot{Shape: shape, History: push[stage.Segment](nil, 0, 0, segment)}, err
}

// convert appends a one-row vector's value to another of any type, by way of its spelling.
func convert(from, to *table.Vector) bool {
	if from.Type.Kind == table.Text && to.Type.Kind == table.Text {
		to.AppendFrom(from, 0)
		return true
	}
	return reader.ParseValue(from.String(0), to) == nil && !to.IsNull(0)
}
