package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/job"
	"github.com/starload/starload/reader"
	"github.com/starload/starload/stage"
	"github.com/starload/starload/table"
	"github.com/starload/starload/writer"
)

// Replay works the tables out again from staging, with the job file as it now is, plus
// late and corrected drops, less the named ones. It emits the differences as one batch.
// Each of without is DATE or SOURCE=DATE.
func Replay(ctx context.Context, cfg Config, without []string) error {
	return writing(ctx, cfg, kindReplay, func(s *session) error {
		if len(s.manifest.Steps) == 0 {
			s.note("nothing has been loaded, so there is nothing to replay")
			return nil
		}
		// Checking the whole state takes long, so it waits until there is a reason or nothing else to do.
		steps, config := len(s.manifest.Steps), s.Config
		err := s.replay(without)
		if err == nil && len(s.manifest.Steps) > steps || err != nil && !errors.As(err, new(*stage.DamageError)) {
			return err
		}
		s.files.Abandon()
		s.manifest, s.Config = newManifest(), config
		if err := s.loadManifest(); err != nil {
			return err
		}
		rebuilt, rebuildErr := s.rebuildIfDamaged()
		switch {
		case rebuildErr != nil:
			return rebuildErr
		case err != nil && rebuilt:
			err = s.replay(without)
		}
		if err == nil && len(s.manifest.Steps) == steps {
			s.note("nothing to correct")
		}
		return err
	})
}

func (s *session) replay(without []string) error {
	if err := cmp.Or(s.checkSourcesKept(), s.checkNames()); err != nil {
		return err
	}
	if err := s.publishMissing(); err != nil {
		return err
	}
	number := len(s.manifest.Steps) + 1
	arrivals, _, err := s.discover()
	if err != nil {
		return err
	}
	if err := s.withdraw(without, number); err != nil {
		return err
	}
	fresh, err := s.admit(arrivals, number)
	if err != nil {
		return err
	}
	at := s.latest()
	for _, file := range fresh {
		at = max(at, file.Time)
	}
	return s.replayStep(s.job, at, fresh, false)
}

func (s *session) needsPruned(at int64) error {
	if base := s.manifest.Base; base != nil && at < base.Before {
		return fmt.Errorf("the staging before %s was pruned, so %s can no longer be replayed", table.Moment(base.Before), table.Moment(at))
	}
	return nil
}

func (s *session) withdraw(without []string, step int) error {
	for _, argument := range without {
		source, date, named := strings.Cut(argument, "=")
		if !named {
			source, date = "", argument
		}
		from, err := job.Moment(date)
		if err != nil {
			return usage("--without %q: give a date, as in 2027-01-02, or SOURCE=DATE", argument)
		}
		until := asOfLimit(from)
		if strings.Contains(date, ":") { // midnight, spelled out, is not the whole day
			until = from
		}
		files := filter(s.manifest.Drops, func(d *dropFile) bool {
			return (d.Retired == 0 || d.Withdrawn) && d.Time >= from && d.Time <= until && (source == "" || d.Source == source)
		})
		if len(files) == 0 {
			return usage("--without %s: no such drop was loaded. `starload log` lists those that were", argument)
		}
		for _, d := range filter(files, func(d *dropFile) bool { return d.Retired == 0 }) {
			if err := s.needsPruned(d.Time); err != nil {
				return err
			}
			d.Retired, d.Withdrawn = step, true
		}
	}
	return nil
}

// admit adds the late and corrected drops to the manifest. A known name replaces that part.
func (s *session) admit(arrivals map[string][]*arrival, step int) (fresh []*dropFile, err error) {
	for _, source := range s.job.Sources {
		for _, a := range filter(arrivals[source.Name], func(a *arrival) bool { return a.late || a.corrects }) {
			loaded := filter(s.manifest.active(), func(d *dropFile) bool { return d.Source == source.Name && d.Time == a.time })
			switch err := s.needsPruned(a.time); {
			case err != nil:
				return nil, fmt.Errorf("%s: %w. Leave it out with `starload skip FILE`", s.names(a.files), err)
			case a.refusal != nil:
				return nil, a.refusal
			case a.waiting != "":
				s.note("%s: the drop of %s waits for %s", source.Name, table.Moment(a.time), a.waiting)
				continue
			}
			for _, file := range a.files {
				if file.Step, file.Batch, file.Set = step, s.manifest.lastBatch().Batch+1, s.Set; len(loaded) > 0 {
					file.Batch, file.Set = loaded[0].Batch, loaded[0].Set
				} else if a.corrects { // its night is being withdrawn, and it goes with it
					file.Retired, file.Withdrawn = step, true
					if file.Input, err = reader.Checksum(s.pathOf(file)); err != nil {
						return nil, err
					}
				}
				same := filter(loaded, func(d *dropFile) bool { return d.Name == file.Name })
				if len(same) == 0 {
					same = filter(loaded, func(d *dropFile) bool { return path.Base(d.Name) == path.Base(file.Name) && !exists(s.pathOf(d)) })
				}
				for _, replaced := range same {
					replaced.Retired = step
				}
			}
			fresh, s.manifest.Drops = append(fresh, a.files...), append(s.manifest.Drops, a.files...)
		}
	}
	return filter(fresh, func(d *dropFile) bool { return d.Retired == 0 }), nil
}

