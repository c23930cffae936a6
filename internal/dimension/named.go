package dimension

import (
	"bytes"
	"math/bits"
	"sync/atomic"

	"github.com/starload/starload/diff"
	"github.com/starload/starload/internal/parallel"
	"github.com/starload/starload/stage"
	"github.com/starload/starload/table"
)

// keyFilter is a Bloom filter of sort keys, with all of a key's bits in one word.
type keyFilter []uint64

func newKeyFilter(keys, mostBytes int64) keyFilter {
	return make(keyFilter, min(keys/3, mostBytes/8)+1)
}

func (f keyFilter) place(key []byte) (word *uint64, mask uint64) {
	hash := table.HashKey(key)
	i, _ := bits.Mul64(hash, uint64(len(f)))
	return &f[i], 1<<(hash&63) | 1<<(hash>>6&63) | 1<<(hash>>12&63) | 1<<(hash>>18&63) | 1<<(hash>>24&63)
}

func (f keyFilter) add(key []byte) {
	word, mask := f.place(key)
	atomic.OrUint64(word, mask)
}

// mayHold answers for each of some keys. It tests a tile at a time, so that the cache misses overlap.
func (f keyFilter) mayHold(keys *table.Vector, answers []bool) {
	var words [table.Tile]*uint64
	var masks [table.Tile]uint64
	for start := 0; start < len(answers); start += table.Tile {
		tile := answers[start:min(start+table.Tile, len(answers))]
		for i := range tile {
			words[i], masks[i] = f.place(keys.At(start + i))
		}
		for i := range tile {
			tile[i] = *words[i]&masks[i] == masks[i]
		}
	}
}

// gatherNamed puts in the sorter the members of Input.Only, and the rows that may be theirs.
func (l *load) gatherNamed() error {
	segments, err := l.Files.OpenSegments(l.in.Only)
	if err != nil {
		return err
	}
	named := newKeyFilter(stage.RowsIn(l.in.Only), l.Files.Memory/8)
	for _, segment := range segments {
		if err := l.addNames(segment, named); err != nil {
			return err
		}
	}
	return l.in.Scan(func(worker int, rows *Rows) error {
		if rows.Rejected {
			return l.protect(worker, rows)
		}
		w := &l.intakes[worker]
		l.rules.SortKeys(&w.keys, rows.Columns[:l.rules.Count(diff.Key)], 0, len(rows.Index))
		w.named = table.Resize(w.named, len(rows.Index))
		named.mayHold(&w.keys, w.named)
		return l.addChosen(worker, rows, func(i int) bool { return w.named[i] })
	})
}

func (l *load) addNames(segment *stage.OpenSegment, named keyFilter) error {
	cursors := make([]*stage.SegmentCursor, l.Files.Threads)
	for i := range cursors {
		cursors[i] = segment.NewCursor(func(string) bool { return false })
		defer cursors[i].Close()
	}
	return parallel.Each(l.ctx, l.Files.Threads, segment.Groups(), func(worker, group int) error {
		err := cursors[worker].LoadGroup(group)
		keys := cursors[worker].Columns[colKey]
		for i, last := 0, []byte(nil); i < keys.Len() && err == nil; i++ {
			if key := keys.At(i); !bytes.Equal(key, last) { // which also passes over the unknown member
				named.add(key)
				last, err = key, l.sorter.Add(worker, key, nil, []byte{kindNamed})
			}
		}
		return err
	})
}
