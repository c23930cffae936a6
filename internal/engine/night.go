package engine

import (
	"fmt"
	"slices"

	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/flow"
	"github.com/starload/starload/internal/job"
	"github.com/starload/starload/stage"
	"github.com/starload/starload/table"
)

// night takes the drops of one time through the tables. A run has one for each batch; a
// replay goes through many, on scratch tables.
type night struct {
	*session
	job    *job.Job
	tables map[string]*tableState
	work   *stage.Files // where snapshots' layers go
	step   int
	time   int64
	drops  []*dropFile // all that count, up to and including this night's
	batch  *batch      // nil in a replay
	// before holds, in a replay, the histories whose keys are kept.
	before     map[string]*dimension.Snapshot
	eras       map[string][]era             // in a replay, by table
	sieves     map[string]*stage.SpareSieve // likewise
	narrowings map[string]*narrowing        // likewise
	rejects    *rejectList

	feeds         map[string]*feed
	tallies       map[string]*dimension.Tally
	indexes       map[any]*flow.Index // by *job.Table or *job.Lookup
	indexMemory   int64
	usedAllowance bool
}

// incompatible says why a stored table cannot go on under a job's definition, or is empty.
func (t *tableState) incompatible(def *job.Table) string {
	switch {
	case t == nil:
		return ""
	case (t.Snapshot == nil) != (def.Shape == nil):
		return "it has gained or lost its key"
	case def.Shape == nil:
		return dimension.Narrowed(t.Columns, def.Columns)
	case def.Shape.Meta != t.Snapshot.Shape.Meta && def.Shape.Incompatible(t.Snapshot.Shape) == "":
		return "its `meta` has changed"
	}
	return def.Shape.Incompatible(t.Snapshot.Shape)
}

// reshape makes a table, which may be new, follow a compatible definition.
func reshape(t *tableState, def *job.Table) *tableState {
	if t == nil {
		t = &tableState{NextKey: 1}
	}
	if def.Shape != nil {
		t.Snapshot = t.Snapshot.Reshaped(def.Shape)
	} else {
		retired := filter(t.Columns, func(f table.Field) bool { return def.Columns.Index(f.Name) < 0 })
		t.Columns = slices.Concat(def.Columns, retired)
	}
	return t
}

// prepare brings every table up to the job file, and merges the layers that are due.
func (n *night) prepare() error {
	// A replay merges its layers at the end, so only a long one needs to on the way.
	const replayedNightsToMerge = 16
	merges := n.batch != nil || (n.step-1)%replayedNightsToMerge == 0
	n.tallies = map[string]*dimension.Tally{}
	for _, def := range n.job.Tables {
		t := reshape(n.tables[def.Name], def)
		if n.tables[def.Name], n.tallies[def.Name] = t, dimension.NewTally(); t.Snapshot != nil && merges {
			if err := t.Snapshot.Compact(n.ctx, n.work, n.step-1); err != nil {
				return err
			}
		}
		n.batch.open(def.Name, t)
	}
	return nil
}

// fill sends the target all the rows of the tables that it lacks.
func (n *night) fill() error {
	if err := n.prepare(); err != nil {
		return err
	}
	for _, def := range n.job.Tables {
		if t := n.tables[def.Name]; t.InTarget == nil {
			if err := n.batch.sendAll(def.Name, t); err != nil {
				return err
			}
		}
	}
	return nil
}

// load takes the files through the tables.
func (n *night) load(files []*dropFile) error {
	if err := n.prepare(); err != nil {
		return err
	}
	n.feeds, n.indexes, n.indexMemory = map[string]*feed{}, map[any]*flow.Index{}, n.Limits.Memory/4
	defer func() {
		for _, index := range n.indexes {
			index.Close()
		}
	}()
	for i, source := range n.job.Sources {
		if own := filter(files, func(d *dropFile) bool { return d.Source == source.Name }); len(own) > 0 {
			f := n.newFeed(source, own)
			f.number, f.counts, n.feeds[source.Name] = n.step*len(n.job.Sources)+i, true, f
			f.fresh = n.batch != nil || slices.ContainsFunc(own, func(d *dropFile) bool { return d.Raw == nil })
		}
	}
	for _, def := range n.job.Tables {
		load := n.loadDimension
		if def.Fact {
			load = n.loadFact
		}
		if err := load(def); err != nil {
			return err
		}
	}
	for _, source := range n.job.Sources {
		if err := n.finishFeed(n.feeds[source.Name]); err != nil {
			return err
		}
	}
	n.batch.count(n)
	return nil
}

