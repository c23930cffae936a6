package engine

import (
	"fmt"
	"math"
	"slices"

	"github.com/starload/starload/internal/job"
	"github.com/starload/starload/reader"
	"github.com/starload/starload/table"
)

// era is the drops that a dimension took from a source that it no longer names.
type era struct {
	made  *step // the last whose job file named that source
	def   *job.Table
	drops []*dropFile
}

// eras returns a table's drops from earlier sources. Those of a time that a later source
// covers are left out, so that a wrong source can be put right.
func (t *timeline) eras(def *job.Table) (eras []era, err error) {
	seen, covered := map[string]bool{}, int64(math.MaxInt64)
	cover := func(name string) {
		seen[name] = true
		for _, d := range filter(t.wanted, func(d *dropFile) bool { return d.Source == name }) {
			covered = min(covered, d.Time)
		}
	}
	for _, fl := range def.Flows {
		cover(fl.Source.Name)
	}
	steps := t.manifest.Steps
	for i, st := range slices.Backward(steps) {
		if i+1 < len(steps) && st.JobSum == steps[i+1].JobSum {
			continue
		}
		j, err := t.jobOf(t.job, st, nil)
		if err != nil {
			return nil, err
		}
		was := j.Table(def.Name)
		if was == nil || def.Days != nil || slices.ContainsFunc(was.Flows, func(fl *job.Flow) bool { return seen[fl.Source.Name] }) {
			continue
		}
		for _, fl := range was.Flows {
			name, until := fl.Source.Name, int64(math.MinInt64)
			for _, d := range filter(t.manifest.Drops, func(d *dropFile) bool { return d.Source == name && d.Step <= i+1 }) {
				until = max(until, d.Time)
			}
			e := era{st, was, filter(t.wanted, func(d *dropFile) bool { return d.Source == name && !d.Pruned && d.Time <= until && d.Time < covered })}
			if cover(name); len(e.drops) > 0 {
				if err := e.check(def); err != nil {
					return nil, err
				}
				eras = append(eras, e)
			}
		}
	}
	return eras, nil
}

// check refuses an era whose rows the table, as it now is, cannot take.
func (e era) check(def *job.Table) error {
	source, reason := e.drops[0].Source, "its past would be lost"
	switch {
	case def.Fact && e.def.Fact:
		return fmt.Errorf("%s has facts from %s, a source that it no longer names, and they would be lost. List both under its `source`, or withdraw those drops with `starload replay --without %[2]s=DATE`", def.Name, source)
	case def.Fact || e.def.Fact:
	case e.def.Shape.Logged && !def.Shape.Logged:
		reason = "only that source has dated changes"
	default:
		then := *e.def.Shape // periods are worked out anew, so only the columns must fit
		then.Rules.Days, then.Rules.First, then.Rules.FirstAtChange = def.Shape.Rules.Days, def.Shape.Rules.First, def.Shape.Rules.FirstAtChange
		then.OpenEnd, then.Inclusive = def.Shape.OpenEnd, def.Shape.Inclusive
		if reason = def.Shape.Incompatible(&then); reason == "" {
			return nil
		}
	}
	return fmt.Errorf("%s cannot be replayed: its early history came from the source %s, and %s. Undo that change, or load it as a table of another name", def.Name, source, reason)
}

// loadEra takes tonight's drop of an earlier source into a dimension, as the job file of that time read it.
func (n *night) loadEra(def *job.Table, e era) error {
	files := filter(e.drops, func(d *dropFile) bool { return d.Time == n.time })
	t := n.tables[def.Name]
	if len(files) == 0 || t.Adoption != nil && files[0].Step <= t.Adoption.Step {
		return nil
	}
	if !n.canLookUp(e.def.Flows[0]) {
		return fmt.Errorf("%s cannot be replayed: its early history came from the source %s, with lookups that have changed since. Undo that change, or load it as a table of another name", def.Name, files[0].Source)
	}
	then := *def.Shape
	then.Logged = e.def.Shape.Logged
	t.Snapshot = t.Snapshot.Reshaped(&then)
	defer reshape(t, def)
	return n.loadMembers(def, n.newFeed(e.def.Flows[0].Source, files), e.made)
}

// specFor returns how to read a file. It may lack the columns that were added to the job
// after its time, unless it is of the latest drop, which shows that their names are right.
func (f *feed) specFor(file *dropFile) (*reader.Spec, error) {
	spec, steps := f.source.Spec, f.manifest.Steps
	own := filter(f.manifest.Drops, func(d *dropFile) bool { return d.Source == file.Source })
	loaded := filter(own, func(d *dropFile) bool {
		return d.Time >= file.Time && d.Step <= len(steps) && steps[d.Step-1].Kind == kindLoad
	})
	if len(loaded) == 0 || !slices.ContainsFunc(own, func(d *dropFile) bool { return d.Retired == 0 && d.Time > file.Time }) {
		return &spec, nil
	}
	j, err := f.jobOf(f.job, steps[slices.MinFunc(loaded, byTime).Step-1], nil)
	if err != nil {
		return nil, err
	}
	then, now := j.Source(file.Source).Schema(), spec.Schema()
	if slices.ContainsFunc(then, func(c table.Field) bool { return now.Index(c.Name) < 0 }) {
		return &spec, nil // a new name may be that of an old column, whose values must not be lost
	}
	spec.Columns = slices.Clone(spec.Columns)
	for i, c := range spec.Columns {
		spec.Columns[i].Optional = c.Optional || then.Index(c.Name) < 0
	}
	return &spec, nil
}
