package main

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/starload/starload/internal/engine"
	"github.com/starload/starload/internal/job"
	"github.com/starload/starload/internal/report"
)

func (a *app) reportCommand() *cobra.Command {
	return newCommand("report", cobra.NoArgs,
		"Write a page about the job and its nights. It is report.html in the folder of batches,\nand needs no network. It quotes the values in errors and rejected rows.",
		"starload report",
		func(ctx context.Context, _ []string) error {
			overview, err := engine.Overview(ctx, a.Config)
			if err != nil {
				return err
			}
			if err := os.MkdirAll(overview.Job.OutDir(), 0o777); err != nil {
				return err
			}
			file, data := filepath.Join(overview.Job.OutDir(), "report.html"), reportData(a.JobFile, overview)
			if err := writeTo(file, func(w io.Writer) error { return report.Write(w, data) }); err != nil {
				return err
			}
			a.print(map[string]string{"report": file}, file)
			return nil
		})
}

func reportData(jobFile string, o *engine.OverviewData) *report.Data {
	d := &report.Data{Job: filepath.Base(jobFile), Target: o.Job.Target.Dialect}
	for _, s := range o.Job.Sources {
		d.Sources = append(d.Sources, report.Source{Name: s.Name, Files: s.Files})
	}
	for _, t := range o.Job.Tables {
		d.Tables = append(d.Tables, reportTable(t, o.VersionsByColumn[t.Name]))
	}
	for _, s := range o.Log {
		if s.Status == engine.Failed {
			d.Failures = append(d.Failures, report.Failure{Started: s.Started, Command: s.Kind, Error: s.Error})
		} else if s.Status == engine.Finished && s.Batch > 0 {
			d.Batches = append(d.Batches, reportBatch(o.Job, s))
		}
	}
	return d
}

func reportTable(t *job.Table, versions map[string]int64) report.Table {
	shown := report.Table{Name: t.Name, Kind: report.Dimension, Versions: versions}
	if t.Fact {
		shown.Kind = report.Fact
	} else if t.Days != nil {
		shown.Kind = report.Calendar
	}
	addOnce := func(names *[]string, name string) {
		if !slices.Contains(*names, name) {
			*names = append(*names, name)
		}
	}
	for _, flow := range t.Flows {
		addOnce(&shown.Sources, flow.Source.Name)
		for _, step := range flow.Steps {
			if l := step.Lookup; l != nil && l.Source != nil {
				addOnce(&shown.Joins, l.Source.Name)
			} else if l != nil {
				addOnce(&shown.Lookups, l.Dimension.Name)
			}
		}
	}
	return shown
}

func reportBatch(j *job.Job, s engine.Summary) report.Batch {
	b := report.Batch{Number: int64(s.Batch), Command: s.Kind, Elapsed: s.Ended.Sub(s.Started), Counts: report.Counts{Read: s.Rows, Rejected: s.Rejected}}
	if at, err := job.Moment(s.Time); err == nil && s.Kind == "run" && len(s.Files) > 0 {
		b.Night = time.UnixMicro(at).UTC()
	}
	for _, counts := range s.Tables {
		switch t := j.Table(counts.Table); {
		case t == nil || t.Days != nil:
		case t.Fact:
			b.Facts += counts.Appended + counts.New + counts.Versioned + counts.Overwritten
		default:
			b.New, b.Versioned = b.New+counts.New+counts.Inferred, b.Versioned+counts.Versioned
			b.Overwritten, b.Deleted = b.Overwritten+counts.Overwritten, b.Deleted+counts.Deleted
		}
	}
	for _, bad := range s.Rejects {
		b.Rejects = append(b.Rejects, report.Reject{File: bad.File, Line: bad.Line, Column: bad.Column, Value: bad.Value, Reason: bad.Reason})
	}
	return b
}
