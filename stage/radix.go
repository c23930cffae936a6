package stage

import (
	"bytes"
	"math/bits"
	"slices"
)

// entry stands for a record while it is sorted.
type entry struct {
	prefix uint64 // eight bytes of its key and rank
	offset uint64
}

func sortBytes(records []byte, e entry) []byte {
	_, value, _ := measure(records[e.offset:])
	return records[e.offset+recordHead : e.offset+uint64(value)]
}

// sortEntries orders entries whose keys agree before byte depth, and whose prefixes hold
// the eight bytes from there. It is a radix sort on the highest bits that differ, so a
// start that all keys share costs one pass for each eight bytes.
func sortEntries(records []byte, entries, spare []entry, depth int) {
	const fewEntries = 24
	if len(entries) <= fewEntries {
		insertionSort(records, entries)
		return
	}
	var differing uint64
	for _, e := range entries {
		differing |= e.prefix ^ entries[0].prefix
	}
	for differing == 0 {
		depth += 8
		longest := 0
		for i := range entries {
			key := sortBytes(records, entries[i])
			longest = max(longest, len(key))
			entries[i].prefix = prefixOf(key[min(depth, len(key)):])
			differing |= entries[i].prefix ^ entries[0].prefix
		}
		if longest <= depth { // only trailing zeros can tell these apart
			slices.SortStableFunc(entries, func(a, b entry) int { return len(sortBytes(records, a)) - len(sortBytes(records, b)) })
			return
		}
	}
	const maxWidth = 11
	width := min(maxWidth, bits.Len(uint(len(entries)))-2)
	shift, mask := max(0, bits.Len64(differing)-width), uint64(1)<<width-1
	var counts [1 << maxWidth]uint32
	ends := counts[:mask+1]
	for _, e := range entries {
		ends[e.prefix>>shift&mask]++
	}
	var sum uint32
	for digit, count := range ends {
		ends[digit], sum = sum, sum+count
	}
	for _, e := range entries {
		digit := e.prefix >> shift & mask
		spare[ends[digit]] = e
		ends[digit]++
	}
	copy(entries, spare)
	var start uint32
	for _, end := range ends {
		if n := end - start; n > fewEntries {
			sortEntries(records, entries[start:end], spare[start:end], depth)
		} else if n > 1 {
			insertionSort(records, entries[start:end])
		}
		start = end
	}
}

func insertionSort(records []byte, entries []entry) {
	for i := 1; i < len(entries); i++ {
		e, j := entries[i], i
		for ; j > 0; j-- {
			before := entries[j-1]
			if before.prefix < e.prefix || before.prefix == e.prefix && bytes.Compare(sortBytes(records, before), sortBytes(records, e)) <= 0 {
				break
			}
			entries[j] = before
		}
		entries[j] = e
	}
}
