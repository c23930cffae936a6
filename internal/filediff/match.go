package filediff

import (
	"math/bits"
	"unsafe"

	"github.com/starload/starload/internal/memory"
	"github.com/starload/starload/stage"
	"github.com/starload/starload/table"
)

// matcher marks every row of some keys but the pairs that are equal and alone with their key.
type matcher struct {
	*comparison
	sifted
	share, shares uint64 // of the keys that it takes

	matches []match
	slots   []uint32 // a hash table of their numbers plus 1
}

// match is a key's first two rows.
type match struct {
	stage.Fingerprint // of the first
	places            [2]int64
	rows              uint8
	equal             bool
}

const matchBytes = int64(unsafe.Sizeof(match{})) + 16

func (m *matcher) start(rows int64) {
	m.matches, m.slots = m.matches[:0], table.Resize(m.slots, 2<<bits.Len64(uint64(rows)))
	clear(m.slots)
}

// find returns the slot of a key's hash, which is free if the key is new.
func (m *matcher) find(key uint64) *uint32 {
	for at, mask := key, uint64(len(m.slots)-1); ; at++ {
		if slot := &m.slots[at&mask]; *slot == 0 || m.matches[*slot-1].Lo == key {
			return slot
		}
	}
}

func (m *matcher) add(prints []stage.Fingerprint, places []int64) {
	// Each key's slot and then its match are fetched for the whole group, so that the misses overlap.
	var lines [table.Tile]unsafe.Pointer
	mask := uint64(len(m.slots) - 1)
	for i, print := range prints {
		lines[i] = unsafe.Pointer(&m.slots[print.Lo&mask])
	}
	memory.Touch(lines[:len(prints)])
	for i, print := range prints {
		if slot := m.slots[print.Lo&mask]; slot > 0 {
			lines[i] = unsafe.Pointer(&m.matches[slot-1])
		}
	}
	memory.Touch(lines[:len(prints)])
	for i, print := range prints {
		if m.shares > 1 && print.Lo>>24%m.shares != m.share {
			continue
		}
		slot, place := m.find(print.Lo), places[i]
		if *slot == 0 {
			m.matches = append(m.matches, match{})
			first := &m.matches[len(m.matches)-1]
			first.Lo, first.Hi, first.places[0], first.rows = print.Lo, print.Hi, place, 1
			if *slot = uint32(len(m.matches)); len(m.matches) > len(m.slots)/4*3 {
				m.grow()
			}
			continue
		}
		found := &m.matches[*slot-1]
		if differences := found.places[0] ^ place; found.rows == 1 {
			found.places[1], found.rows = place, 2
			found.equal = found.Hi == print.Hi && differences>>placeBits == 0 && differences&1 == 1
			m.crowded = m.crowded || differences&1 == 0
		} else {
			found.equal, m.crowded = false, true
			m.mark(place)
		}
	}
}

// grow is for a share that has far more than its part of the keys.
func (m *matcher) grow() {
	m.slots = make([]uint32, 2*len(m.slots))
	for i := range m.matches {
		*m.find(m.matches[i].Lo) = uint32(i + 1)
	}
}

func (m *matcher) finish() {
	for i := range m.matches {
		found := &m.matches[i]
		if found.equal {
			m.unchanged++
			continue
		}
		for _, place := range found.places[:found.rows] {
			m.mark(place)
		}
	}
}
