package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/job"
	"github.com/starload/starload/reader"
	"github.com/starload/starload/writer"
)

// Adopt starts a dimension from the export of one that the target already has.
func Adopt(ctx context.Context, cfg Config, name, file string) error {
	return writing(ctx, cfg, kindAdopt, func(s *session) error {
		def := s.job.Table(name)
		switch {
		case def == nil:
			return usage("the job has no dimension %q. %s", name, job.Suggest(name, s.job.TableNames()))
		case def.Fact || def.Days != nil:
			return usage("%s is not a dimension with a source, so it cannot be adopted", name)
		case s.manifest.Tables[name] != nil:
			return fmt.Errorf("%s already has a history in %s. A table is adopted before its first batch", name, s.job.StateDir())
		}
		if err := s.publishMissing(); err != nil {
			return err
		}
		if err := s.fillTarget(s.job); err != nil {
			return err
		}
		return s.adopt(def, file)
	})
}

func (s *session) adopt(def *job.Table, file string) error {
	s.startAttempt(kindAdopt, s.now(), []*dropFile{{Name: file}})
	b, err := s.newBatch(kindAdopt, s.job, s.now())
	if err != nil {
		return err
	}
	defer b.close()
	input, err := reader.Checksum(file)
	if err != nil {
		return usage("%w", err)
	}
	t := reshape(nil, def)
	adopted, err := dimension.Table{Snapshot: t.Snapshot, Files: s.files, Step: b.number, Now: b.step.Time, NextKey: &t.NextKey}.Adopt(s.ctx, file, optionalColumns(def))
	if err != nil {
		return err
	}
	if len(adopted.Ignored) > 0 {
		s.note("%s has columns that the job does not: %q. They stay in the table, and new versions leave them empty", file, adopted.Ignored)
	}
	if lacking := filter(def.Schema.Names(), func(name string) bool {
		return !slices.ContainsFunc(adopted.Existing.Columns, func(c writer.Column) bool { return c.Name == name })
	}); len(lacking) > 0 {
		s.note("%s lacks columns that the job has: %q. They are added to the table, and the next drop fills them on current versions", file, lacking)
	}
	if adopted.HasUnknown {
		t.Snapshot.Unknown = sumOf(def.Unknown)
	}
	t.InTarget, t.Foreign = &adopted.Existing, true
	t.Adoption = &adoption{Step: b.number, Snapshot: t.Snapshot.AsBase(), NextKey: t.NextKey, Existing: adopted.Existing, Derived: adopted.Derived, Sum: input.Sum}
	return b.finishAdoption(def.Name, t)
}

// finishAdoption emits the batch that checks the existing table and fills in what it lacks.
func (b *batch) finishAdoption(name string, t *tableState) error {
	b.manifest.Tables[name], b.adopted, b.read = t, t.Adoption.Sum, t.Snapshot.Versions
	b.step.Faithful = b.step.Faithful && len(b.manifest.Drops) == 0
	c := b.open(name, t)
	c.RowsBefore, c.Backfill, c.earlier = new(t.Snapshot.Versions), t.Adoption.Derived, nil
	c.counts = dimension.Counts{Read: t.Snapshot.Versions, Unchanged: t.Snapshot.Versions}
	if b.outbox.open(c); len(c.Backfill) > 0 {
		if err := b.sendSegments(name, t.Snapshot.Segments()...); err != nil {
			return err
		}
	}
	return b.finish()
}
