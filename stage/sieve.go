package stage

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/starload/starload/internal/memory"
	"github.com/starload/starload/internal/parallel"
	"github.com/starload/starload/table"
)

// Sieve tells which rows of a drop an index already holds, by their fingerprints, so
// that only the others are sorted. Its cost does not depend on the type of the key.
//
// If its hash table fits in memory, rows are answered as they come. Otherwise both
// sides' fingerprints are spilled to partitions that are joined one by one, and the
// answers come after Settle.
type Sieve struct {
	index      *Index
	live, seen Bits
	seenBy     []sightings // by worker, as a shared set would bounce between their caches
	mappedTable
	spare *SpareSieve

	stored, asked *Partitions // nil while answers are immediate
	mutex         sync.Mutex
	passed        map[int]Bits // by block, the rows that were not found
}

// mappedTable is a hash table outside the Go heap.
type mappedTable struct {
	table   printTable
	release func()
	filled  int64 // slots, at most
}

func (t *mappedTable) free() {
	if t.release != nil {
		t.release()
	}
	*t = mappedTable{}
}

// NewSieve loads the fingerprints of the records that are not superseded, of which
// there are at most live, using up to the given bytes of memory. spare may be nil.
func (x *Index) NewSieve(ctx context.Context, live, budget int64, spare *SpareSieve) (*Sieve, error) {
	if x.Count > maxSieve {
		return nil, errors.New("the table's index has more than 4 billion entries, which is the limit. Split it into several tables")
	}
	dead, err := x.superseded(0)
	if err != nil {
		return nil, err
	}
	s := &Sieve{index: x, spare: spare, live: NewBits(x.Count + 1), seenBy: make([]sightings, x.files.Threads)}
	loaded := spare.handOver(s, dead)
	switch size := SieveSize(live); {
	case loaded > 0:
	case size <= budget:
		s.allocate(live, x.files.Threads)
	default:
		// Each worker has a table, which is best kept in the cache; but open files are limited.
		count := int(max(size*int64(x.files.Threads)/budget, min(size/(8<<20), 200))) + 1
		s.stored, s.asked, s.passed = x.files.NewPartitions(count, 0), x.files.NewPartitions(count, 0), map[int]Bits{}
	}
	windows := make([]Window, x.files.Threads)
	err = x.eachStretch(ctx, func(worker, layer int, from, to int64) error {
		if layer < loaded {
			return nil
		}
		if windows[worker].reader != x.prints[layer] {
			windows[worker] = Window{reader: x.prints[layer], buffer: windows[worker].buffer[:0]}
		}
		data, err := windows[worker].Slice(from*fingerprintSize, int(to-from)*fingerprintSize)
		for first, end := x.firsts[layer]+from, x.firsts[layer]+to; first < end && err == nil; {
			// Up to the end of a word of the bit sets.
			var prints [64]Fingerprint
			var ordinals [64]int64
			n, word, alive := 0, first>>6, uint64(0)
			for ; first < end && first>>6 == word; first, data = first+1, data[fingerprintSize:] {
				if prints[n] = readFingerprint(data); prints[n] != (Fingerprint{}) && !dead.Has(first) {
					ordinals[n], alive = first, alive|1<<(first&63)
					n++
				}
			}
			atomic.OrUint64(&s.live[word], alive)
			err = s.store(worker, prints[:n], ordinals[:n])
		}
		return err
	})
	if err == nil && s.stored != nil {
		err = s.stored.Flush()
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (t *mappedTable) allocate(records int64, threads int) {
	var space []byte
	space, t.release = memory.Allocate(int(SieveSize(records)))
	t.table, t.filled = memory.View[[4]slot](space), records
	// A page that is read first is mapped twice, so each is written first.
	const page, stretch = 4 << 10, 8 << 20
	_ = parallel.Each(context.Background(), threads, (len(space)+stretch-1)/stretch, func(_, i int) error {
		for at := i * stretch; at < min(len(space), (i+1)*stretch); at += page {
			space[at] = 0
		}
		return nil
	})
}

func (s *Sieve) store(worker int, prints []Fingerprint, ordinals []int64) error {
	if s.stored != nil {
		return s.stored.Add(worker, prints, ordinals)
	}
	s.table.insert(prints, ordinals)
	return nil
}

// Immediate reports whether to call Probe, or else Defer, Settle and Passed.
func (s *Sieve) Immediate() bool { return s.stored == nil }

// Probe sets found[i] for each of up to table.Tile fingerprints that the index holds, and clears the others.
func (s *Sieve) Probe(worker int, prints []Fingerprint, found []bool) {
	s.probe(s.table, worker, prints, found)
}

func (s *Sieve) probe(t printTable, worker int, prints []Fingerprint, found []bool) {
	var ordinals [table.Tile]int64
	t.prefetch(prints)
	t.find(prints, ordinals[:])
	for i, ordinal := range ordinals[:len(prints)] {
		found[i] = ordinal >= 0
	}
	s.seenBy[worker].add(ordinals[:len(prints)], s.index.Count)
}

// sightings is a set of ordinals, of which the latest are only listed. The set is out of the
// cache whenever it is needed, so many are best added at once.
type sightings struct {
	set    Bits
	listed []uint32
	_      [64]byte // keeps workers off each other's cache lines
}

// add takes -1 for the ordinal count, which no record has.
func (s *sightings) add(ordinals []int64, count int64) {
	if s.set == nil {
		s.set, s.listed = NewBits(count+1), make([]uint32, 0, min(count/32, 1<<19)+table.Tile)
	}
	if len(s.listed)+len(ordinals) > cap(s.listed) {
		s.settle()
	}
	at := len(s.listed)
	s.listed = s.listed[:at+len(ordinals)]
	for i, ordinal := range ordinals {
		s.listed[at+i] = min(uint32(ordinal), uint32(count))
	}
}

func (s *sightings) settle() {
	for _, ordinal := range s.listed {
		s.set[ordinal>>6] |= 1 << (ordinal & 63)
	}
	s.listed = s.listed[:0]
}

// blockShift splits a position into its block and its row there.
const blockShift = 16

// Position orders the rows of a drop.
func Position(block, row int) int64 { return int64(block)<<blockShift | int64(row) }

// BlockOf returns the block of a position.
func BlockOf(position int64) int { return int(position >> blockShift) }

// Defer asks about rows of one block, of the given length, at the given positions.
func (s *Sieve) Defer(worker, blockRows int, prints []Fingerprint, positions []int64) error {
	s.mutex.Lock()
	if block := BlockOf(positions[0]); s.passed[block] == nil {
		s.passed[block] = NewBits(int64(blockRows))
	}
	s.mutex.Unlock()
	return s.asked.Add(worker, prints, positions)
}

// Settle answers what was deferred.
func (s *Sieve) Settle(ctx context.Context) error {
	if err := s.asked.Flush(); err != nil {
		return err
	}
	var most int64
	for i := range s.stored.parts {
		most = max(most, s.stored.Count(i))
	}
	tables := make([]mappedTable, s.index.files.Threads)
	for i := range tables {
		defer tables[i].free()
	}
	return parallel.Each(ctx, len(tables), len(s.stored.parts), func(worker, i int) error {
		if tables[worker].table == nil {
			tables[worker].allocate(most, 1)
		}
		t := tables[worker].table
		clear(t)
		if err := s.stored.take(worker, i, t.insert); err != nil {
			return err
		}
		return s.asked.take(worker, i, func(prints []Fingerprint, positions []int64) {
			var found [partitionGroup]bool
			s.probe(t, worker, prints, found[:])
			for j, position := range positions {
				if !found[j] {
					s.passed[BlockOf(position)].Add(position & (1<<blockShift - 1))
				}
			}
		})
	})
}

// Passed returns the deferred rows of a block that the index does not hold.
func (s *Sieve) Passed(block int) Bits { return s.passed[block] }

// Seen returns the records that some row matched.
func (s *Sieve) Seen() Bits { return s.seen }

// Unseen returns the live records that no row matched. Call it once.
func (s *Sieve) Unseen() Bits {
	for i, word := range s.seen {
		s.live[i] &^= word
	}
	return s.live
}

// Finish gives back the hash table and gathers what was seen, once there is nothing left to probe.
func (s *Sieve) Finish() {
	s.spare.keep(s)
	s.free()
	s.seen = NewBits(s.index.Count + 1)
	for worker := range s.seenBy {
		s.seenBy[worker].settle()
		for i, word := range s.seenBy[worker].set {
			s.seen[i] |= word
		}
	}
	s.seenBy = nil
	s.seen[s.index.Count>>6] &^= 1 << (s.index.Count & 63)
}

// Close frees the sieve's memory and files.
func (s *Sieve) Close() {
	s.free()
	if s.stored != nil {
		s.stored.Close()
		s.asked.Close()
	}
}
