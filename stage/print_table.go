package stage

import (
	"math"
	"math/bits"
	"sync/atomic"
	"unsafe"

	"github.com/starload/starload/internal/memory"
	"github.com/starload/starload/table"
)

// slot keeps 96 bits of a fingerprint; its position stands for most of the other 32.
type slot struct {
	tagged uint64 // 32 bits of the fingerprint, then the ordinal plus 1
	low    uint64
}

// printTable is buckets of one cache line each. A full bucket overflows into the next.
type printTable [][4]slot

// maxSieve is the most records that a sieve can number.
const maxSieve = 1<<32 - 2

// SieveSize returns the bytes of a hash table for some records.
func SieveSize(records int64) int64 { return (records + records/2 + 64) * int64(unsafe.Sizeof(slot{})) }

func (t printTable) home(f Fingerprint) int {
	high, _ := bits.Mul64(f.Hi, uint64(len(t)))
	return int(high)
}

func (t printTable) prefetch(prints []Fingerprint) {
	var lines [table.Tile]unsafe.Pointer
	for i, f := range prints {
		lines[i] = unsafe.Pointer(&t[t.home(f)])
	}
	memory.Touch(lines[:len(prints)])
}

// search is a fingerprint, by its place in a group, and the bucket to try next. A group is
// worked in rounds, so that the cache misses of those that overflow overlap too.
type search struct{ print, bucket uint32 }

func (t printTable) start(prints []Fingerprint, searches []search) []search {
	for i, f := range prints {
		searches[i] = search{uint32(i), uint32(t.home(f))}
	}
	return searches[:len(prints)]
}

// advance moves searches on to their next buckets.
func (t printTable) advance(searches []search) {
	for i := range searches {
		if searches[i].bucket++; int(searches[i].bucket) == len(t) {
			searches[i].bucket = 0
		}
		memory.Prefetch(unsafe.Pointer(&t[searches[i].bucket]), 2)
	}
}

func filled(s *slot) uint8 { return is(atomic.LoadUint64(&s.tagged) != 0) }

// insert adds up to table.Tile fingerprints.
func (t printTable) insert(prints []Fingerprint, ordinals []int64) {
	var space [table.Tile]search
	t.prefetch(prints)
	for searches := t.start(prints, space[:]); len(searches) > 0; t.advance(searches) {
		left := 0
		for _, s := range searches {
			for b, f := &t[s.bucket], prints[s.print]; ; {
				n := filled(&b[0]) + filled(&b[1]) + filled(&b[2]) + filled(&b[3])
				if n == 4 {
					searches[left], left = s, left+1
					break
				}
				if atomic.CompareAndSwapUint64(&b[n&3].tagged, 0, f.Hi<<32|uint64(ordinals[s.print]+1)) {
					b[n&3].low = f.Lo
					break
				}
			}
		}
		searches = searches[:left]
	}
}

// find sets the ordinals of up to table.Tile fingerprints, or -1. It does not branch on what
// it finds, as that cannot be predicted.
func (t printTable) find(prints []Fingerprint, ordinals []int64) {
	var space [table.Tile]search
	for searches := t.start(prints, space[:]); len(searches) > 0; t.advance(searches) {
		left := 0
		for _, s := range searches {
			b, f := &t[s.bucket], prints[s.print]
			at := &b[(is(b[1].low == f.Lo)|is(b[2].low == f.Lo)*2|is(b[3].low == f.Lo)*3)&3]
			found := is(at.low == f.Lo) & is(at.tagged>>32 == uint64(uint32(f.Hi)))
			ordinals[s.print] = int64(uint32(at.tagged))*int64(found) - 1
			searches[left] = s
			left += int(is(b[3].tagged != 0) &^ found)
		}
		searches = searches[:left]
	}
}

// erase makes the slots of some records match nothing. They stay filled, so that searches go on past them.
func (t printTable) erase(records Bits) {
	for i := range t {
		for k := range t[i] {
			s := &t[i][k]
			ordinal := max(uint32(s.tagged), 1) - 1
			kept := records[ordinal>>6]>>(ordinal&63)&1 - 1
			s.tagged, s.low = s.tagged&(kept|math.MaxUint32), s.low&kept
		}
	}
}

func is(condition bool) (n uint8) {
	if condition {
		n = 1
	}
	return n
}
