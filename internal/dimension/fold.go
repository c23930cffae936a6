package dimension

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/starload/starload/diff"
	"github.com/starload/starload/reader"
	"github.com/starload/starload/stage"
	"github.com/starload/starload/table"
)

// folder takes one worker's members from the sorter through the rules.
type folder struct {
	*load
	task     *task
	rows     *stage.Merger
	headsIn  *stage.Finder
	logIn    [2]*stage.Merger // one for each pass
	history  *history         // nil until it is needed
	segments func() ([]*stage.OpenSegment, error)
	before   *formerKeys // in a replay
	fold     diff.Fold
	err      error // from a callback of the rules that cannot return one

	// The member at hand.
	key, rank, priorBytes   []byte
	prior, head             diff.Head
	known, protected, named bool
	ordinal                 int64
	effect                  effect
}

// revision is a diff.Revision and where it came from.
type revision struct {
	diff.Revision
	rank           []byte
	position, line int64
}

// fold runs the sorted rows through the rules, a span of keys at a time.
func (l *load) fold(runs stage.Runs) (_ *output, err error) {
	segments := sync.OnceValues(func() ([]*stage.OpenSegment, error) { return l.Files.OpenSegments(l.Segments()) })
	var former []*stage.OpenSegment
	if l.Before != nil {
		if former, err = l.Files.OpenSegments(l.Before.Segments()); err != nil {
			return nil, err
		}
	}
	out := l.begin(l.heads.Count, l.log.Count)
	folders := make([]*folder, l.Files.Threads)
	for i := range folders {
		t := &out.tasks[i]
		f := &folder{load: l, task: t, segments: segments, rows: runs.NewMerger(), headsIn: l.heads.NewFinder()}
		f.logIn = [2]*stage.Merger{l.log.Runs.NewMerger(), l.log.Runs.NewMerger()}
		defer func() { f.history.close() }()
		if l.Before != nil {
			f.before = newFormerKeys(l.Before.Shape, former)
			defer f.before.close()
		}
		f.fold.Differ = diff.Differ{Rules: l.rules, Now: l.Now, Keys: f, Arena: &t.arena, Emit: f.emit}
		f.fold.History = f.stored
		f.fold.Pieces = f.pieces
		defer f.fold.Close()
		f.fold.Replaying = l.Before != nil
		// A log's revisions come in any order, so there no drop is the first to have a column.
		for c := 0; c < len(l.rules.Columns) && len(l.Arrived) > 0 && !l.Shape.Logged; c++ {
			f.fold.Arrived = append(f.fold.Arrived, slices.Contains(l.Arrived, l.rules.Columns[c].Name))
		}
		folders[i] = f
	}
	return out, out.run(l.ctx, runs.Spans(l.Files.SpanSize()), func(worker int, t *task, span stage.Span) error {
		f := folders[worker]
		err := f.rows.Enter(span)
		for err == nil && f.rows.Valid {
			if err = f.member(worker); err == nil {
				err = t.flushIfFull()
			}
		}
		return err
	})
}

func (f *folder) emit(c *diff.Change) {
	f.task.tally.note(c, f.known && f.prior.Count > 0, &f.effect)
	f.task.emit(c)
}

func (f *folder) openHistory() error {
	segments, err := f.segments()
	if f.history == nil && err == nil {
		f.history = f.Shape.newHistory(segments, allColumns, &f.task.arena)
	}
	return err
}

// stored implements diff.Fold.History.
func (f *folder) stored() (*diff.Member, error) {
	if err := f.openHistory(); err != nil {
		return nil, err
	}
	return f.history.get(f.key)
}

// pieces implements diff.Fold.Pieces.
func (f *folder) pieces(yield func([]diff.Version) bool) {
	if f.err = cmp.Or(f.err, f.openHistory()); f.err != nil {
		return
	}
	span := stage.Span{From: f.key, To: append(slices.Clip(f.key), 0)}
	err := f.history.eachPiece(f.ctx, f.Files, span, func(_ []byte, m *diff.Member, _ bool) error {
		if !yield(m.Versions) {
			return context.Canceled
		}
		return nil
	})
	f.err = cmp.Or(f.err, err)
}

// Version implements diff.Keys.
func (f *folder) Version(from int64) int64 {
	if f.before != nil {
		v, err := f.before.version(f.key, from)
		if f.err = cmp.Or(f.err, err); v != nil {
			return v.sk
		}
	}
	return f.task.newKey()
}

// Durable implements diff.Keys.
func (f *folder) Durable(first int64) int64 {
	if f.before != nil {
		v, err := f.before.any(f.key)
		if f.err = cmp.Or(f.err, err); v != nil {
			return v.durable
		}
	}
	return first
}

// member takes all the records of the next key.
func (f *folder) member(worker int) error {
	f.key = f.task.arena.Keep(f.rows.Key)
	f.task.key, f.known, f.protected, f.named, f.effect = f.key, false, false, false, effect{}
	var first revision
	found, err := f.next(&first)
	if err != nil || !found && !f.mayDeleteAsAbsent() {
		return err
	}
	if err := f.findHead(); err != nil || !found && (!f.known || f.prior.Count == 0 || !f.prior.Live()) {
		return err
	}
	if f.isContested() || len(f.in.Only) > 0 && !f.named {
		for err == nil && f.rows.At(f.key) {
			err = f.rows.Next()
		}
		return err
	}
	var prior *diff.Head
	if f.known {
		prior = &f.prior
	}
	if err := f.fold.Start(f.key, prior); err != nil {
		return err
	}
	if f.in.afresh {
		f.fold.Forget()
	}
	if f.fold.Known = 0; !f.Shape.Fact && (!f.known || f.prior.Count == 0) {
		f.fold.Known = f.Now
	}
	lastRevision := f.prior.LastRevision
	switch {
	case !found:
		f.task.tally.absent++
		err = f.fold.Apply(diff.Revision{Kind: diff.Delete, At: f.in.Time})
	case f.Shape.Logged && !f.in.Infer:
		lastRevision, err = f.applyLogged(worker, first)
	default:
		err = f.applyAll(worker, &first)
	}
	if err = cmp.Or(f.err, err); err != nil {
		return err
	}
	f.finishMember(lastRevision)
	return f.err
}