// finishFeed stages a drop that no table has read.
func (n *night) finishFeed(f *feed) error {
	if f == nil {
		return nil
	}
	if !f.scanned && f.fresh {
		if err := f.scan(&flow.Turns{}, ignoreBlock); err != nil {
			return err
		}
	}
	return f.checkBadRows()
}

// open returns a table ready to be changed.
func (n *night) open(name string) dimension.Table {
	t := n.tables[name]
	return dimension.Table{Snapshot: t.Snapshot, Files: n.work, Step: n.step, Now: n.time, NextKey: &t.NextKey, Bulks: n.batch.bulksOf(name), Before: n.before[name], Sieve: n.sieves[name]}
}

// record adds a change set to the batch.
func (n *night) record(name string, result *dimension.Result) {
	n.tallies[name].Add(result.Tally)
	n.batch.addSegment(name, result.Segment)
}

// newRun returns a drop's way into a table, under the job and the variables that go with the drop.
func (n *night) newRun(def *job.Table, f *feed, made *step) (*flow.Run, error) {
	j, err := n.jobOf(n.job, made, f.files[0].Set)
	if err != nil {
		return nil, err
	}
	if def = j.Table(def.Name); def == nil {
		return nil, nil
	}
	i := slices.IndexFunc(def.Flows, func(fl *job.Flow) bool { return fl.Source.Name == f.source.Name })
	if i < 0 {
		return nil, nil
	}
	f.source = def.Flows[i].Source
	run := &flow.Run{Table: def, Flow: def.Flows[i], Target: n.job.Target, Files: n.work, Scan: f.scan, Batch: f.files[0].Batch, Time: f.files[0].Time, Infer: n.infer}
	run.Index = func(l *job.Lookup) (*flow.Index, error) { return n.index(l, run.Time) }
	run.Reject = func(worker int, r flow.Reject) error { return f.reject(worker, r, true) }
	return run, nil
}

// each takes a drop through a flow, and then checks its bad rows.
func (n *night) each(run *flow.Run, f *feed, visit flow.Visit) error {
	if err := run.Each(n.ctx, visit); err != nil {
		return err
	}
	return f.checkBadRows()
}

func (n *night) countRun(run *flow.Run) {
	n.tallies[run.Table.Name].Counts.Add(dimension.Counts{Read: run.Read.Load(), Filtered: run.Filtered.Load(), Rejected: run.Rejected.Load()})
}

func optionalColumns(def *job.Table) (names []string) {
	for _, fl := range def.Flows {
		for c, from := range fl.Outputs {
			if fl.Optional[from] {
				names = append(names, def.Schema[c].Name)
			}
		}
	}
	return names
}

func (n *night) loadDimension(def *job.Table) (err error) {
	t := n.tables[def.Name]
	for _, e := range n.eras[def.Name] {
		if err := n.loadEra(def, e); err != nil {
			return err
		}
	}
	if def.Days != nil {
		err = n.loadCalendar(def)
	} else if f := n.feeds[def.Flows[0].Source.Name]; f != nil && (t.Adoption == nil || f.files[0].Step > t.Adoption.Step) {
		err = n.loadMembers(def, f, nil)
	}
	if err != nil || def.Unknown == nil || t.Snapshot.Unknown == sumOf(def.Unknown) {
		return err
	}
	result, err := n.open(def.Name).SetUnknown(n.ctx, def.Unknown)
	if err == nil {
		t.Snapshot.Unknown = sumOf(def.Unknown)
		n.record(def.Name, result)
	}
	return err
}

