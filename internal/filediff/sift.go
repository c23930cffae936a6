package filediff

import (
	"cmp"
	"context"
	"fmt"
	"slices"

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

// A row is spilled as the hash of its key (Lo), 64 bits of its own hash (Hi) and a place.
// That holds 16 more bits of the hash, the row's position and then a bit for its side.
const placeBits = 48

// sift chooses the rows to compare exactly. Keys whose hashes collide are among them.
func (c *comparison) sift(ctx context.Context) (found sifted, err error) {
	if err := c.arrange(); err != nil {
		return found, err
	}
	const bytesToPartition, mostPartitions = 8 << 20, 256
	size := c.sides[before].size + c.sides[after].size
	count := int(min(size/bytesToPartition+1, mostPartitions))
	hashes := c.files.NewPartitions(count, min(size, c.Limits.Memory/2))
	defer hashes.Close()
	for i := range c.sides {
		c.sides[i].chosen = map[int]stage.Bits{}
		if err := c.read(ctx, &c.sides[i], nil, func(worker int, b *reader.Block) error { return c.addHashes(hashes, worker, i, b) }); err != nil {
			return found, err
		}
	}
	if err := hashes.Flush(); err != nil {
		return found, err
	}
	matchers, budget := make([]matcher, len(c.workers)), max(c.Limits.Memory/8/int64(len(c.workers)), 1<<20)
	if c.Limits.Grain > 0 {
		budget = 16 * int64(c.Limits.Grain)
	}
	err = parallel.Each(ctx, len(matchers), count, func(worker, i int) error {
		// A partition that is too large for the memory is gone through several times, for a share of its keys.
		m, rows := &matchers[worker], hashes.Count(i)
		m.comparison, m.shares = c, uint64(rows*matchBytes/budget)+1
		for m.share = 0; m.share < m.shares; m.share++ {
			m.start(rows / int64(m.shares))
			if err := cmp.Or(context.Cause(ctx), hashes.Read(worker, i, m.add)); err != nil {
				return err
			}
			m.finish()
		}
		return nil
	})
	for _, m := range matchers {
		found = sifted{found.unchanged + m.unchanged, found.crowded || m.crowded}
	}
	return found, err
}

func (c *comparison) mergers(runs stage.Runs) []*stage.Merger {
	mergers := make([]*stage.Merger, len(c.workers))
	for i := range mergers {
		mergers[i] = runs.NewMerger()
	}
	return mergers
}

func (c *comparison) addHashes(hashes *stage.Partitions, worker, side int, b *reader.Block) error {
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
	var prints [table.Tile]stage.Fingerprint
	var places [table.Tile]int64
	for start := 0; start < b.Rows; start += table.Tile {
		n := w.packer.Pack(vectors, start, b.Rows)
		for i := range n {
			row := w.packer.Row(i)
			key, _ := row.Cut(c.keys)
			print := xxh3.Hash128(row)
			prints[i].Lo, prints[i].Hi = xxh3.Hash(key), print.Hi
			places[i] = int64(print.Lo<<placeBits) | stage.Position(b.Seq, start+i)<<1 | int64(side)
		}
		if err := hashes.Add(worker, prints[:n], places[:n]); err != nil {
			return err
		}
	}
	return nil
}

// mark chooses the row at a place.
func (c *comparison) mark(place int64) {
	s, position := &c.sides[place&1], place&(1<<placeBits-1)>>1
	block := stage.BlockOf(position)
	if s.chosen[block].Add(position - stage.Position(block, 0)); !s.wanted.Load() {
		s.wanted.Store(true)
	}
}
