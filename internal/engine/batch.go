package engine

import (
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/job"
	"github.com/starload/starload/stage"
	"github.com/starload/starload/table"
	"github.com/starload/starload/writer"
)

// change is what a batch does to one table. The state keeps it, to write the batch again.
type change struct {
	writer.TableChange
	// A table with a shape has change sets; with Backfill, their inserts fill in those columns.
	Shape    *dimension.Shape `json:"shape,omitempty"`
	Segments []*stage.Segment `json:"segments,omitempty"`
	Backfill []string         `json:"backfill,omitempty"`
	// Any other loses the rows of some batch_ids, and gains units.
	Columns  table.Schema  `json:"columns,omitempty"`
	Deleted  map[int]int64 `json:"deleted,omitempty"`
	Inserted []*unit       `json:"inserted,omitempty"`

	state   *tableState
	earlier []*stage.Segment
	bulks   *dimension.Bulks
	facts   *factSink
	counts  dimension.Counts
}

// batch is a step on its way to being committed and published. A nil batch takes nothing.
type batch struct {
	*session
	step     *step
	number   int // of the step
	order    []string
	changes  map[string]*change
	attached map[string]stage.Ref
	rejects  *rejectList
	outbox   *outbox // nil when nothing is to be published
	read     int64
	adopted  string // the checksum of an adopted file
}

func sameDatabase(a, b writer.Target) bool { return a.Dialect == b.Dialect && a.Schema == b.Schema }

func (s *session) newBatch(kind string, j *job.Job, at int64) (b *batch, err error) {
	m, recorded := s.manifest, j.Recorded()
	b = &batch{session: s, number: len(m.Steps) + 1, changes: map[string]*change{}, attached: map[string]stage.Ref{}}
	b.step = &step{Kind: kind, Batch: m.lastBatch().Batch + 1, Time: at, Target: j.Target, JobSum: sumOf(recorded), Faithful: true}
	if n := len(m.Steps); n > 0 {
		b.step.Faithful = m.Steps[n-1].Faithful && m.Steps[n-1].JobSum == b.step.JobSum
	}
	if i := slices.IndexFunc(m.Steps, func(st *step) bool { return st.JobSum == b.step.JobSum }); i >= 0 {
		b.step.Job = m.Steps[i].Job
	} else if b.step.Job, err = s.files.Write("job.json", recorded); err != nil {
		return nil, err
	}
	if !s.DryRun && !s.rebuilding {
		b.outbox = s.newOutbox(b.step)
	}
	b.rejects = &rejectList{s.files.NewSorter(s.Limits.Memory / 32)}
	return b, nil
}

func (b *batch) close() {
	b.rejects.sorter.Close()
	b.outbox.discard()
}

// open starts a table's change, for the table as it now is.
func (b *batch) open(name string, t *tableState) *change {
	if b == nil {
		return nil
	}
	c := &change{state: t, Columns: t.Columns, TableChange: writer.TableChange{Before: t.InTarget, After: job.FactTable(name, t.Columns), Adopted: t.Foreign}}
	if t.Snapshot != nil {
		c.Shape, c.After, c.earlier = t.Snapshot.Shape, t.Snapshot.Shape.Table(), t.Snapshot.Segments()
	}
	b.changes[name], b.order = c, append(b.order, name)
	b.outbox.open(c)
	return c
}

func (b *batch) bulksOf(name string) *dimension.Bulks {
	if b == nil {
		return nil
	}
	return b.changes[name].bulks
}

// addSegment records a change set whose rows went to the bulk files as it was made.
func (b *batch) addSegment(name string, segment *stage.Segment) {
	if b != nil && segment != nil {
		b.changes[name].Segments = append(b.changes[name].Segments, segment)
	}
}

// sendSegments records stored change sets, and writes them to the bulk files.
func (b *batch) sendSegments(name string, segments ...*stage.Segment) error {
	for _, segment := range segments {
		b.addSegment(name, segment)
	}
	return b.outbox.send(b.changes[name], segments, nil)
}

// sendAll sends every row of a table.
func (b *batch) sendAll(name string, t *tableState) error {
	c := b.changes[name]
	if t.Snapshot == nil {
		for _, u := range t.Units {
			c.Inserted, c.counts.Appended = append(c.Inserted, u), c.counts.Appended+u.Rows.Rows
		}
		return b.outbox.send(c, nil, t.Units)
	}
	if err := t.Snapshot.Flatten(b.ctx, b.files, b.number); err != nil {
		return err
	}
	c.counts.Appended, c.earlier = t.Snapshot.Versions, nil
	return b.sendSegments(name, t.Snapshot.Segments()...)
}

