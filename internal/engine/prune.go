package engine

import (
	"context"
	"maps"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/job"
	"github.com/starload/starload/table"
)

// Prune frees the staging of the drops before a date. The history up to then becomes the
// point that replays start from.
func Prune(ctx context.Context, cfg Config, date string) error {
	before, err := job.Moment(date)
	if err != nil {
		return usage("--before %q: give a date, as in 2027-01-02", date)
	}
	return writing(ctx, cfg, "prune", func(s *session) error {
		if err := s.publishMissing(); err != nil {
			return err
		}
		old := filter(s.manifest.Drops, func(d *dropFile) bool { return d.Time < before })
		going := filter(old, func(d *dropFile) bool { return !d.Pruned })
		if len(going) == 0 {
			s.note("nothing to prune")
			return nil
		}
		// A date beyond the last drop must not shut out those still to come.
		last := slices.MaxFunc(s.manifest.Drops, byTime).Time
		if before > last {
			before = last + 1
		}
		s.note("%d files from %s to %s can no longer be replayed, corrected or withdrawn. Their facts will not be re-pointed, and their batches cannot be written again",
			len(going), table.Moment(slices.MinFunc(going, byTime).Time), table.Moment(slices.MaxFunc(going, byTime).Time))
		return s.reportingSpace(func() error { return s.prune(before, old) })
	})
}

// reportingSpace commits a change, and says how much it frees.
func (s *session) reportingSpace(change func() error) error {
	size := func() (bytes int64) {
		for _, ref := range distinct(s.manifest.refs()) {
			bytes += ref.Size
		}
		return bytes
	}
	was := size()
	if err := change(); err != nil {
		return err
	}
	if err := s.commit(nil); err != nil {
		return err
	}
	verb := "went"
	if s.DryRun {
		verb = "would go"
	}
	s.note("the state %s from %s to %s", verb, humanize.IBytes(uint64(was)), humanize.IBytes(uint64(size())))
	return nil
}

func (s *session) prune(before int64, old []*dropFile) error {
	m := s.manifest
	j, err := s.jobOf(s.job, m.Steps[len(m.Steps)-1], nil)
	if err != nil {
		return err
	}
	s.AllowDeletes = true // these nights have been accepted once
	t, err := s.newTimeline(j, filter(old, func(d *dropFile) bool { return d.Retired == 0 }))
	if err != nil {
		return err
	}
	defer t.work.Abandon()
	if err := t.load(); err != nil {
		return err
	}
	next := &base{Before: before, Tables: map[string]*dimension.Snapshot{}}
	if m.Base != nil {
		next.Tables = maps.Clone(m.Base.Tables)
	}
	for name, scratch := range t.tables {
		if scratch.Snapshot == nil || m.Tables[name] == nil {
			continue
		}
		if err := scratch.Snapshot.Settle(s.ctx, s.files, t.from, t.from+1); err != nil {
			return err
		}
		if next.Tables[name], m.Tables[name].NextKey = scratch.Snapshot.AsBase(), scratch.NextKey; scratch.Adoption != nil {
			scratch.Adoption.Snapshot = nil
		}
	}
	m.Base = next
	s.freeStaging(j, old, before)
	for number, st := range m.Steps[:len(m.Steps)-1] {
		if st.Time < before && m.lastBatch() != m.Steps[number] {
			st.Pruned, st.Files = true, nil
		}
	}
	return nil
}

// freeStaging keeps only the drops that lookups in a source may still need.
func (s *session) freeStaging(j *job.Job, old []*dropFile, before int64) {
	var needed []*dropFile
	for _, def := range j.Tables {
		for _, fl := range def.Flows {
			for _, step := range fl.Steps {
				if step.Lookup != nil && step.Lookup.Source != nil {
					needed = append(needed, latestDrop(s.manifest.active(), step.Lookup.Source.Name, before-1)...)
				}
			}
		}
	}
	for _, d := range old {
		if d.Pruned = true; !slices.Contains(needed, d) {
			d.Raw = nil
		}
	}
}

// Pack compresses the staging of every drop but each source's latest.
func Pack(ctx context.Context, cfg Config) error {
	return writing(ctx, cfg, "pack", func(s *session) error {
		due := filter(s.manifest.Drops, func(d *dropFile) bool {
			return d.Raw != nil && !d.Raw.Packed && !slices.Contains(latestDrop(s.manifest.active(), d.Source, 1<<62), d)
		})
		if len(due) == 0 {
			s.note("nothing to pack")
			return nil
		}
		return s.reportingSpace(func() error {
			for i, d := range due {
				packed, err := s.files.Pack(ctx, d.Raw)
				if err != nil {
					return err
				}
				// Each is committed, so that packing needs room for only one more drop.
				if d.Raw = packed; i < len(due)-1 {
					if err := s.commit(nil); err != nil {
						return err
					}
				}
			}
			return nil
		})
	})
}
