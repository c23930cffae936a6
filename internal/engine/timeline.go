package engine

import (
	"fmt"
	"maps"
	"slices"

	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/job"
	"github.com/starload/starload/stage"
	"github.com/starload/starload/table"
)

// timeline is scratch tables that some drops have been loaded into afresh.
type timeline struct {
	*session
	job    *job.Job
	wanted []*dropFile
	work   *stage.Files
	from   int // the step whose tables it started from; 0 for the very start
	tables map[string]*tableState
	// before holds each table's present history under the job's shape, for its keys.
	before     map[string]*dimension.Snapshot
	former     map[string][]era
	narrowings map[string]*narrowing
	rejects    *rejectList
	read       int64
}

// checkpoint returns the latest step after which the tables were as loading the earliest
// of the wanted drops would leave them, and those tables.
func (s *session) checkpoint(j *job.Job, wanted []*dropFile) (int, map[string]*tableState, error) {
	steps, jobSum := s.manifest.Steps, sumOf(j.Recorded())
	ceiling := len(steps) // later replays have replaced the layers of the steps above it
	for k := len(steps); k > 0; k-- {
		st := steps[k-1]
		if k <= ceiling && st.Faithful && st.JobSum == jobSum && s.isPrefix(k, wanted) {
			if tables, err := s.tablesAfter(k, j); tables != nil || err != nil {
				return k, tables, err
			}
		}
		if st.Withdrew { // starting earlier would bring withdrawn keys back
			break
		}
		if st.Kind == kindReplay {
			ceiling = min(ceiling, st.From)
		}
	}
	return 0, nil, nil
}

// isPrefix reports whether the drops that counted after a step are the earliest of the wanted ones.
func (s *session) isPrefix(step int, wanted []*dropFile) bool {
	had := filter(s.manifest.Drops, func(d *dropFile) bool { return d.activeAt(step) })
	if len(had) == 0 {
		return !slices.ContainsFunc(wanted, func(d *dropFile) bool { return d.Pruned })
	}
	horizon := slices.MaxFunc(had, byTime).Time
	early := filter(wanted, func(d *dropFile) bool { return d.Time <= horizon || d.Pruned })
	return len(early) == len(had) && !slices.ContainsFunc(early, func(d *dropFile) bool { return !d.activeAt(step) })
}

// tablesAfter returns the job's tables as they were after a step, or nil if that is no longer known.
func (s *session) tablesAfter(step int, j *job.Job) (map[string]*tableState, error) {
	var d detail
	if err := s.files.ReadJSON(s.manifest.Steps[step-1].Detail, &d); err != nil {
		return nil, err
	}
	tables := map[string]*tableState{}
	for _, def := range j.Tables {
		now := s.manifest.Tables[def.Name]
		if now == nil || now.incompatible(def) != "" || (now.Snapshot == nil) != (d.Outlines[def.Name] == nil) {
			return nil, nil
		}
		then := &tableState{Columns: now.Columns}
		if now.Snapshot != nil {
			if then.Snapshot = now.Snapshot.AsOf(step, d.Outlines[def.Name]); then.Snapshot == nil {
				return nil, nil
			}
		}
		for _, u := range now.Units {
			loaded := slices.ContainsFunc(s.manifest.Drops, func(d *dropFile) bool { return d.Time == u.Time && d.activeAt(step) })
			if loaded && u.Written > step {
				return nil, nil
			}
			if loaded {
				then.Units = append(then.Units, new(*u))
			}
		}
		tables[def.Name] = then
	}
	return tables, nil
}

// start returns a table as it was before any drop that is still staged.
func (s *session) start(def *job.Table) (*tableState, error) {
	now, then, base := s.manifest.Tables[def.Name], &tableState{}, s.manifest.Base
	pruned := base != nil && slices.ContainsFunc(s.manifest.Drops, func(d *dropFile) bool {
		return d.Pruned && d.Retired == 0 && slices.ContainsFunc(def.Flows, func(f *job.Flow) bool { return f.Source.Name == d.Source })
	})
	switch {
	case now == nil && pruned:
		return nil, fmt.Errorf("%s is new, and its past is in drops that were pruned. Let `starload run` start it from the next drop; a replay after that adds the drops since %s", def.Name, table.Moment(base.Before))
	case now == nil:
		return then, nil
	case base != nil && base.Tables[def.Name] != nil:
		then.Snapshot = base.Tables[def.Name]
	case now.Adoption != nil:
		then.Snapshot = now.Adoption.Snapshot
	}
	for _, u := range now.Units {
		if base != nil && u.Time < base.Before {
			then.Units = append(then.Units, new(*u))
		}
	}
	reason := now.incompatible(def)
	if then.Snapshot != nil && def.Shape != nil && !now.Foreign {
		reason = def.Shape.Incompatible(then.Snapshot.Shape)
	}
	if reason != "" && (then.Snapshot != nil || len(then.Units) > 0) {
		return nil, fmt.Errorf("%s cannot be replayed: %s, and its early history was adopted or pruned, so it cannot be worked out again. Undo that change, or load it as a table of another name", def.Name, reason)
	}
	return then, nil
}

