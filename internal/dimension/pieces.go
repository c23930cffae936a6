package dimension

import (
	"context"
	"encoding/binary"
	"slices"

	"github.com/starload/starload/diff"
	"github.com/starload/starload/stage"
	"github.com/starload/starload/table"
)

// visitPiece takes consecutive versions of a member, and is told whether more follow.
type visitPiece func(key []byte, m *diff.Member, more bool) error

// eachPiece is eachMember for visitors that need not see a member all at once. A history
// that is too long to hold comes in several pieces.
func (h *history) eachPiece(ctx context.Context, files *stage.Files, span stage.Span, visit visitPiece) error {
	shared, m := h.arena, &h.member
	return h.eachKey(span, func(key []byte) error {
		*m = diff.Member{Durable: diff.Unassigned, Versions: m.Versions[:0]}
		var long *longMember
		start := shared.Size()
		err := h.eachChange(key, func(c *diff.Change) {
			if long != nil {
				long.add(c)
				long.arena.Reset()
			} else if m.Apply(c, shared); fillsPiece(files, m, shared.Size()-start) {
				long = newLongMember(ctx, files, m)
				h.arena = &long.arena
			}
		})
		if h.arena = shared; long != nil {
			defer long.sorter.Close()
		}
		if err == nil && long != nil {
			err = long.unfold(shared, func() error { return visit(key, m, true) })
		}
		if err != nil || len(m.Versions) == 0 {
			return err
		}
		return visit(key, m, false)
	})
}

func fillsPiece(files *stage.Files, m *diff.Member, rowBytes int) bool {
	const versionBytes = 96
	return int64(len(m.Versions)*versionBytes+rowBytes) > 4*files.SpanSize()
}

// longMember sorts a member's changes on disk by the version that they name, and then in
// the order that they came, so that each version can be worked out by itself.
type longMember struct {
	ctx        context.Context
	files      *stage.Files
	piece      *diff.Member
	sorter     *stage.Sorter
	count      int64
	overwrites []numberedChange // at most one for each batch
	arena      table.Arena
	record     table.Row
	err        error
}

type numberedChange struct {
	diff.Change
	number int64
}

// lend is the step at which a version gives its values to a Repeat.
const lend = diff.Ops

// newLongMember takes over the versions that have been read so far.
func newLongMember(ctx context.Context, files *stage.Files, m *diff.Member) *longMember {
	l := &longMember{ctx: ctx, files: files, piece: m, sorter: files.NewSorter(files.Memory / 8)}
	versions := m.Versions
	m.Versions = nil
	for _, v := range versions {
		l.add(&diff.Change{Op: diff.Insert, Version: v, Durable: m.Durable})
	}
	return l
}

func (l *longMember) add(c *diff.Change) {
	if l.count++; c.Op == diff.Know || c.Op == diff.Insert { // for what they say of the member as a whole
		l.piece.Apply(c, &l.arena)
		l.piece.Versions = l.piece.Versions[:0]
	}
	switch l.piece.Durable = c.Durable; c.Op {
	case diff.Know:
	case diff.Overwrite:
		kept := *c
		kept.Row = slices.Clone(c.Row)
		l.overwrites = append(l.overwrites, numberedChange{kept, l.count})
	case diff.Repeat:
		l.put(c.Detail, lend, &diff.Version{})
		fallthrough
	default:
		l.put(c.From, c.Op, &c.Version)
	}
}

func (l *longMember) put(from int64, op diff.Op, v *diff.Version) {
	flags := int64(op)
	if v.Deleted {
		flags |= flagDeleted
	}
	if v.Inferred {
		flags |= flagInferred
	}
	l.record = binary.BigEndian.AppendUint64(table.AppendIntKey(l.record[:0], from), uint64(l.count))
	for _, n := range [...]int64{flags, v.SK, v.Previous, v.To, v.Inserted, v.Updated} {
		l.record = l.record.AppendInt(n)
	}
	if l.record = append(l.record, v.Row...); l.err == nil {
		if l.err = context.Cause(l.ctx); l.err == nil {
			l.err = l.sorter.Add(0, l.record[:8], l.record[8:16], l.record[16:])
		}
	}
}

// take reads what put wrote.
func (l *longMember) take(m *stage.Merger) numberedChange {
	row := table.Row(m.Value)
	next := func() int64 {
		var cell table.Cell
		cell, row = row.Next()
		return cell.Int()
	}
	flags := next()
	v := diff.Version{SK: next(), Previous: next(), From: table.IntKey(m.Key), To: next(), Inserted: next(), Updated: next()}
	v.Deleted, v.Inferred, v.Row = flags&flagDeleted != 0, flags&flagInferred != 0, l.arena.Keep(row)
	return numberedChange{diff.Change{Op: diff.Op(flags & opMask), Version: v}, int64(binary.BigEndian.Uint64(m.Rank))}
}

// unfold fills the piece again and again, with rows in the arena. It leaves the last one in place.
func (l *longMember) unfold(arena *table.Arena, full func() error) error {
	if l.err != nil {
		return l.err
	}
	runs, err := l.sorter.Finish(l.ctx)
	if err != nil {
		return err
	}
	m, lent, rowBytes := runs.NewMerger(), map[int64]table.Row{}, 0
	var one diff.Member
	for err = m.Enter(stage.Span{}); err == nil && m.Valid; {
		if err = l.version(m, &one, lent); err != nil || len(one.Versions) == 0 {
			continue
		}
		if fillsPiece(l.files, l.piece, rowBytes) {
			err = full()
			l.piece.Versions, rowBytes = l.piece.Versions[:0], 0
		}
		v := one.Versions[0]
		v.Row = arena.Keep(v.Row)
		l.piece.Versions, rowBytes = append(l.piece.Versions, v), rowBytes+len(v.Row)
	}
	return err
}

// version works out the version that the merger is on, which may end up removed.
func (l *longMember) version(m *stage.Merger, one *diff.Member, lent map[int64]table.Row) (err error) {
	l.arena.Reset()
	one.Versions = one.Versions[:0]
	overwrites := l.overwrites
	overwriteBefore := func(number int64) {
		for ; len(overwrites) > 0 && overwrites[0].number < number; overwrites = overwrites[1:] {
			one.Apply(&overwrites[0].Change, &l.arena)
		}
	}
	for from := table.IntKey(m.Key); err == nil && m.Valid && table.IntKey(m.Key) == from; err = m.Next() {
		c := l.take(m)
		switch overwriteBefore(c.number); c.Op {
		case lend:
			lent[c.number] = slices.Clone(one.Versions[0].Row)
			continue
		case diff.Repeat:
			c.Op, c.Row = diff.Insert, lent[c.number]
			delete(lent, c.number)
		}
		one.Apply(&c.Change, &l.arena)
	}
	overwriteBefore(l.count + 1)
	return err
}
