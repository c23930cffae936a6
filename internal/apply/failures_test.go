package apply_test

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/starload/starload/writer"
)

// twoNights applies one batch and writes a second. It returns the tables between the two.
func (s *site) twoNights() (before map[string]*model, second string) {
	d := dimension("d", "name", "text!")
	s.night(writer.TableChange{After: d})
	s.mustApply(s.publish())
	before = s.snapshot()
	s.night(writer.TableChange{After: d})
	m := s.tables["d"]
	members := s.some(m, len(m.rows), m.schema("durable_key"))
	s.load(writer.Load{Op: writer.Update, Match: m.schema("durable_key"), Set: m.schema("name")}, members, members)
	last := s.versions(m, 1)
	last[0]["name"] = text("plain text")
	s.load(writer.Load{Op: writer.Insert, Set: m.schema()}, nil, last)
	return before, s.publish()
}

func TestOutOfOrder(t *testing.T) {
	onEveryTarget(t, func(t *testing.T, s *site) {
		d := dimension("d", "name", "text")
		var states []map[string]*model
		for range 3 {
			s.night(writer.TableChange{After: d})
			s.publish()
			states = append(states, s.snapshot())
		}
		s.mustFail(s.folders[1], "batch 2 is out of order")
		s.mustApply(s.folders[0])
		s.mustFail(s.folders[2], "batch 3 is out of order")
		s.mustHold(states[0])
	})
}

func TestTwiceAtOnce(t *testing.T) {
	onEveryTarget(t, func(t *testing.T, s *site) {
		for range 2 {
			s.night(writer.TableChange{After: dimension("d", "name", "text")})
			folder := s.publish()
			var applied [3]bool
			var group sync.WaitGroup
			for i := range applied {
				group.Go(func() {
					var err error
					// DuckDB itself turns away a second process.
					if applied[i], err = s.run(t.Context(), folder); err != nil && (s.target.Dialect != "duckdb" || !strings.Contains(err.Error(), "lock")) {
						t.Error(err)
					}
				})
			}
			group.Wait()
			if applied != [3]bool{0: true} && applied != [3]bool{1: true} && applied != [3]bool{2: true} {
				t.Fatalf("applied: %v", applied)
			}
			s.mustHold(s.tables)
		}
	})
}

func TestRowsNotAsExpected(t *testing.T) {
	onEveryTarget(t, func(t *testing.T, s *site) {
		before, second := s.twoNights()
		check(t, s.db.Exec("INSERT INTO d VALUES (5000, 5000, true, 'x')"))
		s.mustFail(second, "d should have 40 rows")
		// Only late statements of the batch match by durable key.
		check(t, s.db.Exec("DELETE FROM d WHERE sk = 5000; UPDATE d SET durable_key = durable_key + 1000"))
		s.mustFail(second, "the rows of d are not as expected")
		check(t, s.db.Exec("UPDATE d SET durable_key = durable_key - 1000"))
		s.mustHold(before)
		s.mustApply(second)
		s.mustHold(s.tables)
	})
}

func (s *site) damageFiles() {
	t := s.t
	before, second := s.twoNights()
	paths, err := filepath.Glob(filepath.Join(second, "d.insert*"))
	check(t, err)
	path := paths[len(paths)-1]
	whole, err := os.ReadFile(path)
	check(t, err)
	damaged := [][]byte{nil, whole[:len(whole)/2], whole[:len(whole)-4], append(whole[:len(whole):len(whole)], whole...)}
	if !s.byScript || !s.large {
		altered := []byte(string(whole))
		altered[bytes.LastIndex(altered, []byte("plain"))] ^= 1
		damaged = append(damaged, altered)
	}
	for _, data := range damaged {
		check(t, os.WriteFile(path, data, 0o644))
		s.mustFail(second, "")
	}
	check(t, os.Remove(path))
	s.mustFail(second, filepath.Base(path))
	s.mustHold(before)
	check(t, os.WriteFile(path, whole, 0o644))
	s.mustApply(second)
	s.mustHold(s.tables)
}

func TestDamagedFiles(t *testing.T) {
	onEveryTarget(t, func(_ *testing.T, s *site) { s.damageFiles() })
}

func TestDamagedLargeFiles(t *testing.T) {
	onEveryTarget(t, func(_ *testing.T, s *site) {
		s.large = true
		s.damageFiles()
	})
}

func TestDamagedLargeCSVFiles(t *testing.T) {
	onEveryTarget(t, func(_ *testing.T, s *site) {
		s.large = true
		if s.target.Dialect == "sqlite" || s.target.Dialect == "mysql" {
			s.retarget("", "parquet")
			s.mustFail(s.publish(), "cannot safely load bulk_format: parquet")
			return
		}
		s.retarget("", "csv")
		s.damageFiles()
	})
}

// A script is stopped after more and more of its statements, and apply after more and
// more time. Each attempt starts from what the one before it left.
func TestKilledHalfway(t *testing.T) {
	onEveryTarget(t, func(t *testing.T, s *site) {
		s.night(writer.TableChange{After: dimension("altered", "name", "text(9)")})
		s.night(writer.TableChange{After: dimension("remade", "name", "text")})
		s.mustApply(s.publish())
		before := s.snapshot()
		s.night(writer.TableChange{After: dimension("altered", "name", "text", "more", "int")})
		s.night(writer.TableChange{After: dimension("remade", "other", "date"), Recreate: true})
		s.keyedNight(writer.TableChange{After: keyed})
		second := s.publish()

		beforeOrAfter := func() {
			for name, old := range before {
				if now := s.tables[name]; s.compare(name, old.schema(), old.rows) != nil {
					check(t, s.compare(name, now.schema(), now.rows))
				}
			}
		}
		if s.byScript {
			path := filepath.Join(second, "changes.sql")
			if _, err := os.Stat(path); err != nil {
				path = filepath.Join(second, "apply.sql")
			}
			whole, err := os.ReadFile(path)
			check(t, err)
			statements := strings.SplitAfter(string(whole), ";\n")
			for left := len(statements) - 1; left > 0; left -= 1 + left/8 {
				check(t, os.WriteFile(path, []byte(strings.Join(statements[:len(statements)-left], "")), 0o644))
				_, _ = s.run(t.Context(), second)
				beforeOrAfter()
			}
			check(t, os.WriteFile(path, whole, 0o644))
		}
		for wait, done := time.Millisecond, false; !done; wait += wait / 2 {
			ctx, cancel := context.WithTimeout(t.Context(), wait)
			_, err := s.run(ctx, second)
			if done = err == nil; !done && wait > time.Minute {
				t.Fatal(err)
			}
			cancel()
			beforeOrAfter()
		}
		s.mustHold(s.tables)
	})
}
