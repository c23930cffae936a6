//go:build unix

package main

import (
	"errors"
	"os"
	"path/filepath"
)

func (b *bench) script(name string, args ...string) []string {
	return append([]string{b.python, b.scratch("peers", name+".py")}, args...)
}

func (b *bench) digest(kind, argument string) func(dir string) (string, error) {
	return func(dir string) (string, error) { return b.do(dir, b.script("digest", kind, argument)...) }
}

// peerEntry runs a task of a peer's script on some drops. state, if set, restores first.
func (b *bench) peerEntry(peer, task string, d data, state func(dir string) error, drops []string, flags ...string) entry {
	return entry{
		name: entryName(peer, task, d, flags...), peer: peer, data: d,
		prepare: func(dir string) ([]string, error) {
			if state != nil {
				if err := state(dir); err != nil {
					return nil, err
				}
			}
			return append(append(b.script(peer+"_peer", task), drops...), flags...), b.deliver(d, dir, drops...)
		},
		digest: b.digest("changes", "."),
	}
}

// storedFirstNight restores a peer's dimension, which is kept between invocations.
func (b *bench) storedFirstNight(peer string, d data) func(dir string) error {
	d = d.firstNight()
	return func(dir string) error {
		stored := b.path(peer, d.String())
		err := once(stored, func(dir string) error {
			return b.load(d, dir, []string{d.drop(1)}, b.script(peer+"_peer", "store", d.drop(1))...)
		})
		if err != nil {
			return err
		}
		return restore(stored, dir, copyFile)
	}
}

// storedStar restores a peer's copy of starload's dimensions, so the keys are the same.
func (b *bench) storedStar(peer string, d data) func(dir string) error {
	return func(dir string) error {
		stored := b.scratch(peer, d.String())
		err := once(stored, func(stored string) error {
			if err := b.resume(d, dir); err != nil {
				return err
			}
			for _, table := range []string{"dim_customer", "dim_product"} {
				if _, err := b.do(dir, b.starload, "export", table, "-o", table+".parquet"); err != nil {
					return err
				}
			}
			return errors.Join(b.load(d, stored, nil, b.script(peer+"_peer", "store-star", dir)...), emptyFolder(dir))
		})
		if err != nil {
			return err
		}
		return restore(stored, dir, copyFile)
	}
}

func (b *bench) peerFirstNight(peer string, d data) entry {
	return b.peerEntry(peer, "first", d, nil, []string{d.drop(1)})
}

func (b *bench) peerNextNight(peer string, d data, flags ...string) entry {
	return b.peerEntry(peer, "next", d, b.storedFirstNight(peer, d), []string{d.drop(2)}, flags...)
}

// clientNextNight gives DuckDB's own client the SQL, which spares it Python's start.
func (b *bench) clientNextNight(d data) entry {
	e := b.peerNextNight("duckdb", d, "--print")
	printing := e.prepare
	e.name = entryName("duckdb client", "next", d)
	e.prepare = func(dir string) ([]string, error) {
		command, err := printing(dir)
		if err != nil {
			return nil, err
		}
		sql, err := b.do(dir, command...)
		return []string{b.duckdb, "-bail", "-f", "next.sql", "dim.duckdb"}, errors.Join(err, os.WriteFile(filepath.Join(dir, "next.sql"), []byte(sql), 0o666))
	}
	return e
}

func (b *bench) peerFacts(peer, task string, d data) entry {
	e := b.peerEntry(peer, task, d, b.storedStar(peer, d), []string{ordersDrop})
	e.digest = b.digest("facts", "facts.csv")
	return e
}

func (b *bench) peerDiff(d data) entry {
	e := b.peerEntry("duckdb", "diff", d, nil, []string{d.drop(1), d.drop(2)})
	e.digest = b.digest("diff", "changes.csv")
	return e
}

func (b *bench) peerExport(d data) entry {
	e := b.peerEntry("duckdb", "export", d, b.storedFirstNight("duckdb", d), nil)
	e.digest = b.digest("export", "export.csv")
	return e
}