// mayDeleteAsAbsent reports whether a member without a row goes, if it is live.
func (f *folder) mayDeleteAsAbsent() bool {
	expected := f.known || f.named && f.in.Full
	return expected && (f.in.afresh || !f.protected && !f.distrusted.Load() && f.rules.Deletes != diff.Ignore)
}

func (f *folder) findHead() error {
	if f.known || f.heads.Count == 0 {
		return nil
	}
	head, ordinal, err := f.headsIn.Newest(f.key)
	if head != nil {
		f.takeHead(head, ordinal)
	}
	return err
}

func (f *folder) takeHead(encoded []byte, ordinal int64) {
	f.known, f.ordinal, f.priorBytes = true, ordinal, append(f.priorBytes[:0], encoded...)
	f.prior.Read(encoded)
}

// isContested reports whether the sieve took another row of the member, and notes it.
func (f *folder) isContested() bool {
	if f.sieve == nil || f.settled || f.Shape.Logged || !f.known || !f.sieve.Seen().Has(f.ordinal) {
		return false
	}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if len(f.contested) <= f.mostContested() {
		f.contested[string(f.key)] = true
	}
	return true
}

func (f *folder) finishMember(lastRevision int64) {
	t := f.task
	f.fold.Finish(&f.head)
	if f.Shape.Logged && (!f.in.Infer || f.hasLog()) {
		f.head.Logged, f.head.LastRevision = true, lastRevision
	}
	var before, after *diff.Version
	if f.known && f.prior.Count > 0 {
		before = &f.prior.Version
	}
	if f.head.Count > 0 {
		after = &f.head.Version
	}
	t.tally.outcome(before, after, f.effect)
	if !f.effect.altered {
		if t.encoded = f.head.Append(t.encoded[:0]); f.known && bytes.Equal(t.encoded, f.priorBytes) || !f.known && !f.head.Logged {
			return
		}
	}
	if f.known {
		t.out.heads.Superseded.Add(f.ordinal)
	}
	t.putHead(&f.head)
}

// applyAll applies a member's revisions where no log is kept.
func (f *folder) applyAll(worker int, rev *revision) error {
	boundary := f.fold.Boundary() // before this drop, so that its rows do not make each other stale
	for more, following := true, new(revision); more; rev, following = following, rev {
		var err error
		if more, err = f.next(following); err != nil {
			return err
		}
		if !f.date(rev, boundary, more) {
			continue
		}
		if _, err := f.apply(worker, rev); err != nil {
			return err
		}
	}
	return nil
}

// date settles when a revision takes effect, and reports whether it does. A full
// extract's own times count only between the member's last boundary and the drop's date.
func (f *folder) date(rev *revision, boundary int64, followed bool) bool {
	switch {
	case f.Shape.Fact:
		rev.At = f.rules.First
		return true
	case !f.in.Dated:
		rev.At = f.in.Time
		return true
	}
	latest := f.in.Time
	if latest%table.MicrosPerDay == 0 {
		latest += table.MicrosPerDay - 1
	}
	stale := rev.At <= boundary
	if stale || rev.At > latest {
		rev.At = f.in.Time
	}
	return !stale || !followed
}

// apply gives a revision to the rules, and reports whether it was not rejected.
func (f *folder) apply(worker int, rev *revision) (bool, error) {
	err := f.fold.Apply(diff.Revision{Kind: rev.Kind, At: rev.At, Row: rev.Row})
	if err != nil {
		var fixed *diff.FixedChange
		if !errors.As(err, &fixed) {
			return false, err
		}
		return false, f.refuseFixed(worker, rev, fixed)
	}
	// Releasing can touch the audit time of more rows, so it depends on the member alone.
	const mostPending = 1024
	if f.fold.Pending() >= mostPending {
		if err := f.fold.Release(); err != nil {
			return false, err
		}
	}
	if t := f.task; len(t.changes) >= t.mostChanges() || int64(t.arena.Size()) > 8*t.out.files.SpanSize() {
		// The arena is left to the garbage collector, as the rules still hold some of its rows.
		t.arena = table.Arena{}
		return true, t.flush(false)
	}
	return true, nil
}

func (f *folder) refuseFixed(worker int, rev *revision, fixed *diff.FixedChange) error {
	bad := reader.BadRow{File: "an earlier drop", Column: fixed.Column.Name, Reason: fmt.Sprintf("for %s in %s, %s", f.rules.DescribeKey(rev.Row), f.Shape.Name, fixed)}
	if rev.line > 0 {
		bad.File, bad.Line = f.in.File(stage.BlockOf(rev.position)), rev.line
	}
	if f.in.RejectFixed == nil {
		bad.Reason += ". Correct the file, give the column another role, or set `on_fixed_change: reject` or `keep`"
		return bad
	}
	if rev.line == 0 {
		return nil
	}
	f.task.tally.Rejected++
	bad.Text = table.Describe(f.rules.Schema()[:f.rules.Start(diff.Previous)], rev.Row)
	return f.in.RejectFixed(worker, rev.position, bad)
}
