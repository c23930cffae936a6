package engine

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/starload/starload/internal/flow"
	"github.com/starload/starload/internal/job"
	"github.com/starload/starload/reader"
	"github.com/starload/starload/table"
)

// Run loads every new drop, oldest first, one batch for each time.
func Run(ctx context.Context, cfg Config) error {
	return writing(ctx, cfg, kindLoad, (*session).run)
}

func (s *session) run() error {
	if err := s.publishMissing(); err != nil {
		return err
	}
	if err := cmp.Or(s.checkSourcesKept(), s.checkNames(), s.checkCompatible()); err != nil {
		return err
	}
	steps := len(s.manifest.Steps)
	if err := s.fillTarget(s.job); err != nil {
		return err
	}
	arrivals, touched, err := s.discover()
	if err != nil {
		return err
	}
	for batch := s.nextBatch(arrivals); len(batch) > 0; batch = s.nextBatch(arrivals) {
		if err := s.loadArrivals(batch); err != nil {
			return err
		}
		touched = false
	}
	for _, source := range s.job.Sources {
		if queue := arrivals[source.Name]; len(queue) > 0 {
			s.note("%s: the drop of %s waits for %s", source.Name, table.Moment(queue[0].time), queue[0].waiting)
		}
	}
	switch {
	case s.calendarDue() && (steps > 0 || len(s.job.Sources) == 0):
		return s.loadStep(kindLoad, s.job, s.latest(), nil)
	case len(s.manifest.Steps) == steps && steps > 0 && s.manifest.Steps[steps-1].JobSum != sumOf(s.job.Recorded()):
		s.note("nothing to load. The changed job file takes effect with the next drop, or with `starload replay` for the past too")
	case len(s.manifest.Steps) == steps:
		s.note("nothing to load")
	}
	if touched {
		return s.commit(nil)
	}
	return nil
}

func (s *session) calendarDue() bool {
	return slices.ContainsFunc(s.job.Tables, func(t *job.Table) bool {
		state := s.manifest.Tables[t.Name]
		return t.Days != nil && (state == nil || state.Snapshot.Calendar != fmt.Sprint(*t.Days))
	})
}

// nextBatch takes the oldest arrivals that need not wait.
func (s *session) nextBatch(arrivals map[string][]*arrival) (batch []*arrival) {
	for _, source := range s.job.Sources {
		if queue := arrivals[source.Name]; len(queue) > 0 && s.ready(queue[0], arrivals) {
			if len(batch) > 0 && queue[0].time < batch[0].time {
				batch = nil
			}
			if len(batch) == 0 || queue[0].time == batch[0].time {
				batch = append(batch, queue[0])
			}
		}
	}
	for _, a := range batch {
		arrivals[a.source.Name] = arrivals[a.source.Name][1:]
	}
	return batch
}

// ready reports whether an arrival can be loaded now, and notes what else it waits for.
func (s *session) ready(a *arrival, arrivals map[string][]*arrival) bool {
	if a.waiting != "" && !a.held {
		return false
	}
	a.waiting = ""
	for _, other := range a.source.After {
		loaded := slices.ContainsFunc(s.manifest.Drops, func(d *dropFile) bool { return d.Source == other && d.Retired == 0 && flow.EndOfDay(d.Time) >= a.time })
		if queue := arrivals[other]; !loaded && (len(queue) == 0 || queue[0].time != a.time || !s.ready(queue[0], arrivals)) {
			a.waiting, a.held = "a drop of "+other+" of that date or later", true
		}
	}
	return a.waiting == ""
}