// replayStep brings the tables to what the manifest's drops give under a job.
func (s *session) replayStep(j *job.Job, at int64, fresh []*dropFile, widened bool) error {
	s.startAttempt(kindReplay, at, fresh)
	t, err := s.newTimeline(j, s.manifest.active())
	if err != nil {
		return err
	}
	defer t.work.Abandon()
	last := s.manifest.lastBatch()
	changed := slices.ContainsFunc(s.manifest.Drops, func(d *dropFile) bool { return max(d.Step, d.Retired) > len(s.manifest.Steps) })
	if t.from == len(s.manifest.Steps) && !changed {
		return nil
	}
	b, err := s.newBatch(kindReplay, j, at)
	if err != nil {
		return err
	}
	defer b.close()
	t.rejects, b.step.Faithful, b.step.From = b.rejects, true, t.from
	if !widened {
		err = t.narrow()
	}
	if err == nil {
		err = t.load()
	}
	if b.step.Widened = widened; errors.Is(err, errNeedsAllMembers) {
		b.step.Widened = true
		if t, err = s.newTimeline(j, s.manifest.active()); err == nil {
			defer t.work.Abandon()
			t.rejects = b.rejects
			err = t.load()
		}
	}
	if err != nil {
		return err
	}
	if err := s.checkUnchanged(fresh); err != nil {
		return err
	}
	for _, state := range s.manifest.Tables {
		if !sameDatabase(last.Target, j.Target) {
			state.InTarget, state.Foreign = nil, false
		}
	}
	for _, def := range j.Tables {
		if err := b.correct(def, t); err != nil {
			return err
		}
	}
	b.read = t.read
	if err := b.finish(); err != nil {
		return err
	}
	if b.step.Batch == 0 {
		s.note("nothing to correct")
	}
	return nil
}

// correct replaces a table with its replayed self, and sends the target the differences.
func (b *batch) correct(def *job.Table, t *timeline) error {
	old, next := b.manifest.Tables[def.Name], t.tables[def.Name]
	whole := old == nil || old.InTarget == nil || old.incompatible(def) != ""
	if old != nil {
		next.InTarget, next.Foreign = old.InTarget, old.Foreign
	}
	for _, u := range next.Units {
		if u.Step > t.from && (b.manifest.Base == nil || u.Time >= b.manifest.Base.Before) {
			u.Step = b.number
		}
		if u.Written > t.from {
			u.Written = b.number
		}
	}
	b.manifest.Tables[def.Name] = next
	c := b.open(def.Name, next)
	if c.Recreate = whole && c.Before != nil; next.Snapshot != nil {
		return b.correctMembers(def, t, whole)
	}
	if whole {
		return b.sendAll(def.Name, next)
	}
	return b.correctFacts(def, old, next)
}

func (b *batch) correctFacts(def *job.Table, old, next *tableState) error {
	var differing []int
	for _, id := range batchIDs(slices.Concat(old.Units, next.Units)) {
		ofBatch := func(u *unit) bool { return u.Batch == id }
		was, is := filter(old.Units, ofBatch), filter(next.Units, ofBatch)
		// A retired column is no reason to load facts again, which would empty it.
		same, err := b.sameRows(def.Columns, was, is)
		if err != nil {
			return err
		}
		if !same {
			differing = append(differing, id)
			continue
		}
		for _, u := range is {
			if i := slices.IndexFunc(was, func(k *unit) bool { return k.Time == u.Time && k.Source == u.Source }); i >= 0 && len(was) == len(is) {
				u.Rows, u.Sketch = was[i].Rows, was[i].Sketch
			}
		}
	}
	tally := dimension.NewTally()
	err := b.repair(def.Name, old.Units, next.Units, differing, tally)
	b.changes[def.Name].counts = tally.Counts
	return err
}

func (b *batch) correctMembers(def *job.Table, t *timeline, whole bool) error {
	c, before := b.changes[def.Name], t.before[def.Name]
	next := c.state.Snapshot
	result, how := &dimension.Result{}, dimension.Reconciling{KeysOnly: whole}
	if n := t.narrowings[def.Name]; n != nil && n.applied {
		how.Narrowed, how.Only = true, n.affected
	}
	if before != nil {
		var err error
		if result, err = b.reconcile(def, next, before, how); err != nil {
			return err
		}
	}
	if whole {
		b.step.Withdrew = true
		if err := b.sendAll(def.Name, c.state); err != nil {
			return err
		}
	} else {
		c.counts, c.earlier, b.step.Withdrew = result.Counts, before.Segments(), b.step.Withdrew || result.Withdrawn > 0 && !def.Fact
		if result.Counts != (dimension.Counts{}) { // otherwise nothing that the target shows has changed
			b.addSegment(def.Name, result.Segment)
		}
	}
	if how.Narrowed { // it has the old heads, and a layer of corrections
		return nil
	}
	history := next.History
	next.History = nil // it is durable already
	err := next.Settle(b.ctx, b.files, t.from, b.number)
	next.History = history
	return err
}

// reconcile finds a table's differences, and attaches its rekey file if any period has another key.
func (b *batch) reconcile(def *job.Table, next, before *dimension.Snapshot, how dimension.Reconciling) (*dimension.Result, error) {
	t := dimension.Table{Snapshot: next, Files: b.files, Step: b.number, Now: b.step.Time, NextKey: new(int64)}
	if def.Fact {
		t.Now = int64(b.step.Batch)
	}
	if !how.KeysOnly {
		t.Bulks = b.bulksOf(def.Name)
	}
	if next.Shape.Meta[dimension.SK] == "" {
		return t.Reconcile(b.ctx, before, how)
	}
	out, err := b.files.Create("rekey.csv")
	if err != nil {
		return nil, err
	}
	how.Rekey = writer.NewExport(out, dimension.RekeySchema, "csv")
	result, err := t.Reconcile(b.ctx, before, how)
	if err != nil {
		return nil, err
	}
	file, err := how.Rekey.Close()
	if err != nil {
		return nil, err
	}
	ref, err := out.Finish()
	if file.Rows > 0 {
		b.attached[writer.FileName(def.Name, "rekey.csv")] = ref
	}
	return result, err
}
