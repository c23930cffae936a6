//go:build unix

package main

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/starload/starload/internal/workload"
)

func TestRatioIsToTheFasterPeerAndMemoryCounts(t *testing.T) {
	w := work{title: "Night", target: 5, maxMemory: smallMemory}
	peers, results := []entry{{peer: "duckdb"}, {peer: "polars"}}, []measurement{{seconds: 12}, {seconds: 10}}
	for own, want := range map[measurement]string{
		{seconds: 2, peakMemory: 200 << 20}:   "| Night | 2.00 s, 200 MiB | 12.00 s | 10.00 s |  | 5.00x | 5x, 256 MiB | yes |",
		{seconds: 2.2, peakMemory: 200 << 20}: "| 4.55x | 5x, 256 MiB | no |",
		{seconds: 1, peakMemory: 300 << 20}:   "| 10.00x | 5x, 256 MiB | no |",
	} {
		if got := w.line(own, peers, results); !strings.HasSuffix(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestProgramsMustAgree(t *testing.T) {
	writing := func(name, command string) entry {
		return entry{
			name:    name,
			prepare: func(string) ([]string, error) { return []string{"sh", "-c", command}, nil },
			digest: func(dir string) (string, error) {
				text, err := os.ReadFile(filepath.Join(dir, "result"))
				return string(text), err
			},
		}
	}
	for command, want := range map[string]string{
		"echo a > result":         "",
		"echo b > result":         "the results differ",
		"echo a > result; exit 3": "exit status 3",
	} {
		b := &bench{ctx: context.Background(), dir: t.TempDir(), runs: 2}
		// Appending shows a folder that was not emptied between the runs.
		_, err := b.compare(work{own: writing("own", "echo a >> result"), others: []entry{writing("other", command)}})
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", command, err, want)
		}
	}
}

func TestCountsMustMatchTheData(t *testing.T) {
	batch := `{"batch":2,"tables":[{"table":"a","new":1,"deleted":2,"unchanged":9}]}` + "\n"
	want := tally{Counts: workload.Counts{New: 1, Deleted: 2}}
	if err := checkBatch([]byte(batch), want); err != nil {
		t.Error(err)
	}
	for _, wrong := range []string{"", batch + batch, strings.Replace(batch, "new", "versioned", 1)} {
		if checkBatch([]byte(wrong), want) == nil {
			t.Errorf("%q passed", wrong)
		}
	}
}
