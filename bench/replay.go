//go:build unix

package main

import (
	"fmt"
)

// longestReplay is the most nights that a replay is timed on: those after the second of a month.
const longestReplay = 29

func (d data) drops(first, last int) (names []string) {
	for night := first; night <= last; night++ {
		names = append(names, d.drop(night))
	}
	return names
}

// replay withdraws the second night, which takes the given number of later ones from staging.
// It is held against loading those from CSV, which ends with the same history.
func (b *bench) replay(name string, nights int, target float64) work {
	d := data{name: "month", Options: b.yardstick().Options, nights: longestReplay + 2}
	d.Rows /= 5
	digest := func(dir string) (string, error) {
		if _, err := b.do(dir, b.starload, "export", "dim_customer", "-o", "export.csv"); err != nil {
			return "", err
		}
		return b.digest("export", "export.csv")(dir)
	}
	loaded := b.scratch("loaded", name)
	own := entry{name: entryName("starload", name, d), data: d, digest: digest, prepare: func(dir string) ([]string, error) {
		err := once(loaded, func(dir string) error { return b.load(d, dir, d.drops(1, nights+2), b.starload, "run") })
		if err != nil {
			return nil, err
		}
		return []string{b.starload, "replay", "--without", "2027-01-02"}, restore(loaded, dir, link)
	}}
	fromCSV := entry{name: own.name + " from CSV", label: "from CSV", data: d, digest: digest, prepare: func(dir string) ([]string, error) {
		return b.runCommand(), b.resume(d, dir, d.drops(3, nights+2)...)
	}}
	return work{name: name, title: fmt.Sprintf("Replay, %d of the nights from staging", nights), target: target, own: own, others: []entry{fromCSV}}
}
