//go:build unix

package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// longestReplay is the most nights that a replay is timed on: those after the second of a month.
const longestReplay = 29

func (d data) drops(first, last int) (names []string) {
	for night := first; night <= last; night++ {
		names = append(names, d.drop(night))
	}
	return names
}

func (b *bench) month() data {
	d := data{name: "month", Options: b.yardstick().Options, nights: longestReplay + 2}
	d.Rows /= 5
	return d
}

// replay holds a replay of what load leaves in a folder against a run that ends with the same table.
func (b *bench) replay(w work, d data, table string, load func(dir string) error, replay, run func(dir string) ([]string, error)) work {
	digest := func(dir string) (string, error) {
		if _, err := b.do(dir, b.starload, "export", table, "-o", "export.parquet"); err != nil {
			return "", err
		}
		return b.digest("table", "export.parquet")(dir)
	}
	loaded := b.scratch("loaded", w.name)
	w.own = entry{name: entryName("starload", w.name, d), data: d, digest: digest, prepare: func(dir string) ([]string, error) {
		if err := errors.Join(once(loaded, load), restore(loaded, dir, link)); err != nil {
			return nil, err
		}
		return replay(dir)
	}}
	w.target, w.others = 1.5, []entry{{name: w.own.name + " from CSV", label: "from CSV", data: d, digest: digest, prepare: run}}
	return w
}

func (b *bench) replayWithout(argument string) func(string) ([]string, error) {
	return func(string) ([]string, error) { return []string{b.starload, "replay", "--without", argument}, nil }
}

// withdrawal withdraws the second night, which takes the given number of later ones from staging.
func (b *bench) withdrawal(name string, nights int) work {
	d := b.month()
	return b.replay(work{name: name, title: fmt.Sprintf("Replay after a withdrawn night, with %d more to redo", nights)}, d, "dim_customer",
		func(dir string) error { return b.load(d, dir, d.drops(1, nights+2), b.starload, "run") },
		b.replayWithout("2027-01-02"),
		func(dir string) ([]string, error) { return b.runCommand(), b.resume(d, dir, d.drops(3, nights+2)...) })
}

// starWithdrawal withdraws the customers' second night, which gives the orders other keys.
func (b *bench) starWithdrawal(name string) work {
	d := b.star()
	first, later := []string{d.drop(1), productsDrop(1)}, []string{productsDrop(2), ordersDrop}
	return b.replay(work{name: name, title: "Replay of the facts after a withdrawn night"}, d, "fact_order",
		func(dir string) error {
			return b.load(d, dir, append(append(first, d.drop(2)), later...), b.starload, "run")
		},
		b.replayWithout("customers=2027-01-02"),
		func(dir string) ([]string, error) {
			return b.runCommand(), errors.Join(b.load(d, dir, first, b.starload, "run"), b.deliver(d, dir, later...))
		})
}

// jobChange loads a week under one job file and replays it under another. Each is
// the generated one with some texts replaced.
func (b *bench) jobChange(name, title string, before, after []string) work {
	d := b.month()
	week := d.drops(1, 7)
	deliver := func(dir string, replacements []string, drops ...string) error {
		path := filepath.Join(dir, "starload.yaml")
		if err := b.deliver(d, dir, drops...); err != nil {
			return err
		}
		text, err := os.ReadFile(path)
		return errors.Join(err, os.WriteFile(path, []byte(strings.NewReplacer(replacements...).Replace(string(text))), 0o666))
	}
	return b.replay(work{name: name, title: "Replay of a week after " + title}, d, "dim_customer",
		func(dir string) error {
			if err := deliver(dir, before, week...); err != nil {
				return err
			}
			_, err := b.do(dir, b.starload, "run")
			return errors.Join(err, os.RemoveAll(filepath.Join(dir, "drops")))
		},
		func(dir string) ([]string, error) { return []string{b.starload, "replay"}, deliver(dir, after) },
		func(dir string) ([]string, error) { return b.runCommand(), deliver(dir, after, week...) })
}

func (b *bench) replays() []work {
	region := func(condition string) []string {
		return []string{"    type2: [", "    derive: {region: '" + condition + ` ? "north" : "other"'}` + "\n    type2: [region, "}
	}
	return []work{
		b.withdrawal("replay", longestReplay),
		b.withdrawal("replay-week", 7),
		b.withdrawal("replay-night", 1),
		b.starWithdrawal("replay-star"),
		b.jobChange("replay-role", "a column has moved to type 2", nil, []string{"segment]", "segment, credit_limit]", "email, credit_limit,", "email,"}),
		b.jobChange("replay-expression", "an expression was fixed for a tenth of the rows", region(`country == "DK"`), region(`(country == "DK" || country == "SE")`)),
		b.jobChange("replay-column", "a column was declared, which changes every row", []string{"      city: text\n", "", "city, ", ""}, nil),
	}
}
