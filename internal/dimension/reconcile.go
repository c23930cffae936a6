package dimension

import (
	"context"

	"github.com/starload/starload/diff"
	"github.com/starload/starload/stage"
	"github.com/starload/starload/table"
	"github.com/starload/starload/writer"
)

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

// Reconciling says how to compare two histories.
type Reconciling struct {
	Rekey    *writer.Bulk // gets the periods that have changed keys; may be nil
	KeysOnly bool         // that is all
	// Narrowed says that the new history is right only for the members that Only names, and the old one for the rest.
	Narrowed bool
	Only     []*stage.Segment
}

// Reconcile returns the changes that turn the history of old into that of the table, which
// has the same shape. Unless it is for the keys only, the table's history becomes the old one
// with those changes, so that untouched versions keep their audit times.
func (t Table) Reconcile(ctx context.Context, old *Snapshot, how Reconciling) (*Result, error) {
	names := allColumns
	if how.KeysOnly {
		names = noColumns
	}
	p, err := pair(t.Files, t.Shape, old.Segments(), t.Segments(), names)
	if err != nil {
		return nil, err
	}
	defer p.close()
	heads, err := t.Files.OpenIndex(data(old.Heads))
	if err != nil {
		return nil, err
	}
	defer heads.Close()
	if how.Narrowed {
		if err := p.restrict(how.Only); err != nil {
			return nil, err
		}
	}
	p.out.open(heads.Count, 0)
	p.out.rekey, p.out.bulks = how.Rekey, t.Bulks
	workers := make([]reconciler, t.Files.Threads)
	for i := range workers {
		w := &workers[i]
		w.Reconciling, w.task, w.oldHeads = how, &p.out.tasks[i], heads.NewFinder()
		w.differ = diff.Differ{Rules: &t.Shape.Rules, Now: t.Now, Arena: &w.task.passing, Emit: w.emit}
	}
	if err := p.run(ctx, func(i int, _ *task, old, next *diff.Member) error { return workers[i].member(old, next) }); err != nil {
		return nil, err
	}
	if how.Narrowed {
		*t.Snapshot = *old
		return t.addLayers(p.out)
	}
	segment, err := p.out.segment.Finish()
	if !how.KeysOnly {
		t.History = push(old.History, t.Step, t.Step, segment)
	}
	return &Result{Tally: p.out.total(), Segment: segment}, err
}

// reconciler is one worker of a Reconcile.
type reconciler struct {
	Reconciling
	task     *task
	oldHeads *stage.Finder
	differ   diff.Differ
	effect   effect
	existed  bool
}

func (r *reconciler) emit(c *diff.Change) {
	r.task.tally.note(c, r.existed, &r.effect)
	r.task.emitPassing(c)
}

func (r *reconciler) member(old, next *diff.Member) error {
	t := r.task
	if r.effect, r.existed = (effect{}), len(old.Versions) > 0; !r.KeysOnly {
		r.differ.Compare(old, next)
	}
	if r.Rekey != nil && (r.KeysOnly || r.effect.versioned) {
		t.out.shape.movedPeriods(old.Versions, next.Versions, t.periods)
	}
	if !r.effect.altered {
		return nil
	}
	if t.tally.outcome(lastOf(old), lastOf(next), r.effect); !r.Narrowed || len(t.key) == 0 {
		return nil
	}
	head := diff.Head{Durable: diff.Unassigned, Epoch: r.differ.Rules.Epoch}
	if len(next.Versions) > 0 {
		head = r.differ.Rules.HeadOf(next)
	}
	t.putHead(&head)
	found, ordinal, err := r.oldHeads.Newest(t.key)
	if found != nil {
		t.out.heads.Superseded.Add(ordinal)
	}
	return err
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
