//go:build unix

package main

import "github.com/starload/starload/internal/workload"

// work is a row of the table: starload against the fastest of some others.
type work struct {
	name, title string
	target      float64 // the ratio to reach
	own         entry
	others      []entry
	size        float64 // how many times larger starload's input is than theirs, if not 0
	maxMemory   int64   // that starload must stay within, if not 0
}

const smallMemory = 256 << 20

func (b *bench) yardstick() data {
	return data{name: "yardstick", Options: workload.Options{Rows: b.rows}}
}

func (b *bench) star() data {
	return data{name: "star", Options: workload.Options{Rows: b.rows / 5}, isStar: true}
}

func (b *bench) works() []work {
	yardstick, star := b.yardstick(), b.star()
	variant := func(name string, o workload.Options) data {
		if o.Rows == 0 {
			o.Rows = b.rows
		}
		return data{name: name, Options: o}
	}
	// These hold the same first night as the yardstick, so they start from its state.
	respelled := func(name string, o workload.Options) data {
		d := variant(name, o)
		d.first = &yardstick
		return d
	}
	delivered := func(name string, delivery workload.Delivery) data {
		return data{name: name, Options: yardstick.Options, delivery: delivery}
	}
	nextNight := func(title string, target float64, d data) work {
		return work{name: d.name, title: title, target: target, own: b.nextNight(d), others: []entry{b.peerNextNight("duckdb", d), b.peerNextNight("polars", d)}}
	}
	small := variant("small", workload.Options{Rows: 1000})
	large := variant("growth", workload.Options{Rows: b.rows * b.growth})
	fullNight := []entry{b.nextNight(yardstick).called("full night")}
	return append([]work{
		nextNight("Yardstick, next night", 5, yardstick),
		nextNight("Text keys", 4, variant("text", workload.Options{Key: "text"})),
		nextNight("Text keys with a long shared prefix", 4, variant("prefix", workload.Options{Key: "prefix"})),
		nextNight("Composite keys", 4, variant("composite", workload.Options{Key: "composite"})),
		{name: "memory", title: "Next night in 256 MiB", target: 5, maxMemory: smallMemory,
			own: b.nextNight(yardstick, "--memory", "256MiB"), others: []entry{b.peerNextNight("duckdb", yardstick, "--memory", "256MB")}},
		{name: "first", title: "First night", target: 3,
			own: b.firstNight(yardstick), others: []entry{b.peerFirstNight("duckdb", yardstick), b.peerFirstNight("polars", yardstick)}},
		nextNight("Half of all rows changed", 2, respelled("half", workload.Options{ChangeRate: 0.5})),
		nextNight("Sorted input", 2, variant("sorted", workload.Options{Sorted: true})),
		nextNight("100 columns, a fifth of the rows", 2, variant("wide", workload.Options{Rows: b.rows / 5, Columns: 100})),
		nextNight("Every field quoted", 2, respelled("quoted", workload.Options{Quoted: true})),
		nextNight("Gzip", 2, respelled("gzip", workload.Options{Gzip: true})),
		{name: "facts", title: "Facts with two as-of lookups", target: 3,
			own: b.facts(star), others: []entry{b.peerFacts("duckdb", "facts", star), b.peerFacts("polars", "facts", star)}},
		{name: "facts-asof", title: "Facts, against DuckDB's ASOF JOIN", target: 3,
			own: b.facts(star), others: []entry{b.peerFacts("duckdb", "facts-asof", star)}},
		{name: "facts-memory", title: "Facts in 256 MiB", maxMemory: smallMemory,
			own: b.facts(star, "--memory", "256MiB"), others: []entry{b.facts(star).called("default memory")}},
		{name: "diff", title: "`diff` of two files", target: 2, own: b.diff(yardstick), others: []entry{b.peerDiff(yardstick)}},
		{name: "export", title: "`export` as CSV", target: 2, own: b.export(yardstick), others: []entry{b.peerExport(yardstick)}},
		{name: "small", title: "1,000 rows, against the DuckDB client", target: 1, own: b.nextNight(small), others: []entry{b.clientNextNight(small)}},
		{name: "purego", title: "Plain Go build", target: 2, own: b.plainGo(yardstick), others: []entry{b.peerNextNight("duckdb", yardstick)}},
		{name: "threads", title: "Two threads, on tmpfs", target: 1.7,
			own: b.inMemory(yardstick, "2"), others: []entry{b.inMemory(yardstick, "1").called("one thread")}},
		{name: "feed", title: "Change feed of 10,000 rows", target: 5, own: b.nextNight(delivered("feed", workload.Feed)), others: fullNight},
		{name: "archive", title: "Cumulative archive", target: 0.5, own: b.nextNight(delivered("archive", workload.Archive)), others: fullNight},
		{name: "postgres", title: "`run --apply` to PostgreSQL", target: 2, own: b.applyToPostgres(yardstick), others: []entry{b.diffInPostgres(yardstick)}},
		{name: "growth", title: "Growth in 256 MiB, by time per row", target: 1 / 1.3, size: float64(b.growth), maxMemory: smallMemory,
			own: b.nextNight(large, "--memory", "256MiB"), others: []entry{b.nextNight(yardstick, "--memory", "256MiB").called("yardstick")}},
	}, b.replays()...)
}
