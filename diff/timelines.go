package diff

import (
	"encoding/binary"
	"math/bits"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/zeebo/xxh3"

	"github.com/starload/starload/internal/memory"
	"github.com/starload/starload/table"
)

// Timelines is a hash table from sort keys to timelines. Workers may add to it at once.
type Timelines struct {
	space   []byte
	slots   []slot
	workers []filler

	mutex    sync.Mutex
	chunks   [][]byte // of records: key length (2 bytes) | key | timeline
	releases []func()
	size     int64
	budget   int64
	room     int64 // for more members
}

// slot holds a whole member if that has a key of eight bytes and one short answer, as most
// do, which halves the cache misses. Its head is then that answer and the day on which it
// became known. Otherwise the head is elsewhere, then a chunk and an offset. 0 is a free slot.
type slot struct {
	head [8]byte
	id   uint64 // a key of eight bytes, or the hash of another
}

const (
	slotSize    = int(unsafe.Sizeof(slot{}))
	lineSlots   = 4 // in a cache line, at the start of which each search begins
	shortAnswer = 5
	elsewhere   = 0xff // starts no answer so short
)

// filler is one worker's part of a table.
type filler struct {
	unplaced []slot // placed a group at a time, so that their cache misses overlap
	chunk    []byte
	number   int
	_        [64]byte
}

// NewTimelines returns a table for up to the given members, or nil if that would take more
// than budget bytes.
func NewTimelines(members, budget int64, workers int) *Timelines {
	size := ((members+members/2)/lineSlots + 1) * int64(lineSlots*slotSize)
	if size > budget {
		return nil
	}
	space, release := memory.Allocate(int(size))
	return &Timelines{space: space, slots: memory.View[slot](space), workers: make([]filler, workers), releases: []func(){release}, size: size, budget: budget, room: members}
}

// Size returns the bytes that the table takes.
func (t *Timelines) Size() int64 { return t.size }

// Close frees the table.
func (t *Timelines) Close() {
	for _, release := range t.releases {
		release()
	}
}

func idOf(key []byte) uint64 {
	if len(key) == 8 {
		return binary.BigEndian.Uint64(key)
	}
	return xxh3.Hash(key)
}

// home returns the first slot to try.
func (t *Timelines) home(id uint64) int {
	const odd = 0x9e3779b97f4a7c15
	high, low := bits.Mul64(id, odd)
	place, _ := bits.Mul64((high^low)*odd, uint64(len(t.slots))/lineSlots)
	return int(place) * lineSlots
}

// dayOf numbers days from 1, which stands for any time before the year 1.
func dayOf(at int64) uint64 {
	const yearOne = -719_162
	days, _ := table.SplitTimestamp(at)
	return uint64(max(days-yearOne+2, 1))
}

// Add stores a member that is not in the table yet, and reports whether it fit. Call Seal after the last.
func (t *Timelines) Add(worker int, key []byte, timeline Timeline) bool {
	w, s := &t.workers[worker], slot{id: idOf(key)}
	if answer := timeline.At(0); len(key) == 8 && timeline.versions() == 1 && len(answer) <= shortAnswer {
		binary.LittleEndian.PutUint64(s.head[:], dayOf(timeline.Known())<<(8*shortAnswer))
		copy(s.head[:], answer)
	} else {
		// Records are aligned, and a short one does not cross a cache line.
		need := (2 + len(key) + len(timeline) + 3) &^ 3
		if left := -len(w.chunk) & 63; need > left && need <= 64 && left <= cap(w.chunk)-len(w.chunk) {
			w.chunk = w.chunk[:len(w.chunk)+left]
		}
		if need > cap(w.chunk)-len(w.chunk) && !t.addChunk(w, need) {
			return false
		}
		binary.LittleEndian.PutUint64(s.head[:], elsewhere|uint64(w.number)<<8|uint64(len(w.chunk))<<32)
		w.chunk = append(append(binary.LittleEndian.AppendUint16(w.chunk, uint16(len(key))), key...), timeline...)[:len(w.chunk)+need]
	}
	w.unplaced = append(w.unplaced, s)
	return len(w.unplaced) < table.Tile || t.place(w)
}

func (t *Timelines) addChunk(w *filler, need int) bool {
	const largest = 16 << 20
	t.mutex.Lock()
	defer t.mutex.Unlock()
	size := max(need, min(2*cap(w.chunk), largest, int(t.budget-t.size)/(2*len(t.workers))))
	if t.size += int64(size); t.size > t.budget {
		return false
	}
	chunk, release := memory.Allocate(size)
	w.chunk, w.number = chunk[:0], len(t.chunks)
	t.chunks, t.releases = append(t.chunks, chunk), append(t.releases, release)
	return true
}

