package workload

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/csv"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func readDrop(t *testing.T, dir, pattern string) []byte {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(dir, "drops", pattern))
	if len(paths) != 1 {
		t.Fatalf("%s matches %q", pattern, paths)
	}
	data, err := os.ReadFile(paths[0])
	if err == nil && strings.HasSuffix(paths[0], ".gz") {
		var unpacked *gzip.Reader
		if unpacked, err = gzip.NewReader(bytes.NewReader(data)); err == nil {
			unpacked.Multistream(false)
			data, err = io.ReadAll(unpacked)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func readRows(t *testing.T, dir, pattern string) [][]string {
	t.Helper()
	records, err := csv.NewReader(bytes.NewReader(readDrop(t, dir, pattern))).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	return records[1:]
}

// Published timings can be compared only while the default data stays the same.
func TestDefaultBytesAreStable(t *testing.T) {
	for key, want := range map[string]string{"int": "77b3f97ccc05ed2b", "text": "18228845ac4c5331"} {
		dir := t.TempDir()
		if err := Write(dir, Options{Rows: 30_000, Key: key}); err != nil {
			t.Fatal(err)
		}
		sum := sha256.Sum256(append(readDrop(t, dir, "*01.csv"), readDrop(t, dir, "*02.csv")...))
		if got := fmt.Sprintf("%x", sum[:8]); got != want {
			t.Errorf("%s keys: the drops sum to %s, want %s", key, got, want)
		}
	}
}

// changes compares two nights the slow way. A key's last row counts.
func changes(schema []Column, before, after [][]string, isFull bool) (counts Counts) {
	part := func(row []string, role string) (joined string) {
		for i, c := range schema {
			if c.Role == role {
				joined += row[i] + "|"
			}
		}
		return joined
	}
	byKey := func(rows [][]string) map[string][]string {
		members := map[string][]string{}
		for _, row := range rows {
			members[part(row, "key")] = row
		}
		return members
	}
	old := byKey(before)
	for key, row := range byKey(after) {
		switch was := old[key]; {
		case was == nil:
			counts.New++
		case part(was, "type2") != part(row, "type2"):
			counts.Versioned++
		case part(was, "type1") != part(row, "type1"):
			counts.Overwritten++
		}
		delete(old, key)
	}
	if isFull {
		counts.Deleted = len(old)
	}
	return counts
}

func TestCountsMatchTheDrops(t *testing.T) {
	for _, c := range []struct {
		Delivery
		Options
		rate float64
	}{
		{Extract, Options{Rows: 20_000, Gzip: true, Quoted: true}, 0.04},
		{Extract, Options{Rows: 10_000, Key: "composite", ChangeRate: 0.5}, 0.5},
		{Extract, Options{Rows: 4_000, Key: "prefix", Columns: 100, Seed: 9}, 0.04},
		{Feed, Options{Rows: 25_000, ChangeRate: 0.5}, 0.4},
		{Archive, Options{Rows: 10_000}, 0.035},
	} {
		dir := t.TempDir()
		got, err := c.Write(dir, c.Options, 1, 2)
		if err != nil {
			t.Fatal(err)
		}
		before, after := readRows(t, dir, "*01.csv*"), readRows(t, dir, "*02.csv*")
		if want := changes(c.Schema(), before, after, c.Delivery == Extract); got != want || len(before) != c.Rows {
			t.Errorf("%+v: reported %+v, but the drops of %d rows differ by %+v", c, got, len(before), want)
		}
		if rate := float64(got.New+got.Versioned+got.Overwritten+got.Deleted) / float64(c.Rows); rate < 0.8*c.rate || rate > 1.2*c.rate {
			t.Errorf("%+v: %v of the members change", c, rate)
		}
	}
}

func TestSortedDropsAreInKeyOrder(t *testing.T) {
	for _, key := range Keys {
		dir, o := t.TempDir(), Options{Rows: 1000, Key: key, Sorted: true}
		if err := Write(dir, o); err != nil {
			t.Fatal(err)
		}
		width := len(o.Schema()) - baseColumns + 1
		spell := func(row []string) string { return fmt.Sprintf("%70s", row[:width]) }
		if !slices.IsSortedFunc(readRows(t, dir, "*02.csv"), func(a, b []string) int { return strings.Compare(spell(a), spell(b)) }) {
			t.Errorf("%s keys are out of order", key)
		}
	}
}

func TestOrdersNameKnownCustomers(t *testing.T) {
	dir := t.TempDir()
	if err := WriteFacts(dir, 300); err != nil {
		t.Fatal(err)
	}
	known := map[string]bool{}
	for _, row := range readRows(t, dir, "customers*01.csv") {
		known[row[0]] = true
	}
	orders := readRows(t, dir, "orders*")
	if len(orders) != 300*FactsPerMember || slices.ContainsFunc(orders, func(row []string) bool { return !known[row[1]] }) {
		t.Errorf("want %d orders of known customers, got %d", 300*FactsPerMember, len(orders))
	}
}

func TestBadOptionsAreRefused(t *testing.T) {
	for want, o := range map[string]Options{
		"0 rows": {}, "3 columns": {Rows: 1, Columns: 3}, "kind of key": {Rows: 1, Key: "uuid"}, "change rate": {Rows: 1, ChangeRate: 4},
	} {
		if err := Write(t.TempDir(), o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", o, err, want)
		}
	}
}
