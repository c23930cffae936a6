package stage

import (
	"bytes"
	"encoding/binary"
	"io"
	"math"
	"sort"

	"github.com/starload/starload/table"
)

// A run is records in order of key, then rank. Each is laid out as
//
//	key length (2 bytes) | rank length (2) | value length (4) | key | rank | value
//
// Keys must be sort keys as package table makes them, with none a prefix of another.
const recordHead = 8

// MaxKey is the most bytes in a record's key, and in its rank.
const MaxKey = math.MaxUint16

func appendRecord(dst, key, rank, value []byte) []byte {
	dst = binary.LittleEndian.AppendUint64(dst, uint64(len(key))|uint64(len(rank))<<16|uint64(len(value))<<32)
	return append(append(append(dst, key...), rank...), value...)
}

// measure returns where the record at the start of b has its rank, its value and its end.
func measure(b []byte) (rank, value, end int) {
	head := binary.LittleEndian.Uint64(b)
	rank = recordHead + int(uint16(head))
	value = rank + int(uint16(head>>16))
	return rank, value, value + int(head>>32)
}

// marks is a run's sparse index: the key, offset and ordinal of some of its records.
type marks struct {
	keys              []byte
	keyEnds           []uint32
	offsets, ordinals []int64
}

func (m *marks) add(key []byte, offset, ordinal int64) {
	m.keys = append(m.keys, key...)
	m.keyEnds = append(m.keyEnds, uint32(len(m.keys)))
	m.offsets, m.ordinals = append(m.offsets, offset), append(m.ordinals, ordinal)
}

func (m *marks) key(i int) []byte {
	if i == 0 {
		return m.keys[:m.keyEnds[0]]
	}
	return m.keys[m.keyEnds[i-1]:m.keyEnds[i]]
}

// before returns the last mark from first on whose key is less than the given one, or first-1.
func (m *marks) before(first int, key []byte) int {
	return first - 1 + sort.Search(len(m.offsets)-first, func(i int) bool { return bytes.Compare(m.key(first+i), key) >= 0 })
}

// runWriter appends sorted records to a file and marks them.
type runWriter struct {
	out         io.Writer
	spacing     int64
	marks       marks
	size, count int64
	nextMark    int64
	// stagger makes the first gap between marks shorter by so many 256ths. Runs whose marks all came
	// at about the same keys could not be cut into even spans.
	stagger uint8
}

func newRunWriter(out io.Writer, limits Limits) *runWriter {
	// Small budgets space the marks out, as they stay in memory.
	spacing := int64(8 << 10)
	if limits.Memory < 512<<20 {
		spacing *= 4
	}
	if limits.Grain > 0 {
		spacing = int64(limits.Grain)
	}
	return &runWriter{out: out, spacing: spacing}
}

func (w *runWriter) write(records []byte) error {
	for rest := records; len(rest) > 0; w.count++ {
		rank, _, end := measure(rest)
		if w.size >= w.nextMark {
			w.marks.add(rest[recordHead:rank], w.size, w.count)
			// Long keys are marked more rarely, so that the marks stay a small share of the run.
			gap := max(w.spacing, w.spacing/64*int64(rank))
			w.nextMark, w.stagger = w.size+gap-gap*int64(w.stagger)/256, 0
		}
		rest, w.size = rest[end:], w.size+int64(end)
	}
	_, err := w.out.Write(records)
	return err
}

// Run is an open run.
type Run struct {
	reader *Reader
	marks  marks
	size   int64 // of its records
	count  int64
}

// cursor walks one run.
type cursor struct {
	run     *Run
	order   int // among the runs of a Merger; the lower wins a tie
	window  *Window
	ahead   int    // the most bytes to read ahead
	rest    []byte // buffered bytes after the record
	offset  int64  // of the next record
	ordinal int64  // of the record; -1 before the first
	mark    int    // no later than the record

	record          []byte // nil at the end
	rankAt, valueAt int
	prefix          uint64
}

