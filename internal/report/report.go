// Package report draws a job and its log as one HTML page, which has no scripts and
// fetches nothing.
package report

import (
	_ "embed"
	"html/template"
	"io"
	"time"

	"github.com/dustin/go-humanize"
)

// Data is what the page shows.
type Data struct {
	Job      string // the job file's name
	Target   string
	Sources  []Source
	Tables   []Table   // each after those that it looks up
	Batches  []Batch   // oldest first
	Failures []Failure // oldest first
}

// Source is a feed of drops.
type Source struct{ Name, Files string }

// Kind is what a table is.
type Kind string

// The kinds of tables.
const (
	Dimension Kind = "dimension"
	Calendar  Kind = "calendar"
	Fact      Kind = "fact"
)

// Table is a table and what it is made from.
type Table struct {
	Name    string
	Kind    Kind
	Sources []string // of its rows
	Joins   []string // the sources that it looks up
	Lookups []string // the dimensions that it looks up
	// Versions counts, for each column, the versions in which it differs from the one before.
	Versions map[string]int64
}

// Batch is a finished batch.
type Batch struct {
	Number  int64
	Command string
	// Night is the date of the drops. It is zero for a batch that loaded none, such as a correction.
	Night   time.Time
	Elapsed time.Duration
	Counts
	Rejects []Reject // the first few
}

// Counts say what was loaded. New to Deleted count the members of dimensions.
type Counts struct {
	Read, New, Versioned, Overwritten, Deleted, Facts, Rejected int64
}

// Reject is a bad row.
type Reject struct {
	File                  string
	Line                  int64
	Column, Value, Reason string
}

// Failure is a run that was refused or broke.
type Failure struct {
	Started        time.Time
	Command, Error string
}

var (
	//go:embed page.html
	pageText string
	//go:embed page.css
	style string

	pageTemplate = template.Must(template.New("page").Funcs(template.FuncMap{
		"count":   humanize.Comma,
		"day":     func(t time.Time) string { return t.Format(time.DateOnly) },
		"moment":  func(t time.Time) string { return t.UTC().Format(time.DateTime) },
		"elapsed": func(d time.Duration) string { return d.Round(time.Millisecond).String() },
		"style":   func() template.CSS { return template.CSS(style) },
	}).Parse(pageText))
)

// Write writes the page. The same data gives the same bytes.
func Write(w io.Writer, d *Data) error {
	return pageTemplate.Execute(w, newPage(d))
}
