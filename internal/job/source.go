package job

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/starload/starload/reader"
	"github.com/starload/starload/table"
)

// DatePlaceholder stands for a drop's date in a pattern.
const DatePlaceholder = "{date}"

// Dated reports whether file names give the drops' dates.
func (s *Source) Dated() bool { return strings.Contains(s.Files, DatePlaceholder) }

// Full reports whether a key that a drop lacks is deleted. A feed of operations lists
// its deletes, so it is not full unless it says so.
func (s *Source) Full() bool { return s.Extract == "full" || s.Extract == "" && s.Operation == nil }

func (j *Job) compileSources() error {
	for i := range j.File.Sources {
		j.Sources = append(j.Sources, &j.File.Sources[i])
	}
	for _, s := range j.Sources {
		if err := j.checkSource(s, path{"sources", s.Name}); err != nil {
			return err
		}
	}
	if _, cycle := inOrder(j.SourceNames(), func(name string) []string { return j.Source(name).After }); cycle != nil {
		return j.fail(path{"sources", cycle[0], "after"}, "the sources wait for each other: %s", strings.Join(cycle, " -> "))
	}
	return nil
}

func (j *Job) checkSource(s *Source, at path) error {
	switch {
	case s.Files == "":
		return j.fail(at, "`files` is missing. Give a pattern such as drops/%s_{date}.csv", s.Name)
	case len(s.Columns) == 0:
		return j.fail(at, "`columns` is missing. `starload init FILE` writes them from a sample")
	case s.Ready != "" && s.Parts > 0:
		return j.fail(at.to("ready"), "set either `parts` or `ready`")
	case s.Ready != "" && s.Dated() != strings.Contains(s.Ready, DatePlaceholder):
		return j.fail(at.to("ready"), "`files` and `ready` must both have {date}, or neither")
	}
	for _, pattern := range []string{s.Files, s.Ready} {
		if _, err := filepath.Match(pattern, ""); err != nil {
			return j.fail(at.to("files"), "%q is not a valid pattern", pattern)
		}
	}
	if err := s.Check(); err != nil {
		var option *reader.OptionError
		if !errors.As(err, &option) {
			return j.fail(at, "%v", err)
		}
		if option.Column != "" {
			at = at.to("columns", option.Column)
		}
		return j.fail(at.to(option.Option), "%s", option.Message)
	}
	for _, other := range s.After {
		if j.Source(other) == nil {
			return j.fail(at.to("after"), "there is no source %q. %s", other, Suggest(other, j.SourceNames()))
		}
	}
	return j.checkFeedColumns(s, at)
}

func (j *Job) checkFeedColumns(s *Source, at path) error {
	schema := s.Schema()
	options := []Setting{{"changed_at", s.ChangedAt}, {"sequence", s.Sequence}}
	if s.Operation != nil {
		if options = append(options, Setting{"operation", s.Operation.Column}); s.Operation.Column == "" {
			return j.fail(at.to("operation"), "`column` is missing")
		}
	}
	for _, option := range options {
		if option.Value != "" && schema.Index(option.Value) < 0 {
			return j.fail(at.to(option.Name), "%q is not under `columns`. %s", option.Value, Suggest(option.Value, schema.Names()))
		}
	}
	if s.ChangedAt != "" && !isMoment(schema[schema.Index(s.ChangedAt)].Type) {
		return j.fail(at.to("changed_at"), "the column must be a date or a timestamp")
	}
	if op := s.Operation; op != nil {
		for _, code := range slices.Concat(op.Delete, op.Ignore) {
			if _, err := Constant(code, schema[schema.Index(op.Column)].Type); err != nil {
				return j.fail(at.to("operation"), "%q is not a value of the column %s: %v", code, op.Column, err)
			}
		}
	}
	return nil
}

func isMoment(t table.Type) bool { return t.Kind == table.Date || t.Kind == table.Timestamp }
