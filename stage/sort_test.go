package stage

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/starload/starload/table"
)

func must(t *testing.T, err error) {
	if t.Helper(); err != nil {
		t.Fatal(err)
	}
}

func TestSorterAgreesWithSlicesSort(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	text := func(prefix, letters string, most int) []byte {
		word := []byte(prefix)
		for range random.IntN(most) {
			word = append(word, letters[random.IntN(len(letters))])
		}
		return table.AppendTextKey(nil, word)
	}
	for name, newKey := range map[string]func(i int) []byte{
		"integers":     func(int) []byte { return table.AppendIntKey(nil, int64(random.Uint64())>>random.IntN(64)) },
		"descending":   func(i int) []byte { return table.AppendIntKey(nil, int64(-i)) },
		"all the same": func(int) []byte { return text("same", " ", 1) },
		"long prefix":  func(int) []byte { return text(strings.Repeat("x", 61), "ab", 12) },
		"low and high": func(int) []byte { return text("", "\x00\x01\xff", 12) },
		"a few huge":   func(i int) []byte { return text(strings.Repeat("y", i%1000/999*60_000), "ab", 9) },
	} {
		for _, grain := range []int{0, 32, 4096} { // in memory; more runs than one merge takes; a few
			dir := t.TempDir()
			sorter := NewFiles(OS{}, dir, Limits{Threads: 3, Memory: 64 << 20, Grain: grain}).NewSorter(64 << 20)
			var want, got []string
			for i := range 3000 {
				key, rank := newKey(i), table.AppendIntKey(nil, int64(i*7919%3000))
				value := fmt.Append(nil, i)
				must(t, sorter.Add(random.IntN(3), key, rank, value))
				want = append(want, string(slices.Concat(key, rank, value)))
			}
			runs, err := sorter.Finish(t.Context())
			must(t, err)
			m := runs.NewMerger()
			for _, span := range runs.Spans(5000) {
				for err = m.Enter(span); err == nil && m.Valid; err = m.Next() {
					got = append(got, string(slices.Concat(m.Key, m.Rank, m.Value)))
				}
				must(t, err)
			}
			spills, _ := os.ReadDir(dir)
			sorter.Close()
			left, _ := os.ReadDir(dir)
			if slices.Sort(want); !slices.Equal(got, want) || (len(spills) > 0) != (grain > 0) || len(left) > 0 {
				t.Errorf("%s, grain %d: %d records, in order: %v; %d spills, %d left", name, grain, len(got), slices.IsSorted(got), len(spills), len(left))
			}
		}
	}
}
