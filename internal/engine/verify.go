package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/starload/starload/internal/job"
	"github.com/starload/starload/internal/parallel"
	"github.com/starload/starload/stage"
)

// damaged reads files through, and returns those that fail their checksums.
func (s *session) damaged(refs []stage.Ref) (faults map[string]*stage.DamageError, err error) {
	refs = distinct(refs)
	found := make([]*stage.DamageError, len(refs))
	err = parallel.Each(s.ctx, s.Limits.Threads, len(refs), func(_, i int) error {
		if err := s.files.Each(s.ctx, refs[i], func([]byte) error { return nil }); !errors.As(err, &found[i]) {
			return err
		}
		return nil
	})
	faults = map[string]*stage.DamageError{}
	for i, fault := range found {
		if fault != nil {
			faults[refs[i].Name] = fault
		}
	}
	return faults, err
}

func (s *session) describeDamage(faults map[string]*stage.DamageError) error {
	text := "the state is damaged:"
	for _, name := range slices.Sorted(maps.Keys(faults)) {
		text += "\n  " + faults[name].Path + " " + faults[name].Problem
	}
	if s.manifest.Base == nil && !slices.ContainsFunc(s.manifest.originalRefs(), func(ref stage.Ref) bool { return faults[ref.Name] != nil }) {
		return errors.New(text + "\nRun `starload replay` to rebuild that from raw staging, with the same keys")
	}
	return errors.New(text + "\nRestore that from a backup: it is raw staging or a starting point, or needs staging that was pruned")
}

// Verify checks every file's checksum, and each dimension's periods and keys.
func Verify(ctx context.Context, cfg Config) error {
	return reading(ctx, cfg, func(s *session) error {
		if _, err := s.store.Load(attemptsName, new([]Summary)); err != nil {
			return fmt.Errorf("%w. It lists only failed runs, and may be deleted", err)
		}
		refs := distinct(s.manifest.refs())
		faults, err := s.damaged(refs)
		if err != nil {
			return err
		}
		if len(faults) > 0 {
			return s.describeDamage(faults)
		}
		var bytes, versions int64
		for _, name := range slices.Sorted(maps.Keys(s.manifest.Tables)) {
			if t := s.manifest.Tables[name]; t.Snapshot != nil {
				if err := t.Snapshot.Verify(ctx, s.files, t.NextKey); err != nil {
					return err
				}
				versions += t.Snapshot.Versions
			}
		}
		for _, ref := range refs {
			bytes += ref.Size
		}
		s.note("checked %d files (%s) and %d rows", len(refs), humanize.IBytes(uint64(bytes)), versions)
		return nil
	})
}

// rebuildIfDamaged runs every step again if a file that was worked out from staging is
// damaged. The same drops and job files give the same tables, keys included.
func (s *session) rebuildIfDamaged() (rebuilt bool, err error) {
	faults, err := s.damaged(s.manifest.derivedRefs())
	if err != nil || len(faults) == 0 {
		return false, err
	}
	originals, err := s.damaged(s.manifest.originalRefs())
	if err != nil {
		return false, err
	}
	if maps.Copy(faults, originals); len(originals) > 0 || s.manifest.Base != nil {
		return false, s.describeDamage(faults)
	}
	s.note("%d files of the state are damaged; rebuilding them from raw staging", len(faults))
	old, config := s.manifest, s.Config
	s.manifest, s.rebuilding, s.AllowDeletes = newManifest(), true, true
	s.manifest.Generation, s.manifest.Skipped, s.manifest.Mentioned = old.Generation, old.Skipped, old.Mentioned
	for i, st := range old.Steps {
		if err := s.repeatStep(old, i+1); err != nil {
			return false, fmt.Errorf("rebuilding the state: %w", err)
		}
		if len(s.manifest.Steps) != i+1 || s.manifest.Steps[i].ID != st.ID {
			return false, fmt.Errorf("rebuilding the state: batch %d came out differently. %w", st.Batch, s.describeDamage(faults))
		}
		if faults[st.Summary.Name] == nil {
			s.manifest.Steps[i].Summary = st.Summary
		}
	}
	s.Config, s.rebuilding = config, false
	return true, s.commit(nil)
}

func (s *session) repeatStep(old *manifest, number int) error {
	st := old.Steps[number-1]
	var file job.File
	if err := s.files.ReadJSON(st.Job, &file); err != nil {
		return err
	}
	j, err := job.FromRecord(&file, nil)
	if err != nil {
		return err
	}
	j.Target, s.AllowDeletes = st.Target, true
	var files []*dropFile
	for _, d := range old.Drops {
		if d.Step == number {
			again := *d
			again.Retired, files = 0, append(files, &again)
		}
	}
	switch st.Kind {
	case kindFill:
		s.AsOf = &st.Time
		return s.fillTarget(j)
	case kindLoad:
		return s.loadStep(kindLoad, j, st.Time, files)
	case kindReplay:
		s.AsOf, s.manifest.Drops = &st.Time, append(s.manifest.Drops, files...)
		for i, d := range s.manifest.Drops {
			if old.Drops[i].Retired == number {
				d.Retired = number
			}
		}
		return s.replayStep(j, st.Time, files, st.Widened)
	}
	for name, t := range old.Tables {
		if a := t.Adoption; a != nil && a.Step == number {
			s.startAttempt(kindAdopt, st.Time, nil)
			b, err := s.newBatch(kindAdopt, j, st.Time)
			if err != nil {
				return err
			}
			defer b.close()
			return b.finishAdoption(name, &tableState{Snapshot: a.Snapshot.Reshaped(a.Snapshot.Shape), NextKey: a.NextKey, InTarget: &a.Existing, Foreign: true, Adoption: a})
		}
	}
	return nil
}