// newTimeline sets up the tables from which the wanted drops will be loaded.
func (s *session) newTimeline(j *job.Job, wanted []*dropFile) (*timeline, error) {
	t := &timeline{session: s, job: j, wanted: wanted, work: s.files.ScratchSegments(), before: map[string]*dimension.Snapshot{}, former: map[string][]era{}}
	var err error
	if t.from, t.tables, err = s.checkpoint(j, wanted); err != nil {
		return nil, err
	}
	if t.tables == nil {
		t.tables = map[string]*tableState{}
	}
	for _, def := range j.Tables {
		if t.from == 0 {
			if t.tables[def.Name], err = s.start(def); err != nil {
				return nil, err
			}
		}
		if t.former[def.Name], err = t.eras(def); err != nil {
			return nil, err
		}
		if err := t.inherit(def); err != nil {
			return nil, err
		}
	}
	return t, nil
}

// inherit gives a scratch table the present one's retired columns and keys.
func (t *timeline) inherit(def *job.Table) (err error) {
	now, scratch := t.manifest.Tables[def.Name], t.tables[def.Name]
	if scratch.NextKey = 1; now == nil {
		reshape(scratch, def)
		return nil
	}
	scratch.NextKey, scratch.Adoption = now.NextKey, now.Adoption
	switch {
	case now.incompatible(def) != "":
		if reshape(scratch, def); now.Snapshot != nil && def.Shape != nil {
			t.before[def.Name], err = now.Snapshot.Rekeyed(t.ctx, t.work, scratch.Snapshot.Shape)
		}
	case def.Shape == nil:
		scratch.Columns = now.Columns
		reshape(scratch, def)
	default:
		t.before[def.Name] = now.Snapshot.Reshaped(def.Shape)
		scratch.Snapshot = scratch.Snapshot.Reshaped(t.before[def.Name].Shape)
	}
	return err
}

// load takes the drops that the starting tables lack through them, night by night.
func (t *timeline) load() error {
	nights := map[int64][]*dropFile{}
	var drops []*dropFile
	for _, d := range t.wanted {
		if d.Pruned || t.from > 0 && d.activeAt(t.from) {
			drops = append(drops, d)
		} else {
			nights[d.Time] = append(nights[d.Time], d)
		}
	}
	times := slices.Sorted(maps.Keys(nights))
	if len(times) == 0 && t.from == 0 { // for the calendars and unknown members
		times = []int64{t.latest()}
	}
	stored, sieves, spareMemory := t.manifest.refs(), map[string]*stage.SpareSieve{}, t.Limits.Memory/4
	for _, def := range t.job.Tables {
		sieves[def.Name] = &stage.SpareSieve{Memory: &spareMemory}
		defer sieves[def.Name].Close()
	}
	for i, at := range times {
		drops = append(drops, nights[at]...)
		n := &night{session: t.session, job: t.job, tables: t.tables, work: t.work, step: t.from + 1 + i, time: at, drops: drops, before: t.before, eras: t.former, sieves: sieves, narrowings: t.narrowings, rejects: t.rejects}
		earlier := t.snapshotRefs()
		if err := n.load(nights[at]); err != nil {
			return fmt.Errorf("replaying %s: %w", table.Moment(at), err)
		}
		for _, f := range n.feeds {
			t.read += f.read
		}
		kept := t.snapshotRefs()
		for _, narrowing := range t.narrowings {
			kept = append(kept, narrowing.refs()...)
		}
		t.work.Remove(filter(earlier, func(ref stage.Ref) bool { return !slices.Contains(kept, ref) && !slices.Contains(stored, ref) }))
	}
	return nil
}

func (t *timeline) snapshotRefs() (refs []stage.Ref) {
	for _, state := range t.tables {
		refs = append(refs, state.Snapshot.Refs()...)
	}
	return refs
}
