package diff

import (
	"encoding/binary"
	"sort"

	"github.com/zeebo/xxh3"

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
}

const offsetBits = 40

// NewTimelines returns a table with room for the given members and bytes.
func NewTimelines(members, size int64) *Timelines {
	slots := 16
	for int64(slots) < members+members/2 {
		slots *= 2
	}
	return &Timelines{records: make([]byte, 0, size), slots: make([]uint64, slots)}
}

// Add stores a member that is not in the table yet.
func (t *Timelines) Add(key []byte, timeline Timeline) {
	hash, mask := xxh3.Hash(key), uint64(len(t.slots)-1)
	i := hash & mask
	for t.slots[i] != 0 {
		i = (i + 1) & mask
	}
	t.slots[i] = hash>>offsetBits<<offsetBits | uint64(len(t.records)+1)
	t.records = append(append(binary.LittleEndian.AppendUint16(t.records, uint16(len(key))), key...), timeline...)
}

// Find sets found[i] for each key that the table has, where it is still nil. It goes
// through the keys in short loops, so that their cache misses overlap.
func (t *Timelines) Find(keys [][]byte, found []Timeline) {
	var hashes, slots [table.Tile]uint64
	var lengths [table.Tile]byte
	mask := uint64(len(t.slots) - 1)
	for i, key := range keys {
		hashes[i] = xxh3.Hash(key)
	}
	for i := range keys {
		slots[i] = t.slots[hashes[i]&mask]
	}
	for i := range keys {
		if slots[i] != 0 {
			lengths[i] = t.records[slots[i]&(1<<offsetBits-1)-1]
		}
	}
	for i, key := range keys {
		for at, slot, length := hashes[i]&mask, slots[i], lengths[i]; slot != 0 && found[i] == nil; length = byte(len(key)) {
			if slot>>offsetBits == hashes[i]>>offsetBits && length == byte(len(key)) {
				record := t.records[slot&(1<<offsetBits-1)-1:]
				if int(binary.LittleEndian.Uint16(record)) == len(key) && string(record[2:2+len(key)]) == string(key) {
					found[i] = record[2+len(key):]
				}
			}
			at = (at + 1) & mask
			slot = t.slots[at]
		}
	}
}
