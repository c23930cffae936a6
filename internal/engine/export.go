package engine

import (
	"context"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/starload/starload/diff"
	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/job"
	"github.com/starload/starload/table"
	"github.com/starload/starload/writer"
)

// ExportOptions choose the rows and the format.
type ExportOptions struct {
	Format string   // csv or parquet
	Output string   // the file that the rows are for, if any
	Key    []string // one value for each key column, or all of them joined by commas
}

// Export writes a table: a dimension by key and then by start, and facts as they were loaded.
func Export(ctx context.Context, cfg Config, name string, options ExportOptions, w io.Writer) error {
	return reading(ctx, cfg, func(s *session) (err error) {
		if err := s.checkOutput(options.Output); err != nil {
			return err
		}
		t := s.manifest.Tables[name]
		if def := s.job.Table(name); t == nil && def != nil {
			t = reshape(nil, def)
		}
		if t == nil {
			known := slices.Concat(s.job.TableNames(), slices.Sorted(maps.Keys(s.manifest.Tables)))
			return usage("there is no table %q. %s", name, job.Suggest(name, slices.Compact(slices.Sorted(slices.Values(known)))))
		}
		if (t.Snapshot == nil || t.Snapshot.Shape.Fact) && s.AsOf != nil || t.Snapshot == nil && options.Key != nil {
			return usage("%s is a fact table: it has no periods for --as-of, and only with a `key` can it take --key", name)
		}
		var out *writer.Bulk
		if t.Snapshot == nil {
			load := writer.Load{Set: append(slices.Clip(t.Columns), job.BatchID)}
			out = writer.NewExport(w, load.Set, options.Format)
			err = s.writeUnits(newFactSink(load, out, s.Limits.Threads), t.Columns, t.Units)
		} else {
			filter := dimension.Filter{AsOf: s.AsOf}
			if filter.Key, err = sortKey(&t.Snapshot.Shape.Rules, options.Key); err != nil {
				return err
			}
			out = writer.NewExport(w, t.Snapshot.Shape.Schema(), options.Format)
			err = t.Snapshot.Export(ctx, s.files, filter, out)
		}
		if err == nil {
			_, err = out.Close()
		}
		return err
	})
}

// checkOutput refuses to write over the job's own files and its drops.
func (s *session) checkOutput(file string) error {
	if file == "" {
		return nil
	}
	place := job.Resolved(file)
	if place == job.Resolved(s.JobFile) || job.Within(place, s.job.StateDir()) || job.Within(place, s.job.OutDir()) && exists(filepath.Join(filepath.Dir(place), "apply.sql")) {
		return usage("-o %s: that is the job file, or in its state or one of its batches. Choose another name", file)
	}
	s.Note = nil // remarks on the drops are for `run`
	for _, source := range s.job.Sources {
		found, err := s.match(source, source.Files)
		if err != nil {
			return err
		}
		found = append(found, filter(s.manifest.Drops, func(d *dropFile) bool { return d.Source == source.Name })...)
		if slices.ContainsFunc(found, func(d *dropFile) bool { return job.Resolved(s.pathOf(d)) == place }) {
			return usage("-o %s: that is a drop of %s, and drops are never changed. Choose another name", file, source.Name)
		}
	}
	return nil
}

func sortKey(rules *diff.Rules, values []string) ([]byte, error) {
	columns := rules.Schema()[:rules.Count(diff.Key)]
	if len(values) == 0 {
		return nil, nil
	}
	if len(values) == 1 && len(columns) > 1 {
		values = strings.Split(values[0], ",")
	}
	if len(values) != len(columns) {
		return nil, usage("--key needs a value for each of %s", strings.Join(columns.Names(), ", "))
	}
	var keys []*table.Vector
	for i, c := range columns {
		c.Type.Length = 0
		v, err := job.Constant(values[i], c.Type)
		if err != nil || v.IsNull(0) {
			return nil, usage("--key %q is not a value of %s, which is %s", values[i], c.Name, c.Type)
		}
		keys = append(keys, v)
	}
	return rules.AppendKey(nil, keys, 0), nil
}