func (t *Timelines) place(w *filler) bool {
	if atomic.AddInt64(&t.room, -int64(len(w.unplaced))) < 0 {
		return false
	}
	var homes [table.Tile]int
	for i, s := range w.unplaced {
		homes[i] = t.home(s.id)
		memory.Prefetch(unsafe.Pointer(&t.slots[homes[i]]), 1)
	}
	for i, s := range w.unplaced {
		for at := homes[i]; ; at = t.next(at) {
			head := (*uint64)(unsafe.Pointer(&t.slots[at].head))
			if atomic.LoadUint64(head) == 0 && atomic.CompareAndSwapUint64(head, 0, binary.NativeEndian.Uint64(s.head[:])) {
				t.slots[at].id = s.id
				break
			}
		}
	}
	w.unplaced = w.unplaced[:0]
	return true
}

// Seal makes all the members findable, and reports whether they fit.
func (t *Timelines) Seal() bool {
	for i := range t.workers {
		if !t.place(&t.workers[i]) {
			return false
		}
	}
	return true
}

func (t *Timelines) next(at int) int {
	if at+1 == len(t.slots) {
		return 0
	}
	return at + 1
}

// candidate returns the first slot from a place on that is free or has the id.
func (t *Timelines) candidate(id uint64, at int) int {
	for t.slots[at].id != id && t.slots[at].head != [8]byte{} {
		at = t.next(at)
	}
	return at
}

func (t *Timelines) record(s *slot) []byte {
	head := binary.LittleEndian.Uint64(s.head[:])
	return t.chunks[uint32(head)>>8][head>>32:]
}

// Find sets answers[i] for each of up to table.Tile keys, as of times[i], if its member was
// known by the end of the given day. An answer may have other bytes after its cells. Find
// goes through the keys in short loops, so that their cache misses overlap.
func (t *Timelines) Find(keys *table.Vector, times []int64, knownBy int64, answers []table.Row) {
	var ids [table.Tile]uint64
	var places [table.Tile]int
	var lines [table.Tile]unsafe.Pointer
	var lists [2][table.Tile]uint8 // of the keys that need a further look, and that do not
	n, lastDay := len(answers), dayOf(knownBy)
	for i := range n {
		ids[i] = idOf(keys.At(i))
		places[i] = t.home(ids[i])
		lines[i] = unsafe.Pointer(&t.slots[places[i]])
	}
	memory.Touch(lines[:n])
	settled, ends := 0, keys.Offsets[:n+1]
	for i, id := range ids[:n] { // with no branch, as none could be predicted
		line := (*[lineSlots]slot)(lines[i])
		at := (is(line[1].id == id) | is(line[2].id == id)*2 | is(line[3].id == id)*3) & 3
		places[i] += at
		lists[0][(i-settled)%table.Tile], lists[1][settled%table.Tile] = uint8(i), uint8(i)
		settled += is(line[at].id == id) & is(ends[i+1]-ends[i] == 8) & line[at].holdsAnswer(lastDay)
	}
	for k, i := range lists[0][:n-settled] {
		lines[k] = unsafe.Pointer(&t.slots[t.next(places[i]|(lineSlots-1))])
		if s := &t.slots[places[i]]; s.id == ids[i] && s.head[0] == elsewhere {
			lines[k] = unsafe.Pointer(unsafe.SliceData(t.record(s)))
		}
	}
	memory.Touch(lines[:n-settled])
	for _, i := range lists[1][:settled] {
		answers[i] = t.space[places[i]*slotSize:]
	}
	for _, i := range lists[0][:n-settled] {
		if answer := t.search(keys.At(int(i)), ids[i], places[i], times[i], lastDay); answer != nil {
			answers[i] = answer
		}
	}
}

func (t *Timelines) search(key []byte, id uint64, from int, at int64, lastDay uint64) table.Row {
	for i := t.candidate(id, from&^(lineSlots-1)); t.slots[i].head != [8]byte{}; i = t.candidate(id, t.next(i)) {
		s := &t.slots[i]
		if len(key) == 8 && s.holdsAnswer(lastDay) == 1 {
			return t.space[i*slotSize:]
		}
		if s.head[0] != elsewhere {
			continue
		}
		if record := t.record(s); int(binary.LittleEndian.Uint16(record)) == len(key) && string(record[2:2+len(key)]) == string(key) {
			if timeline := Timeline(record[2+len(key):]); dayOf(timeline.Known()) <= lastDay {
				return timeline.At(at)
			}
		}
	}
	return nil
}

// holdsAnswer returns 1 if the slot holds a whole member that was known by a day.
func (s *slot) holdsAnswer(lastDay uint64) int {
	return is(s.head[0] != elsewhere) & is(binary.LittleEndian.Uint64(s.head[:])>>(8*shortAnswer)-1 < lastDay)
}

func is(condition bool) (n int) {
	if condition {
		n = 1
	}
	return n
}
