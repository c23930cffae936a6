//go:build unix

package main

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

const tableHeader = "| Work | starload | DuckDB | Polars | Other | Ratio | Target | Met |\n|---|---|---|---|---|---|---|---|\n"

// compare measures a row of the table, and fails unless all who loaded the same data agree.
func (b *bench) compare(w work) (string, error) {
	others := slices.DeleteFunc(slices.Clone(w.others), func(e entry) bool { return e.peer != "" && !slices.Contains(b.peers, e.peer) })
	sameData := func(e entry) bool { return e.data.name == w.own.data.name }
	compared := slices.ContainsFunc(others, sameData)
	results, err := b.measure(append([]entry{w.own}, others...), func(e entry) bool { return compared && sameData(e) })
	if err != nil {
		return "", err
	}
	own, results := results[0], results[1:]
	for i, other := range others {
		if sameData(other) && results[i].digest != own.digest {
			return "", fmt.Errorf("the results differ:\n%s: %s\n%s: %s", w.own.name, own.digest, other.name, results[i].digest)
		}
	}
	return w.line(own, others, results), nil
}

func (w work) line(own measurement, others []entry, results []measurement) string {
	cells := map[string]string{}
	ratio := math.Inf(1)
	for i, other := range others {
		ratio = min(ratio, results[i].seconds/own.seconds*max(w.size, 1))
		if other.label == "" {
			cells[other.peer] = results[i].String()
		} else {
			cells["other"] = other.label + ": " + results[i].String()
		}
	}
	var targets []string
	if w.target > 0 {
		targets = append(targets, fmt.Sprintf("%.2gx", w.target))
	}
	if w.maxMemory > 0 {
		targets = append(targets, humanize.IBytes(uint64(w.maxMemory)))
	}
	if len(others) > 0 {
		cells["ratio"], cells["met"] = fmt.Sprintf("%.2fx", ratio), "no"
		if ratio >= w.target && (w.maxMemory == 0 || own.peakMemory <= w.maxMemory) {
			cells["met"] = "yes"
		}
	}
	row := []string{w.title, own.String(), cells["duckdb"], cells["polars"], cells["other"], cells["ratio"], strings.Join(targets, ", "), cells["met"]}
	return "| " + strings.Join(row, " | ") + " |"
}

func (m measurement) String() string {
	text := fmt.Sprintf("%.2f s", m.seconds)
	if m.seconds < 1 {
		text = fmt.Sprintf("%.0f ms", m.seconds*1000)
	}
	if m.peakMemory > 0 {
		text += ", " + humanize.IBytes(uint64(m.peakMemory))
	}
	return text
}
