package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/starload/starload/internal/apply"
	"github.com/starload/starload/internal/job"
)

func (m *manifest) batches() []*step {
	return filter(m.Steps, func(st *step) bool { return st.Batch > 0 })
}

// publishMissing writes the batch folders that are missing. Users may delete old ones, so
// those before the oldest that is there stay away.
func (s *session) publishMissing() error {
	if s.DryRun {
		return nil
	}
	names, err := s.FS.List(s.job.OutDir())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, name := range filter(names, func(name string) bool { return name == pendingFolder || name == replacedFolder }) {
		// The rename that left it must not be undone once it is empty.
		if err := s.FS.SyncDir(s.job.OutDir()); err != nil {
			return err
		}
		if err := s.FS.RemoveAll(filepath.Join(s.job.OutDir(), name)); err != nil {
			return err
		}
	}
	slices.Sort(names)
	present := func(st *step) bool {
		_, found := slices.BinarySearch(names, filepath.Base(s.folderOf(st.Batch)))
		return found
	}
	batches := s.manifest.batches()
	for _, st := range batches[max(0, slices.IndexFunc(batches, present)):] {
		if !present(st) && !st.Pruned {
			if err := s.publishAgain(st); err != nil {
				return err
			}
		}
	}
	return nil
}

// publishAgain writes a batch's folder from the state.
func (s *session) publishAgain(st *step) error {
	var d detail
	var summary Summary
	if err := cmp.Or(s.files.ReadJSON(st.Detail, &d), s.files.ReadJSON(st.Summary, &summary)); err != nil {
		return err
	}
	o := s.newOutbox(st)
	defer o.discard()
	for _, c := range d.Changes {
		o.open(c)
		if err := o.send(c, c.Segments, c.Inserted); err != nil {
			return err
		}
	}
	for _, step := range []func() error{func() error { return o.complete(&d, &summary) }, o.wait, o.publish} {
		if err := step(); err != nil {
			return err
		}
	}
	s.note("wrote %s again", s.folderOf(st.Batch))
	return nil
}

// Publish writes the folders of the given batches again, or of all that are not pruned.
func Publish(ctx context.Context, cfg Config, numbers []int) error {
	return writing(ctx, cfg, "publish", func(s *session) error {
		batches := s.manifest.batches()
		for _, number := range numbers {
			if number < 1 || number > len(batches) {
				return usage("there is no batch %d", number)
			}
			if batches[number-1].Pruned {
				return fmt.Errorf("batch %d was pruned, and cannot be written again", number)
			}
		}
		for _, st := range batches {
			if !st.Pruned && (len(numbers) == 0 || slices.Contains(numbers, st.Batch)) {
				if err := s.publishAgain(st); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// Apply runs the batches that the database lacks. With no URL it uses the job's.
func Apply(ctx context.Context, cfg Config, url string) error {
	s, err := newSession(ctx, cfg)
	if err != nil {
		return err
	}
	dir := "."
	if url == "" {
		if url, err = job.Expand(cmp.Or(s.job.File.Database, "sqlite:warehouse.db")); err != nil {
			return usage("`database` in %s: %w", cfg.JobFile, err)
		}
		dir = s.job.Dir
	}
	var folders []string
	err = reading(ctx, cfg, func(s *session) error {
		batches := s.manifest.batches()
		for i, st := range batches {
			if i > 0 && !sameDatabase(st.Target, batches[i-1].Target) {
				folders = nil
			}
			folders = append(folders, s.folderOf(st.Batch))
		}
		return nil
	})
	if err == nil && len(folders) > 0 {
		if _, missing := s.FS.List(folders[len(folders)-1]); missing != nil {
			err = writing(ctx, cfg, "apply", (*session).publishMissing)
		}
	}
	if err != nil {
		return err
	}
	count := 0
	if len(folders) > 0 {
		err = apply.Pending(ctx, url, dir, folders, func(batch int, applied bool) {
			if count++; cfg.Applied != nil && applied {
				cfg.Applied(batch)
			}
		})
	}
	if errors.As(err, new(apply.URLError)) {
		return UsageError{err}
	}
	if err == nil && count == 0 {
		s.note("nothing to apply")
	}
	return err
}
