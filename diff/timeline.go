package diff

import (
	"encoding/binary"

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

func (t Timeline) versions() int { return int(binary.LittleEndian.Uint32(t[8:])) }

// At returns the answer of the last version that started at or before a time; before
// them all, that of the first.
func (t Timeline) At(at int64) table.Row {
	n, i := t.versions(), 0
	for left := n; left > 1; left -= left / 2 { // a binary search with no branch to mispredict
		middle := i + left/2
		if int64(binary.LittleEndian.Uint64(t[timelineHead+middle*timelineEntry:])) <= at {
			i = middle
		}
	}
	entry := t[timelineHead+i*timelineEntry-4:]
	start := int(binary.LittleEndian.Uint32(entry))
	if i == 0 {
		start = timelineHead + n*timelineEntry
	}
	return table.Row(t[start:binary.LittleEndian.Uint32(entry[timelineEntry:])])
}
