//go:build unix

package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/starload/starload/internal/workload"
)

func (b *bench) loadedFolder(d data) string { return b.scratch("loaded", d.String()) }

// resume gives a folder the state from before the timed batch, and the named drops.
// The state's files are immutable, so links to them are as good as copies.
func (b *bench) resume(d data, dir string, drops ...string) error {
	first := d.firstNight()
	earlier := []string{first.drop(1)}
	if d.isStar {
		earlier = append(earlier, d.drop(2), productsDrop(1), productsDrop(2))
	}
	if err := once(b.loadedFolder(first), func(dir string) error { return b.load(first, dir, earlier, b.starload, "run") }); err != nil {
		return err
	}
	if err := restore(b.loadedFolder(first), dir, link); err != nil {
		return err
	}
	return b.deliver(d, dir, drops...)
}

// tally is a table's part of what `run --json` prints.
type tally struct {
	workload.Counts
	Appended int `json:"appended"`
}

// checkBatch fails unless one batch was printed, and its tables' counts add up as wanted.
func checkBatch(printed []byte, want tally) error {
	var batch struct{ Tables []tally }
	// With --apply, a line for each applied batch follows.
	printed, _, _ = bytes.Cut(printed, []byte(`{"applied":`))
	if err := json.Unmarshal(printed, &batch); err != nil {
		return fmt.Errorf("expected one batch, got %q: %w", printed, err)
	}
	var got tally
	for _, t := range batch.Tables {
		got.New, got.Versioned, got.Overwritten = got.New+t.New, got.Versioned+t.Versioned, got.Overwritten+t.Overwritten
		got.Deleted, got.Appended = got.Deleted+t.Deleted, got.Appended+t.Appended
	}
	if got != want {
		return fmt.Errorf("counted %+v, but the data has %+v", got, want)
	}
	return nil
}

func (b *bench) runCommand(flags ...string) []string {
	return append([]string{b.starload, "run", "--json"}, flags...)
}

func entryName(program, task string, d data, flags ...string) string {
	return strings.Join(append([]string{program, task, d.name}, flags...), " ")
}

// digestNight sums up what a night did to the dimension, from its export.
func (b *bench) digestNight(date string) func(dir string) (string, error) {
	return func(dir string) (string, error) {
		if _, err := b.do(dir, b.starload, "export", "dim_customer", "-o", "dimension.parquet"); err != nil {
			return "", err
		}
		return b.digest("dimension", date)(dir)
	}
}

func (b *bench) firstNight(d data) entry {
	return entry{
		name: entryName("starload", "first", d), data: d,
		prepare: func(dir string) ([]string, error) { return b.runCommand(), b.deliver(d, dir, d.drop(1)) },
		check:   func(printed []byte) error { return checkBatch(printed, tally{Counts: workload.Counts{New: d.Rows}}) },
		digest:  b.digestNight("2027-01-01"),
	}
}

func (b *bench) nextNight(d data, flags ...string) entry {
	return entry{
		name: entryName("starload", "next", d, flags...), data: d,
		prepare: func(dir string) ([]string, error) { return b.runCommand(flags...), b.resume(d, dir, d.drop(2)) },
		check: func(printed []byte) error {
			want, err := b.expectedChanges(d)
			return errors.Join(err, checkBatch(printed, tally{Counts: want}))
		},
		digest: b.digestNight("2027-01-02"),
	}
}

func (b *bench) plainGo(d data) entry {
	e := b.nextNight(d)
	e.name += " purego"
	e.prepare = func(dir string) ([]string, error) {
		command := b.runCommand()
		command[0] = b.scratch("purego", "starload")
		if err := once(b.scratch("purego"), func(dir string) error { return b.build(dir+"/starload", "purego") }); err != nil {
			return nil, err
		}
		return command, b.resume(d, dir, d.drop(2))
	}
	return e
}

func (b *bench) inMemory(d data, threads string) entry {
	e := b.nextNight(d, "--threads", threads)
	e.dir = b.tmpfs
	return e
}

func (b *bench) facts(d data, flags ...string) entry {
	return entry{
		name: entryName("starload", "facts", d, flags...), data: d,
		prepare: func(dir string) ([]string, error) { return b.runCommand(flags...), b.resume(d, dir, ordersDrop) },
		check: func(printed []byte) error {
			return checkBatch(printed, tally{Appended: d.Rows * workload.FactsPerMember})
		},
		digest: b.digest("facts", "out/*/fact_order.*.csv"),
	}
}

func (b *bench) diff(d data) entry {
	return entry{
		name: entryName("starload", "diff", d), data: d, exitCode: 1,
		prepare: func(dir string) ([]string, error) {
			return []string{b.starload, "diff", d.drop(1), d.drop(2), "--key", "id", "-o", "changes.csv"}, b.deliver(d, dir, d.drop(1), d.drop(2))
		},
		digest: b.digest("diff", "changes.csv"),
	}
}

func (b *bench) export(d data) entry {
	return entry{
		name: entryName("starload", "export", d), data: d,
		prepare: func(dir string) ([]string, error) {
			return []string{b.starload, "export", "dim_customer", "-o", "export.csv"}, b.resume(d, dir)
		},
		digest: b.digest("export", "export.csv"),
	}
}