func (s *session) loadArrivals(batch []*arrival) error {
	var files []*dropFile
	for _, a := range batch {
		files = append(files, a.files...)
	}
	s.startAttempt(kindLoad, batch[0].time, files)
	for _, a := range batch {
		replay := "starload replay"
		if !a.source.Dated() {
			replay += fmt.Sprintf(" --as-of %q", table.Moment(a.time))
		}
		switch {
		case a.refusal != nil:
			return a.refusal
		case a.corrects && !slices.ContainsFunc(s.manifest.active(), func(d *dropFile) bool { return path.Base(d.Name) == path.Base(a.files[0].Name) }):
			return fmt.Errorf("%s is a further file for %s, a date that %s has loaded. Run `%s` to add it as another part, or `starload skip FILE` to leave it out. If it corrects a loaded file, give it that file's name first",
				s.names(a.files), table.Moment(a.time), a.source.Name, replay)
		case a.corrects:
			return fmt.Errorf("%s has new bytes for %s, a date that %s has loaded. Run `%s` to take it as a correction, or `starload skip FILE` to leave it out",
				s.names(a.files), table.Moment(a.time), a.source.Name, replay)
		case a.late:
			return fmt.Errorf("%s is late: %s has loaded a drop after %s. Run `%s` to put it in its place, or `starload skip FILE` to leave it out",
				s.names(a.files), a.source.Name, table.Moment(a.time), replay)
		}
	}
	for _, file := range files {
		file.Set = s.Set
	}
	if err := s.loadStep(kindLoad, s.job, batch[0].time, files); err != nil {
		return fmt.Errorf("loading %s: %w", table.Moment(batch[0].time), err)
	}
	return nil
}

// loadStep loads the files of one time as the next batch.
func (s *session) loadStep(kind string, j *job.Job, at int64, files []*dropFile) error {
	s.startAttempt(kind, at, files)
	b, err := s.newBatch(kind, j, at)
	if err != nil {
		return err
	}
	defer b.close()
	earlier := s.manifest.active()
	for _, file := range files {
		file.Step, file.Batch = b.number, b.step.Batch
	}
	s.manifest.Drops = append(s.manifest.Drops, files...)
	n := &night{session: s, job: j, tables: s.manifest.Tables, work: s.files, step: b.number, time: at, batch: b, drops: s.manifest.active(), rejects: b.rejects}
	if kind == kindFill {
		err = n.fill()
	} else {
		err = n.load(files)
	}
	if err == nil {
		err = s.checkUnchanged(files)
	}
	if err != nil {
		return err
	}
	// Dimensions that look others up keep what they found, so they need their drops in order.
	chained := slices.ContainsFunc(j.File.Dimensions, func(d job.DimensionFile) bool { return len(d.Lookups) > 0 })
	inOrder := len(files) == 0 || !slices.ContainsFunc(earlier, func(d *dropFile) bool { return d.Time > at || chained && d.Time == at })
	b.step.Faithful = b.step.Faithful && inOrder
	if n.usedAllowance {
		s.AllowDeletes = false
	}
	return b.finish()
}

// checkUnchanged refuses files that were written to after they had been read.
func (s *session) checkUnchanged(files []*dropFile) error {
	for _, file := range files {
		info, err := os.Stat(s.pathOf(file))
		if err == nil && !s.rebuilding && (info.Size() != file.Size || info.ModTime().UnixNano() != file.ModTime) {
			return fmt.Errorf("%s changed while it was being loaded. Run again once it is complete, or set `ready` to wait for a marker file", s.pathOf(file))
		}
	}
	return nil
}

// checkCompatible refuses a job file whose tables cannot go on from the stored ones.
func (s *session) checkCompatible() error {
	for _, t := range s.job.Tables {
		if reason := s.manifest.Tables[t.Name].incompatible(t); reason != "" {
			return fmt.Errorf("%s cannot go on as it is: %s. That needs its past worked out again: run `starload replay`, or undo the change to the job file", t.Name, reason)
		}
	}
	return nil
}

