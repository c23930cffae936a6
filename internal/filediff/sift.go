package filediff

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/starload/starload/internal/parallel"
	"github.com/starload/starload/reader"
	"github.com/starload/starload/stage"
	"github.com/starload/starload/table"
)

// sifted is what the hashes tell.
type sifted struct {
	unchanged int64
	crowded   bool // a file may have a key twice
}

// hashedRow is a record of the first sort, whose key is the hash of the row's key.
type hashedRow struct {
	print stage.Fingerprint
	place uint64 // its position, then a bit for its side
}

// sift chooses the rows to compare exactly. Keys whose hashes collide are among them.
func (c *comparison) sift(ctx context.Context) (found sifted, err error) {
	if err := c.arrange(); err != nil {
		return found, err
	}
	sorter := c.files.NewSorter(c.Limits.Memory * 3 / 10)
	defer sorter.Close()
	for i := range c.sides {
		c.sides[i].chosen = map[int]stage.Bits{}
		if err := c.read(ctx, &c.sides[i], func(worker int, b *reader.Block) error { return c.addHashes(sorter, worker, i, b) }); err != nil {
			return found, err
		}
	}
	runs, err := sorter.Finish(ctx)
	if err != nil {
		return found, err
	}
	spans, mergers := runs.Spans(4*c.Limits.SpanSize()), c.mergers(runs)
	var mutex sync.Mutex
	err = parallel.Each(ctx, len(mergers), len(spans), func(worker, i int) error {
		inSpan, err := c.choose(mergers[worker], spans[i])
		mutex.Lock()
		defer mutex.Unlock()
		found = sifted{found.unchanged + inSpan.unchanged, found.crowded || inSpan.crowded}
		return err
	})
	return found, err
}

func (c *comparison) mergers(runs stage.Runs) []*stage.Merger {
	mergers := make([]*stage.Merger, len(c.workers))
	for i := range mergers {
		mergers[i] = runs.NewMerger()
	}
	return mergers
}

func (c *comparison) addHashes(sorter *stage.Sorter, worker, side int, b *reader.Block) error {
	s, w := &c.sides[side], &c.workers[worker]
	s.mutex.Lock()
	s.chosen[b.Seq] = stage.NewBits(int64(b.Rows))
	s.mutex.Unlock()
	vectors := w.texts(c.columns[:c.shared], side, b)
	for k, v := range vectors[:c.keys] {
		if i := slices.Index(v.Nulls, true); i >= 0 {
			return fmt.Errorf("%s line %d: the key column %s is empty: choose a --key that every row has", b.Part.Name(), b.Lines[i], c.columns[k].Name)
		}
	}
	var record [32]byte
	for start := 0; start < b.Rows; start += table.Tile {
		for i := range w.packer.Pack(vectors, start, b.Rows) {
			row := w.packer.Row(i)
			key, _ := row.Cut(c.keys)
			print := xxh3.Hash128(row)
			binary.LittleEndian.PutUint64(record[:], xxh3.Hash(key))
			binary.LittleEndian.PutUint64(record[8:], print.Lo)
			binary.LittleEndian.PutUint64(record[16:], print.Hi)
			binary.LittleEndian.PutUint64(record[24:], uint64(stage.Position(b.Seq, start+i))<<1|uint64(side))
			if err := sorter.Add(worker, record[:8], nil, record[8:]); err != nil {
				return err
			}
		}
	}
	return nil
}

func readHashedRow(value []byte) hashedRow {
	return hashedRow{stage.Fingerprint{Lo: binary.LittleEndian.Uint64(value), Hi: binary.LittleEndian.Uint64(value[8:])}, binary.LittleEndian.Uint64(value[16:])}
}

// choose marks every row of a span but the pairs that are equal and alone with their key.
func (c *comparison) choose(m *stage.Merger, span stage.Span) (found sifted, err error) {
	for err = m.Enter(span); err == nil && m.Valid; {
		key := [8]byte(m.Key)
		var rows [2]hashedRow
		var counts [2]int
		for ; err == nil && m.Valid && [8]byte(m.Key) == key; err = m.Next() {
			row := readHashedRow(m.Value)
			side := row.place & 1
			if counts[side]++; counts[side] > 1 {
				c.mark(rows[side])
				found.crowded = true
			}
			rows[side] = row
		}
		if counts == [2]int{1, 1} && rows[before].print == rows[after].print {
			found.unchanged++
			continue
		}
		for side, row := range rows {
			if counts[side] > 0 {
				c.mark(row)
			}
		}
	}
	return found, err
}

func (c *comparison) mark(row hashedRow) {
	s, position := &c.sides[row.place&1], int64(row.place>>1)
	block := stage.BlockOf(position)
	if s.chosen[block].Add(position - stage.Position(block, 0)); !s.wanted.Load() {
		s.wanted.Store(true)
	}
}
