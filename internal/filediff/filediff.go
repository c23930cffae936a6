// Package filediff compares two files by key, with no job and no state.
//
// It reads the files twice. The first time it keeps only hashes, to set aside the keys
// that have one equal row on each side. The second time it sorts the remaining rows
// whole, and compares them exactly.
package filediff

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/starload/starload/reader"
	"github.com/starload/starload/stage"
	"github.com/starload/starload/table"
)

// File is one side of a comparison. Its Spec declares no columns.
type File struct {
	Path string
	Spec reader.Spec
}

// Options say what to compare.
type Options struct {
	Old, New    File
	Key, Ignore []string
	// Types names columns to compare by value, so that 4.5 is 4.50. A type that either
	// file has for a column is used without being named.
	Types    map[string]table.Type
	Format   Format
	Limits   stage.Limits
	Progress func(file string, done, total int64) // may be nil
}

// Totals count what a comparison found.
type Totals struct {
	Added     int64 `json:"added"`
	Removed   int64 `json:"removed"`
	Changed   int64 `json:"changed"`
	Unchanged int64 `json:"unchanged"`
	Repeats   int64 `json:"repeats"` // rows that are identical to another of their file

	AddedColumns   []string `json:"added_columns"`
	RemovedColumns []string `json:"removed_columns"`
}

// Differ reports whether the files differ.
func (t *Totals) Differ() bool {
	return t.Added+t.Removed+t.Changed > 0 || len(t.AddedColumns)+len(t.RemovedColumns) > 0
}

// The sides.
const (
	before = iota
	after
)

type comparison struct {
	Options
	layout
	files   *stage.Files
	sides   [2]side
	workers []worker
}

// Compare writes the rows that differ, in the natural order of their keys. It writes
// nothing if a file has a bad row, or a key twice with different values.
func Compare(ctx context.Context, options Options, out io.Writer) (*Totals, error) {
	dir, err := os.MkdirTemp("", "starload-diff-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	c := &comparison{Options: options, files: stage.NewFiles(stage.OS{}, dir, options.Limits), workers: make([]worker, options.Limits.Threads)}
	for i, file := range []File{options.Old, options.New} {
		if err := c.sides[i].describe(ctx, file); err != nil {
			return nil, err
		}
	}
	found, err := c.sift(ctx)
	for errors.Is(err, errMoreColumns) {
		found, err = c.sift(ctx)
	}
	if err != nil {
		return nil, err
	}
	sorter := c.files.NewSorter(c.Limits.Memory * 3 / 10)
	defer sorter.Close()
	runs, err := c.sortChosen(ctx, sorter)
	if err == nil && found.crowded {
		_, err = c.pair(ctx, runs, func(dst []byte, _ *change) []byte { return dst }, io.Discard)
	}
	if err != nil {
		return nil, err
	}
	head, appendChange := c.Format.begin(&c.layout)
	if _, err := out.Write(head); err != nil {
		return nil, err
	}
	totals, err := c.pair(ctx, runs, appendChange, out)
	if err != nil {
		return nil, err
	}
	totals.Unchanged += found.unchanged
	totals.AddedColumns, totals.RemovedColumns = c.only(after), c.only(before)
	return totals, nil
}
