package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/starload/starload/internal/filediff"
	"github.com/starload/starload/reader"
	"github.com/starload/starload/table"
)

const diffHelp = `Compare two files by key, with no job and no state. It prints the added (+), removed (-)
and changed (~) rows in the order of their keys, and then the totals.

Columns are matched by name, and the files may differ in format. Values are compared as
text, unless either file has a type for the column or --type gives one. A layout flag
holds for both files; given twice, the first is for OLD and the second for NEW. Large
files need space in the folder for temporary files (TMPDIR).

Exit codes: 0 the files are the same; 1 they differ; 2 any trouble, such as a bad row or
a key that comes twice with different values.`

func (a *app) diffCommand() *cobra.Command {
	options := filediff.Options{Types: map[string]table.Type{}}
	var output string
	var csv bool
	c := newCommand("diff OLD NEW --key COL[,COL]", cobra.ExactArgs(2), diffHelp,
		"starload diff monday.csv tuesday.csv --key id\nstarload diff old.xlsx new.parquet --key region,code -o changes.csv",
		func(ctx context.Context, args []string) error {
			options.Old.Path, options.New.Path, options.Limits, options.Progress = args[0], args[1], a.Limits, a.Progress
			switch extension := strings.ToLower(filepath.Ext(output)); {
			case len(options.Key) == 0:
				return wrongUsage("--key: name the columns that identify a row")
			case sameFile(output, args[0]) || sameFile(output, args[1]):
				return wrongUsage("-o %s: that is one of the files to compare", output)
			case a.json && (csv || extension == ".csv"):
				return wrongUsage("choose either CSV or --json")
			case csv || extension == ".csv":
				options.Format = filediff.CSV
			case a.json || extension == ".jsonl":
				options.Format = filediff.JSONLines
			case output != "":
				return wrongUsage("-o %s: the name must end in .csv or .jsonl", output)
			}
			return a.diff(ctx, options, output)
		})
	flags := c.Flags()
	flags.SortFlags = false
	flags.StringSliceVarP(&options.Key, "key", "k", nil, "the `COLUMNS` that identify a row")
	flags.StringSliceVar(&options.Ignore, "ignore", nil, "`COLUMNS` to leave out")
	flags.Func("type", "compare a column by value, as `COLUMN=TYPE`: price=decimal(12,2)", func(text string) (err error) {
		at := strings.LastIndexByte(text, '=')
		if at < 0 {
			return errors.New("write COLUMN=TYPE")
		}
		options.Types[text[:at]], err = table.ParseType(text[at+1:])
		return err
	})
	flags.BoolVar(&csv, "csv", false, "print CSV that is safe to open in a spreadsheet")
	flags.StringVarP(&output, "output", "o", "", "write to a .csv or .jsonl `FILE`")
	layoutFlags(flags, &options.Old.Spec, &options.New.Spec)
	return c
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

// layoutFlags adds a flag for each of the job file's layout options.
func layoutFlags(flags *pflag.FlagSet, old, next *reader.Spec) {
	const text, literal, list = "%s", "literal", "[%s]"
	for _, option := range []struct{ name, form, usage string }{
		{"format", text, "the `FORMAT`, if the extension does not tell: delimited, xlsx, xml, jsonl, parquet or arrow"},
		{"delimiter", text, "the `TEXT` between fields (default: as the header shows)"},
		{"quote", text, "the quote `CHARACTER`, or none"},
		{"escape", text, "the escape `CHARACTER`"},
		{"comment", text, "the `TEXT` that starts a comment line"},
		{"encoding", text, "the `CODEPAGE`, such as windows-1252"},
		{"header", literal, "`false` if there is none: the columns are then column1, column2 and so on"},
		{"skip-first", literal, "pass over `N` lines at the start"},
		{"skip-last", literal, "pass over `N` lines at the end"},
		{"trim", literal, "`false` keeps spaces around fields, and true also trims inside quotes"},
		{"nulls", list, "a `TEXT` that means NULL"},
		{"sheet", text, "the `NAME` of a workbook's sheet"},
		{"record", text, "the XML `ELEMENT` that is a row"},
		{"member", text, "the `GLOB` of the files to read in an archive"},
	} {
		given := 0
		flags.Func(option.name, option.usage, func(value string) error {
			if given++; given > 2 {
				return errors.New("give it once for both files, or twice for OLD and NEW")
			}
			if option.form != literal {
				quoted, _ := json.Marshal(value) // a string cannot fail
				value = fmt.Sprintf(option.form, quoted)
			}
			for _, spec := range []*reader.Spec{old, next}[given-1:] {
				if json.Unmarshal(fmt.Appendf(nil, "{%q:%s}", strings.ReplaceAll(option.name, "-", "_"), value), spec) != nil {
					return errors.New(strings.ReplaceAll(option.usage, "`", ""))
				}
			}
			return nil
		})
	}
}

func (a *app) diff(ctx context.Context, options filediff.Options, output string) error {
	signal.Ignore(syscall.SIGPIPE) // so that `| head` leaves no temporary files
	var totals *filediff.Totals
	err := writeTo(output, func(w io.Writer) (err error) {
		if totals, err = filediff.Compare(ctx, options, belowProgress{w, a.console}); err == nil && options.Format == filediff.JSONLines {
			err = json.NewEncoder(w).Encode(map[string]any{"totals": totals})
		}
		return err
	})
	switch {
	case errors.Is(err, syscall.EPIPE):
		return exitError{code: exitUsage}
	case err != nil:
		return exitError{exitUsage, err}
	case output != "" || options.Format == filediff.Text:
		a.print(map[string]any{"totals": totals}, describeTotals(totals))
	case options.Format == filediff.CSV && a.Note != nil:
		a.Note(describeTotals(totals))
	}
	if totals.Differ() {
		return exitError{code: exitFailed}
	}
	return nil
}

// belowProgress takes the progress line off the terminal before results are written.
type belowProgress struct {
	io.Writer
	console *console
}

func (w belowProgress) Write(p []byte) (int, error) {
	w.console.clear()
	return w.Writer.Write(p)
}

func describeTotals(t *filediff.Totals) (text string) {
	if len(t.AddedColumns) > 0 {
		text += "columns added: " + strings.Join(t.AddedColumns, ", ") + "\n"
	}
	if len(t.RemovedColumns) > 0 {
		text += "columns removed: " + strings.Join(t.RemovedColumns, ", ") + "\n"
	}
	text += fmt.Sprintf("%s added, %s removed, %s changed, %s unchanged",
		humanize.Comma(t.Added), humanize.Comma(t.Removed), humanize.Comma(t.Changed), humanize.Comma(t.Unchanged))
	if t.Repeats > 0 {
		text += ", " + humanize.Comma(t.Repeats) + " repeated"
	}
	return text
}
