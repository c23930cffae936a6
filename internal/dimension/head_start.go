package dimension

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/starload/starload/diff"
	"github.com/starload/starload/stage"
	"github.com/starload/starload/table"
)

// LoadFirst is Load for a replay's empty table, where the first layer of Before began with a
// drop of the same time. Most rows will be as they were then, so it starts from that layer,
// lets the sieve check every row, and corrects the members that differ. That spares
// sorting and storing the others, and comparing them afterwards.
func (t Table) LoadFirst(ctx context.Context, in *Input) (*Result, error) {
	segments, err := t.Files.OpenSegments(t.Before.Segments())
	if err != nil {
		return nil, err
	}
	if !t.canStartFrom(segments[0].Schema) || in.Dated {
		return t.Load(ctx, in)
	}
	if err := t.startFrom(ctx, segments, t.Shape.Rules.FirstStart(in.Time)); err != nil {
		return nil, err
	}
	afresh := *in
	afresh.afresh = true
	result, err := t.load(ctx, &afresh, t.Live > 0)
	if err != nil {
		return nil, err
	}
	result.Tally, result.Absent = Tally{Earliest: diff.Open, Gained: t.Versions > 0}, 0
	return result, nil
}

// canStartFrom reports whether stored rows can have the fingerprints of new ones, and are the same if they do.
func (t Table) canStartFrom(stored table.Schema) bool {
	return !t.Shape.Logged && !slices.ContainsFunc(t.Shape.Rules.Columns, func(c diff.Column) bool {
		return c.Loose() || c.Role == diff.Retired || stored.Index(c.Name) < 0
	})
}

// startFrom takes over the first segment, and gives its members heads under the table's shape.
// It removes those that are not one new version, or whose key has been withdrawn since.
func (t Table) startFrom(ctx context.Context, segments []*stage.OpenSegment, from int64) error {
	rules, out := &t.Shape.Rules, t.begin(0, 0)
	firsts, closeFirsts := out.passingHistories(segments[:1], allColumns)
	defer closeFirsts()
	laters, closeLaters := out.passingHistories(segments[1:], noColumns)
	defer closeLaters()
	noPrevious := bytes.Repeat(table.Null, rules.Count(diff.Previous))
	isNew := func(m *diff.Member) bool {
		v, previous := &m.Versions[0], table.Row(nil)
		if len(noPrevious) > 0 {
			_, previous = v.Row.Cut(rules.Start(diff.Previous))
		}
		return len(m.Versions) == 1 && m.Known == t.Now && v.From == from && v.Previous == 0 && v.Live() && bytes.Equal(previous, noPrevious)
	}
	err := out.run(ctx, stage.SegmentSpans(segments[:1]), func(worker int, task *task, span stage.Span) error {
		later := removals{history: laters[worker], from: from}
		return firsts[worker].eachMember(span, func(key []byte, m *diff.Member) error {
			task.key = task.arena.Keep(key)
			removed, err := later.has(key)
			if removed || len(key) == 0 || !isNew(m) {
				for i := range m.Versions {
					task.emitPassing(&diff.Change{Op: diff.Remove, Version: m.Versions[i], Durable: m.Durable})
				}
			} else {
				head := rules.HeadOf(m)
				task.putHead(&head)
				task.tally.live++
				task.tally.versions++
			}
			task.passing.Reset()
			return cmp.Or(err, task.flushIfFull())
		})
	})
	if err != nil {
		return err
	}
	t.History = push(nil, t.Step, t.Step, t.Before.History[0].Data)
	_, err = t.addLayers(out)
	return err
}

// removals tells, for ascending keys, whose version with a certain start was ever removed.
type removals struct {
	history *history
	from    int64
	next    []byte // no key before this has a change; valid until the history moves
	done    bool
}

func (r *removals) has(key []byte) (removed bool, err error) {
	if r.done || table.Less(key, r.next) {
		return false, nil
	}
	if err := r.history.seek(key); err != nil {
		return false, err
	}
	err = r.history.eachChange(key, func(c *diff.Change) { removed = removed || c.Op == diff.Remove && c.From == r.from })
	next, found := r.history.peek()
	r.next, r.done = next, !found
	return removed, err
}