// checkNames refuses a new table or column that a database would take for an old one, as
// its batch could never be applied.
func (s *session) checkNames() error {
	for _, def := range s.job.Tables {
		for _, name := range slices.Sorted(maps.Keys(s.manifest.Tables)) {
			if name != def.Name && job.Clash(name, def.Name) {
				return fmt.Errorf("the name %s clashes with the table %s, which was loaded earlier, or with its view. Change the name back, or choose another", def.Name, name)
			}
		}
		state, columns := s.manifest.Tables[def.Name], def.Columns
		if state == nil || state.InTarget == nil || state.incompatible(def) != "" {
			continue
		}
		if def.Shape != nil {
			columns = def.Shape.Schema()
		}
		for _, old := range state.InTarget.Columns {
			if i := slices.IndexFunc(columns, func(c table.Field) bool { return strings.EqualFold(c.Name, old.Name) }); i >= 0 && columns.Index(old.Name) < 0 {
				return fmt.Errorf("%s has a column %s, which the job file now spells %s. Change it back: headers are matched in any letter case", def.Name, old.Name, columns[i].Name)
			}
		}
	}
	return nil
}

// checkSourcesKept refuses a table whose source has left the job, as a renamed one has.
// A run would load its drops again, and a replay would forget them.
func (s *session) checkSourcesKept() error {
	gone := filter(s.manifest.active(), func(d *dropFile) bool { return s.job.Source(d.Source) == nil })
	if len(gone) == 0 {
		return nil
	}
	last, err := s.jobOf(s.job, s.manifest.Steps[len(s.manifest.Steps)-1], nil)
	if err != nil {
		return err
	}
	for _, t := range filter(last.Tables, func(t *job.Table) bool { return s.job.Table(t.Name) != nil }) {
		for _, fl := range t.Flows {
			if name := fl.Source.Name; slices.ContainsFunc(gone, func(d *dropFile) bool { return d.Source == name }) {
				return fmt.Errorf("%s was loaded from the source %s, which the job no longer has. Drops are known by their source's name: if it was renamed, change the name back. If another feed takes over, keep %[2]s under `sources` until that has loaded a drop", t.Name, name)
			}
		}
	}
	return nil
}

// fillTarget gives the target, in a batch of their own, the stored tables that it lacks.
func (s *session) fillTarget(j *job.Job) error {
	if last := s.manifest.lastBatch(); last.Batch == 0 {
		return nil
	} else if !sameDatabase(last.Target, j.Target) {
		for _, state := range s.manifest.Tables {
			state.InTarget, state.Foreign = nil, false
		}
	}
	if !slices.ContainsFunc(j.Tables, func(t *job.Table) bool {
		return s.manifest.Tables[t.Name] != nil && s.manifest.Tables[t.Name].InTarget == nil
	}) {
		return nil
	}
	return s.loadStep(kindFill, j, s.latest(), nil)
}

// Skip marks a drop's file as not to be loaded, until its bytes change.
func Skip(ctx context.Context, cfg Config, path string) error {
	return writing(ctx, cfg, "skip", func(s *session) error {
		if _, err := os.Stat(path); err != nil {
			path = s.job.Path(path)
		}
		input, err := reader.Checksum(path)
		if err != nil {
			return usage("%w", err)
		}
		name, matched := s.relative(path), false
		for _, source := range s.job.Sources {
			found, err := s.match(source, source.Files)
			if err != nil {
				return err
			}
			matched = matched || slices.ContainsFunc(found, func(f *dropFile) bool { return f.Name == name })
		}
		if !matched {
			return usage("%s is not a drop: no source's `files` matches it", path)
		}
		active := filter(s.manifest.active(), func(d *dropFile) bool { return d.Name == name })
		if n := len(active); n > 0 && active[n-1].Sum == input.Sum {
			return fmt.Errorf("%s is already loaded. To withdraw it, run `starload replay --without %q`", path, active[n-1].argument())
		}
		s.manifest.Skipped = append(filter(s.manifest.Skipped, func(d *dropFile) bool { return d.Name != name }), &dropFile{Name: name, Input: input})
		if err := s.commit(nil); err != nil {
			return err
		}
		s.note("%s will not be loaded unless its bytes change", path)
		return nil
	})
}