func newCursor(run *Run, order int) *cursor {
	return &cursor{run: run, order: order, window: run.reader.Window(), ahead: usualAhead, ordinal: -1}
}

func (c *cursor) key() []byte { return c.record[recordHead:c.rankAt] }

func (c *cursor) jump(mark int) {
	c.mark, c.offset, c.ordinal, c.rest = mark, c.run.marks.offsets[mark], c.run.marks.ordinals[mark]-1, nil
}

func (c *cursor) next() (err error) {
	if c.offset >= c.run.size {
		c.record = nil
		return nil
	}
	if len(c.rest) < recordHead {
		if c.rest, err = c.window.slice(c.offset, recordHead, c.ahead); err != nil {
			return err
		}
	}
	rank, value, end := measure(c.rest)
	if len(c.rest) < end {
		if c.rest, err = c.window.slice(c.offset, end, c.ahead); err != nil {
			return err
		}
	}
	c.record, c.rest, c.rankAt, c.valueAt = c.rest[:end], c.rest[end:], rank, value
	c.prefix = prefixOf(c.record[recordHead:value])
	c.offset += int64(end)
	c.ordinal++
	return nil
}

// prefixOf returns the first eight bytes, padded with zeros, as a number of the same order.
func prefixOf(key []byte) uint64 {
	if len(key) >= 8 {
		return binary.BigEndian.Uint64(key)
	}
	var padded [8]byte
	copy(padded[:], key)
	return binary.BigEndian.Uint64(padded[:])
}

// seek moves forward to the first record whose key is not less than the given one.
func (c *cursor) seek(key []byte) error {
	m := &c.run.marks
	if c.mark+1 < len(m.offsets) && table.Less(m.key(c.mark+1), key) {
		if c.mark = m.before(c.mark+1, key); m.ordinals[c.mark] > c.ordinal {
			c.jump(c.mark)
			c.record = nil
		}
	}
	prefix := prefixOf(key)
	for c.record == nil || table.Less(c.key(), key) {
		c.skip(math.MaxInt64, &prefix)
		if err := c.next(); err != nil || c.record == nil {
			return err
		}
	}
	return nil
}

// skip passes quickly over up to n of the next buffered records, while their keys start
// with eight bytes below a prefix, if one is given.
func (c *cursor) skip(n int64, below *uint64) {
	rest, at, skipped := c.rest[:min(int64(len(c.rest)), c.run.size-c.offset)], 0, int64(0)
	for ; skipped < n && at+recordHead+8 <= len(rest); skipped++ {
		rank, _, end := measure(rest[at:])
		if at+end > len(rest) || below != nil && (rank < recordHead+8 || binary.BigEndian.Uint64(rest[at+recordHead:]) >= *below) {
			break
		}
		at += end
	}
	c.rest, c.offset, c.ordinal = c.rest[at:], c.offset+int64(at), c.ordinal+skipped
}

// seekOrdinal moves forward to the record with the given ordinal.
func (c *cursor) seekOrdinal(ordinal int64) error {
	m := &c.run.marks
	for c.mark+1 < len(m.ordinals) && m.ordinals[c.mark+1] <= ordinal {
		c.mark++
	}
	if m.ordinals[c.mark] > c.ordinal {
		c.jump(c.mark)
	}
	for c.ordinal < ordinal {
		c.skip(ordinal-c.ordinal-1, nil)
		if err := c.next(); err != nil {
			return err
		}
	}
	return nil
}

func (m *marks) appendTo(dst table.Row) table.Row {
	for i := range m.offsets {
		dst = dst.AppendBytes(m.key(i)).AppendInt(m.offsets[i]).AppendInt(m.ordinals[i])
	}
	return dst
}

func (m *marks) read(row table.Row) {
	for len(row) > 0 {
		var key, offset, ordinal table.Cell
		key, row = row.Next()
		offset, row = row.Next()
		ordinal, row = row.Next()
		m.add(key.Bytes(), offset.Int(), ordinal.Int())
	}
}