// repair deletes the old facts of some batch_ids and sends the new ones.
func (b *batch) repair(name string, old, next []*unit, ids []int, tally *dimension.Tally) error {
	c := b.changes[name]
	c.Deleted = map[int]int64{}
	for _, u := range old {
		if slices.Contains(ids, u.Batch) && u.Rows.Rows > 0 {
			c.Deleted[u.Batch], tally.Withdrawn = c.Deleted[u.Batch]+u.Rows.Rows, tally.Withdrawn+u.Rows.Rows
		}
	}
	units := filter(next, func(u *unit) bool { return slices.Contains(ids, u.Batch) && !slices.Contains(c.Inserted, u) })
	for _, u := range units {
		c.Inserted, tally.Appended = append(c.Inserted, u), tally.Appended+u.Rows.Rows
	}
	return b.outbox.send(c, nil, units)
}

// count takes over a night's figures.
func (b *batch) count(n *night) {
	if b == nil {
		return
	}
	for name, tally := range n.tallies {
		b.changes[name].counts.Add(tally.Counts)
		b.step.Withdrew = b.step.Withdrew || tally.Withdrawn > 0 && !n.job.Table(name).Fact
	}
	for _, f := range n.feeds {
		b.read += f.read
	}
}

// matters reports whether the target would notice the change.
func (c *change) matters() bool {
	hasRows := len(c.Segments)+len(c.Deleted) > 0 || slices.ContainsFunc(c.Inserted, func(u *unit) bool { return u.Rows.Rows > 0 })
	return hasRows || c.Recreate || c.Before == nil || c.RowsBefore != nil || !reflect.DeepEqual(*c.Before, c.After)
}

// finish commits the step and publishes its batch. A replay that changes no table has none.
func (b *batch) finish() error {
	m, last := b.manifest, b.manifest.lastBatch()
	d := &detail{Attached: b.attached, Outlines: map[string]*dimension.Snapshot{}}
	if sameDatabase(last.Target, b.step.Target) {
		d.After = last.ID
	}
	for _, name := range b.order {
		if c := b.changes[name]; c.matters() {
			d.Changes, c.state.InTarget = append(d.Changes, c), &c.After
		}
	}
	for name, t := range m.Tables {
		if t.Snapshot != nil {
			d.Outlines[name] = t.Snapshot.Outline()
		}
	}
	summary := b.summarize()
	rejects, err := b.rejects.write(b.ctx, b.files, summary)
	if err != nil {
		return err
	} else if rejects != nil {
		d.Attached["rejects.csv"] = *rejects
	}
	if b.step.Kind == kindReplay && len(d.Changes) == 0 && rejects == nil {
		b.step.Batch, summary.Batch, summary.Folder = 0, 0, ""
		b.outbox.discard()
		b.outbox = nil
	} else {
		b.identify(last, summary)
	}
	if err := b.explain(summary); err != nil {
		return err
	}
	if err := b.outbox.complete(d, summary); err != nil {
		return err
	}
	summary.stop(b.read)
	if err := b.keep(d, summary); err != nil {
		return err
	}
	if err := b.commit(b.outbox.wait); err != nil {
		return err
	}
	if err := b.outbox.publish(); err != nil {
		return err
	}
	if summary.stop(b.read); b.Report != nil && !b.rebuilding && summary.Batch > 0 {
		b.Report(summary)
	}
	b.attempt = Summary{Kind: b.attempt.Kind, Started: time.Now().UTC()}
	return nil
}

// identify names the batch after all that it follows from, so that the same drops give the same scripts.
func (b *batch) identify(last *step, summary *Summary) {
	var sums []string
	for _, d := range b.manifest.active() {
		if d.Step == b.number || b.step.Kind == kindReplay {
			sums = append(sums, d.Source+d.Sum+sumOf(d.Time, d.Set))
		}
	}
	slices.Sort(sums)
	if b.step.ID = sumOf(last.ID, b.step.Kind, b.step.Time, b.step.JobSum, b.step.Target.Schema, sums, summary.Tables, b.adopted); b.manifest.JobID == "" {
		b.manifest.JobID = b.step.ID
	}
}

func (b *batch) keep(d *detail, summary *Summary) (err error) {
	b.step.Files = slices.Collect(maps.Values(d.Attached))
	for _, c := range d.Changes {
		for _, segment := range c.Segments {
			b.step.Files = append(b.step.Files, segment.Refs()...)
		}
		for _, u := range c.Inserted {
			b.step.Files = append(b.step.Files, u.Rows.Refs()...)
		}
	}
	if b.step.Detail, err = b.files.WriteJSON("batch", d); err == nil {
		b.step.Summary, err = b.files.WriteJSON("summary", summary)
	}
	b.manifest.Steps = append(b.manifest.Steps, b.step)
	return err
}

// explain adds samples of the changes to a dry run's summary.
func (b *batch) explain(summary *Summary) (err error) {
	for i := 0; b.DryRun && err == nil && i < len(summary.Tables); i++ {
		if c := b.changes[summary.Tables[i].Table]; len(c.Segments) > 0 && b.step.Kind != kindFill {
			summary.Tables[i].Explanation, err = c.Shape.Explain(b.ctx, b.files, c.earlier, slices.Concat(c.earlier, c.Segments))
		}
	}
	return err
}
