package dimension

import (
	"bytes"
	"cmp"
	"context"

	"github.com/starload/starload/diff"
	"github.com/starload/starload/stage"
	"github.com/starload/starload/table"
)

// pairing walks two histories of one table together. It reads the layers that they
// share once, and only for the keys on which their other layers differ.
type pairing struct {
	out      *output
	spans    []stage.Span
	sides    [3][]*history // shared, old and new, each by worker
	only     []*history    // name the keys to go through; nil for all
	closeAll []func()
}

func pair(files *stage.Files, shape *Shape, old, next []*stage.Segment, names []string) (*pairing, error) {
	shared := 0
	for shared < min(len(old), len(next)) && old[shared].Catalog == next[shared].Catalog {
		shared++
	}
	p := &pairing{out: newOutput(files, shape)}
	var opened [3][]*stage.OpenSegment
	for side, segments := range [][]*stage.Segment{old[:shared], old[shared:], next[shared:]} {
		var err error
		if opened[side], err = files.OpenSegments(segments); err != nil {
			p.close()
			return nil, err
		}
		p.sides[side] = p.histories(opened[side], names)
	}
	p.spans = stage.SegmentSpans(append(opened[1], opened[2]...), opened[0]...)
	return p, nil
}

func (p *pairing) histories(segments []*stage.OpenSegment, names []string) []*history {
	list, closeAll := p.out.passingHistories(segments, names)
	p.closeAll = append(p.closeAll, closeAll)
	return list
}

// restrict makes the pairing pass over the keys that some segments do not have.
func (p *pairing) restrict(segments []*stage.Segment) error {
	opened, err := p.out.files.OpenSegments(segments)
	p.only = p.histories(opened, noColumns)
	return err
}

// nextKey moves the old and the new side to the next key in a span that is to be compared.
func (p *pairing) nextKey(worker int, span stage.Span) (key []byte, found bool, err error) {
	olds, nexts, arena := p.sides[1][worker], p.sides[2][worker], &p.out.tasks[worker].passing
	if p.only == nil {
		key, found = olds.peek()
		if other, ok := nexts.peek(); ok && (!found || table.Less(other, key)) {
			key, found = other, true
		}
		return arena.Keep(key), found && span.Holds(key), nil
	}
	if key, found = p.only[worker].peek(); !found || !span.Holds(key) {
		return nil, false, nil
	}
	key = arena.Keep(key)
	return key, true, cmp.Or(p.only[worker].pass(key), olds.seek(key), nexts.seek(key))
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
		err := cmp.Or(olds.seek(span.From), nexts.seek(span.From))
		if p.only != nil && err == nil {
			err = p.only[worker].seek(span.From)
		}
		var lists [2]changeList
		for arena := &t.passing; err == nil; err = t.flushIfFull() {
			arena.Reset()
			key, found, err := p.nextKey(worker, span)
			if err != nil || !found {
				return err
			}
			if err := cmp.Or(lists[0].read(olds, key), lists[1].read(nexts, key)); err != nil {
				return err
			}
			if lists[0].same(lists[1]) {
				continue
			}
			t.key = t.arena.Keep(key)
			old, err := shared.get(key)
			if err != nil {
				return err
			}
			next := &nexts.member
			next.Durable, next.Known, next.Versions = old.Durable, old.Known, append(next.Versions[:0], old.Versions...)
			lists[0].applyTo(old, arena)
			lists[1].applyTo(next, arena)
			if err := visit(worker, t, old, next); err != nil {
				return err
			}
		}
		return err
	})
}
