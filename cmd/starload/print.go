package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/engine"
)

// print writes a result: one line of JSON with --json, or else the text, unless --quiet.
func (a *app) print(value any, text string) {
	a.console.clear()
	if a.json {
		encoder := json.NewEncoder(os.Stdout)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(value) // plain data
	} else if !a.quiet && text != "" {
		fmt.Println(printable(text))
	}
}

func (a *app) printSummary(s *engine.Summary) { a.print(s, describeSummary(s)) }

func describeCounts(c dimension.Counts) string {
	var parts []string
	members := c.New+c.Versioned+c.Overwritten+c.Deleted+c.Unchanged > 0
	for _, count := range []struct {
		name   string
		n      int64
		always bool
	}{
		{"read", c.Read, false}, {"new", c.New, members}, {"versioned", c.Versioned, members}, {"overwritten", c.Overwritten, members},
		{"deleted", c.Deleted, members}, {"unchanged", c.Unchanged, members}, {"appended", c.Appended, false}, {"rejected", c.Rejected, members || c.Read > 0},
		{"duplicates", c.Duplicates, false}, {"filtered", c.Filtered, false}, {"inferred", c.Inferred, false}, {"withdrawn", c.Withdrawn, false},
	} {
		if count.n > 0 || count.always {
			parts = append(parts, count.name+" "+humanize.Comma(count.n))
		}
	}
	return strings.Join(parts, ", ")
}

func describeSummary(s *engine.Summary) string {
	title := fmt.Sprintf("batch %d", s.Batch)
	if s.Batch == 0 {
		title = "no batch"
	}
	if s.Kind != "run" {
		title += " (" + s.Kind + ")"
	}
	result := cmp.Or(s.Folder, s.Status)
	if s.Status == engine.DryRun {
		result = "dry run, nothing written"
	}
	lines := []string{fmt.Sprintf("%s  %s  %s  %.2f s, %s rows/s", title, s.Time, result, s.Seconds, humanize.Comma(s.RowsPerSecond))}
	for _, t := range s.Tables {
		if lines = append(lines, "  "+t.Table+": "+describeCounts(t.Counts)); t.Explanation != nil {
			lines = append(lines, describeExplanation(t.Explanation)...)
		}
	}
	if len(s.Rejects) > 0 {
		lines = append(lines, "  first rejected row (all are in rejects.csv): "+s.Rejects[0].Error())
	}
	return strings.Join(lines, "\n")
}

func describeExplanation(e *dimension.Explanation) (lines []string) {
	for _, sample := range e.Samples {
		lines = append(lines, fmt.Sprintf("    %-11s %s", sample.Outcome, sample.Key))
		for _, c := range sample.Columns {
			lines = append(lines, fmt.Sprintf("      %s: %s -> %s", c.Column, c.Before, c.After))
		}
	}
	var causes []string
	for _, column := range slices.SortedFunc(maps.Keys(e.Versions), func(a, b string) int { return cmp.Or(cmp.Compare(e.Versions[b], e.Versions[a]), cmp.Compare(a, b)) }) {
		causes = append(causes, column+" "+humanize.Comma(e.Versions[column]))
	}
	if len(causes) > 0 {
		lines = append(lines, "    versions by column: "+strings.Join(causes, ", "))
	}
	return lines
}

// describeEntry shows one entry of the log in full.
func describeEntry(s *engine.Summary) string {
	lines := []string{describeSummary(s), "  status: " + s.Status, "  started: " + s.Started.Format(time.DateTime) + " UTC"}
	if !s.Ended.IsZero() {
		lines = append(lines, "  ended: "+s.Ended.Format(time.DateTime)+" UTC")
	}
	for _, file := range s.Files {
		lines = append(lines, "  file: "+file)
	}
	for _, name := range slices.Sorted(maps.Keys(s.Set)) {
		lines = append(lines, "  set: "+name+"="+s.Set[name])
	}
	if s.Error != "" {
		lines = append(lines, "  error: "+s.Error)
	}
	return strings.Join(lines, "\n")
}

func describeLog(entries []engine.Summary) string {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "BATCH\tTIME\tCOMMAND\tSTATUS\tSTARTED (UTC)\tSECONDS\tFILES\tRESULT")
	for _, s := range entries {
		var total dimension.Counts
		for _, t := range s.Tables {
			total.Add(t.Counts)
		}
		batch := "-"
		if s.Batch > 0 {
			batch = fmt.Sprint(s.Batch)
		}
		result := cmp.Or(strings.Join(strings.Fields(s.Error), " "), describeCounts(total))
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\t%.2f\t%s\t%s\n", batch, cmp.Or(s.Time, "-"), s.Kind, s.Status, s.Started.Format(time.DateTime), s.Seconds, cmp.Or(strings.Join(s.Files, " "), "-"), result)
	}
	_ = w.Flush() // to memory
	return strings.TrimRight(text.String(), "\n")
}
