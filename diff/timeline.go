package diff

import (
	"encoding/binary"
	"sort"
	"unsafe"

	"github.com/zeebo/xxh3"

	"github.com/starload/starload/internal/memory"
	"github.com/starload/starload/table"
)

// Timeline is what a lookup needs of one member, packed:
//
//	when it became known (8 bytes) | versions (4) | for each, From (8) and the end of its answer (4) | answers
type Timeline []byte

const timelineHead, timelineEntry = 12, 12

// AppendTimeline packs n versions. answer appends the cells that version i returns, and gives its From.
func AppendTimeline(dst []byte, known int64, n int, answer func(dst table.Row, i int) (table.Row, int64)) Timeline {
	start := len(dst)
	dst = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint64(dst, uint64(known)), uint32(n))
	dst = table.Resize(dst, len(dst)+n*timelineEntry)
	for i := range n {
		var from int64
		dst, from = answer(dst, i)
		entry := dst[start+timelineHead+i*timelineEntry:]
		binary.LittleEndian.PutUint64(entry, uint64(from))
		binary.LittleEndian.PutUint32(entry[8:], uint32(len(dst)-start))
	}
	return dst
}

// Known returns the batch time at which the member first appeared.
func (t Timeline) Known() int64 { return int64(binary.LittleEndian.Uint64(t)) }

// At returns the answer of the last version that started at or before a time; before
// them all, that of the first.
func (t Timeline) At(at int64) table.Row {
	n := int(binary.LittleEndian.Uint32(t[8:]))
	entries := t[timelineHead:]
	start, i := timelineHead+n*timelineEntry, 0
	if n > 1 {
		i = sort.Search(n-1, func(i int) bool { return int64(binary.LittleEndian.Uint64(entries[(i+1)*timelineEntry:])) > at })
	}
	if i > 0 {
		start = int(binary.LittleEndian.Uint32(entries[i*timelineEntry-4:]))
	}
	return table.Row(t[start:binary.LittleEndian.Uint32(entries[i*timelineEntry+8:])])
}

// Timelines is a hash table from sort keys to timelines.
type Timelines struct {
	records []byte   // key length (2 bytes) | key | timeline
	slots   []uint64 // 24 bits of the hash, then the record's offset plus 1
	release func()

	unplaced []uint64 // hashes and offsets, placed a group at a time so that their cache misses overlap
}

const (
	offsetBits = 40
	offsetMask = 1<<offsetBits - 1
)

// NewTimelines returns a table for up to the given members, and bytes of keys and timelines.
func NewTimelines(members, size int64) *Timelines {
	slots := 16
	for int64(slots) < members+members/2 {
		slots *= 2
	}
	space, release := memory.Allocate(8*slots + int(2*members+size) + 8)
	return &Timelines{slots: memory.View[uint64](space[:8*slots]), records: space[8*slots : 8*slots], release: release}
}

// Close frees the table.
func (t *Timelines) Close() { t.release() }

// Add stores a member that is not in the table yet. Call Seal after the last.
func (t *Timelines) Add(key []byte, timeline Timeline) {
	hash := xxh3.Hash(key)
	memory.Prefetch(unsafe.Pointer(&t.slots[hash&uint64(len(t.slots)-1)]), 1)
	t.unplaced = append(t.unplaced, hash, uint64(len(t.records)+1))
	t.records = append(append(binary.LittleEndian.AppendUint16(t.records, uint16(len(key))), key...), timeline...)
	if len(t.unplaced) >= table.Tile {
		t.Seal()
	}
}

// Seal makes the members that were added findable.
func (t *Timelines) Seal() {
	mask := uint64(len(t.slots) - 1)
	for k := 0; k < len(t.unplaced); k += 2 {
		i := t.unplaced[k] & mask
		for t.slots[i] != 0 {
			i = (i + 1) & mask
		}
		t.slots[i] = t.unplaced[k]&^offsetMask | t.unplaced[k+1]
	}
	t.unplaced = t.unplaced[:0]
}

// Find sets found[i] for each of up to table.Tile keys that the table has. It goes through
// the keys in short loops, so that their cache misses overlap.
func (t *Timelines) Find(keys [][]byte, found []Timeline) {
	var hashes, places [table.Tile]uint64
	mask := uint64(len(t.slots) - 1)
	for i, key := range keys {
		hashes[i] = xxh3.Hash(key)
		memory.Prefetch(unsafe.Pointer(&t.slots[hashes[i]&mask]), 1)
	}
	for i := range keys {
		places[i] = t.candidate(hashes[i], hashes[i])
		if slot := t.slots[places[i]]; slot != 0 {
			memory.Prefetch(unsafe.Pointer(&t.records[slot&offsetMask-1]), 2)
		}
	}
	for i, key := range keys {
		for at := places[i]; t.slots[at] != 0; at = t.candidate(hashes[i], at+1) {
			if record := t.records[t.slots[at]&offsetMask-1:]; int(binary.LittleEndian.Uint16(record)) == len(key) && string(record[2:2+len(key)]) == string(key) {
				found[i] = record[2+len(key):]
				break
			}
		}
	}
}

// candidate returns the first slot from a place on that is empty or may hold a hash's key.
func (t *Timelines) candidate(hash, at uint64) uint64 {
	mask := uint64(len(t.slots) - 1)
	for at &= mask; t.slots[at] != 0 && (t.slots[at]^hash)>>offsetBits != 0; {
		at = (at + 1) & mask
	}
	return at
}