// loadMembers reads the drop with the job file of the step made, or if that is nil, with the present one.
func (n *night) loadMembers(def *job.Table, f *feed, made *step) error {
	t, source := n.open(def.Name), f.source
	if until := t.AdoptedUntil; until != nil && !t.Shape.Logged && flow.EndOfDay(n.time) < *until {
		return fmt.Errorf("%s is older than the adopted history of %s, which goes on to %s. Remove it, or %s", n.names(f.files), def.Name, table.Moment(*until), f.wayToLeaveOut())
	}
	if end := t.Shape.OpenEnd; end != nil && n.time >= *end || n.time < t.Shape.Rules.First {
		return fmt.Errorf("the date of %s is not between `validity.first` and `validity.open` of %s. Rename it, or %s", n.names(f.files), def.Name, f.wayToLeaveOut())
	}
	state := n.tables[def.Name]
	if state.Loaded != nil && n.time < *state.Loaded {
		return fmt.Errorf("%s is older than the last drop that %s took from its earlier source, of %s. To go on from there, %s. To start over from %s, load it as a table of another name",
			n.names(f.files), def.Name, table.Moment(*state.Loaded), f.wayToLeaveOut(), source.Name)
	}
	state.Loaded = new(n.time)
	run, err := n.newRun(def, f, made)
	if err != nil {
		return err
	}
	adapters := make([]adapter, n.Limits.Threads)
	in := &dimension.Input{
		File: f.fileOf, Size: f.size(), Time: n.time, Full: source.Full(), Dated: source.ChangedAt != "", Duplicates: source.Duplicates, Optional: optionalColumns(def),
		Scan: func(visit func(int, *dimension.Rows) error) error {
			return n.each(run, f, func(worker int, rows *dimension.Rows, _ *flow.Turns) error {
				adapted := *rows
				if !rows.Rejected {
					adapted.Columns = adapters[worker].adapt(run.Table.Schema, rows.Columns, def.Schema)
				}
				return visit(worker, &adapted)
			})
		},
	}
	if def.RejectFixed {
		in.RejectFixed = f.rejectChosen
	}
	narrowing, live, load, narrowed := n.narrowings[def.Name], t.Live, t.Load, false
	covered := narrowing.covers(n.time)
	if covered {
		in.Only, narrowed = narrowing.affected, true
	} else if n.repeatsFirstNight(t) && !narrowing.needsChanges(n.time) {
		load = t.LoadFirst
	} else if in.Only, narrowed, err = narrowing.changing(f.files); err != nil {
		return err
	}
	if narrowed && len(in.Only) == 0 {
		return countBadRows(source, in)
	}
	result, err := load(n.ctx, in)
	if err != nil {
		return err
	}
	if covered {
		return narrowing.checkDeletes(f.files, result.Absent)
	}
	narrowing.note(n.time, result.Segment)
	n.record(def.Name, result)
	if n.countRun(run); result.Distrusted && f.fresh {
		n.note("%s: a rejected row's key could not be read, so this drop deletes nobody", def.Name)
	}
	return n.checkDeletes(def, f, result.Absent, live)
}

// countBadRows goes through a drop that changes no member, as its tables share the limit on those.
func countBadRows(source *job.Source, in *dimension.Input) error {
	if source.MaxRejects == (job.Share{}) { // so its run met none
		return nil
	}
	return in.Scan(func(int, *dimension.Rows) error { return nil })
}

// repeatsFirstNight reports whether a replay is about to begin a table at the time that its history begins.
func (n *night) repeatsFirstNight(t dimension.Table) bool {
	if len(t.History)+len(t.Heads) > 0 || t.Before == nil || len(t.Before.History) == 0 {
		return false
	}
	first := t.Before.History[0].From
	return first > 0 && n.manifest.Steps[first-1].Time == n.time
}

func deletesTooMany(def *job.Table, deleted, live int64) bool {
	const alwaysAllowed = 10
	return deleted > alwaysAllowed && def.MaxDeletes.Exceeded(deleted, live)
}

func (n *night) checkDeletes(def *job.Table, f *feed, deleted, live int64) error {
	var problem string
	switch {
	case !f.source.Full():
	case f.read == 0:
		problem = fmt.Sprintf("has no rows, and as a full extract it would leave %s without members", def.Name)
	case deletesTooMany(def, deleted, live):
		problem = fmt.Sprintf("would delete %d of the %d live members of %s, more than the %s that `max_deletes` allows", deleted, live, def.Name, def.MaxDeletes)
	}
	if problem == "" || slices.ContainsFunc(f.files, func(d *dropFile) bool { return d.AllowDeletes }) {
		return nil
	}
	if !n.AllowDeletes {
		return fmt.Errorf("%s %s. If that is right, run again with --allow-deletes. If not, replace the file or %s", n.names(f.files), problem, f.wayToLeaveOut())
	}
	n.usedAllowance, f.files[0].AllowDeletes = true, true
	return nil
}
