package stage

import (
	"bytes"
	"slices"

	"github.com/starload/starload/table"
)

// Runs are sorted runs that are read as one.
type Runs []*Run

// Size returns the bytes of their records.
func (runs Runs) Size() (size int64) {
	for _, run := range runs {
		size += run.size
	}
	return size
}

// Count returns the number of their records.
func (runs Runs) Count() (count int64) {
	for _, run := range runs {
		count += run.count
	}
	return count
}

// Span is the keys from From up to, but without, To. A nil To has no end.
type Span struct{ From, To []byte }

// Holds reports whether a key that is not before the span lies in it.
func (s Span) Holds(key []byte) bool { return s.To == nil || table.Less(key, s.To) }

// boundary is a place where a span may start, and the weight of what follows it.
type boundary struct {
	key       []byte
	weight    int64
	preferred bool
}

// cut divides all keys into spans that end at a preferred boundary once they weigh
// least, or at any boundary once they weigh most.
func cut(boundaries []boundary, least, most int64) []Span {
	slices.SortStableFunc(boundaries, func(a, b boundary) int { return bytes.Compare(a.key, b.key) })
	spans := []Span{{}}
	var weight int64
	for _, b := range boundaries {
		last := &spans[len(spans)-1]
		if (weight >= most || b.preferred && weight >= least) && bytes.Compare(b.key, last.From) > 0 {
			last.To = b.key
			spans, weight = append(spans, Span{From: b.key}), 0
		}
		weight += b.weight
	}
	return spans
}

// SpanSize is the bytes of records that one task takes: enough to be worth a Parquet
// row group, and few enough to stay in the L2 cache.
func (l Limits) SpanSize() int64 {
	if l.Grain > 0 {
		return int64(l.Grain) * 4
	}
	return 1 << 20
}

// Spans divides all keys into spans of about the given bytes, to be worked on in parallel.
// A short record counts as longer, for the work and the memory that any record takes.
func (runs Runs) Spans(size int64) []Span {
	const leastBytes = 128
	var boundaries []boundary
	step := size / int64(4*max(1, len(runs)))
	for _, run := range runs {
		m := &run.marks
		weightBetween := func(i, next int) int64 {
			if next == len(m.offsets) {
				return max(run.size-m.offsets[i], leastBytes*(run.count-m.ordinals[i]))
			}
			return max(m.offsets[next]-m.offsets[i], leastBytes*(m.ordinals[next]-m.ordinals[i]))
		}
		for i, next := 0, 1; i < len(m.offsets); i, next = next, next+1 {
			for next < len(m.offsets) && weightBetween(i, next) < step {
				next++
			}
			boundaries = append(boundaries, boundary{key: m.key(i), weight: weightBetween(i, next)})
		}
	}
	return cut(boundaries, size, size)
}

// Merger reads runs in order of key, then rank, then run. It only moves forward.
// Its slices are valid until it moves.
type Merger struct {
	Key, Rank, Value []byte
	Valid            bool // false at the end of the span

	cursors []*cursor
	heap    []*cursor
	span    Span
}

// fewRuns is how many runs are read with large buffers.
const fewRuns = 64

// NewMerger returns a merger for one goroutine.
func (runs Runs) NewMerger() *Merger {
	m := &Merger{}
	for i, run := range runs {
		if m.cursors = append(m.cursors, newCursor(run, i)); len(runs) > fewRuns {
			m.cursors[i].ahead = extent
		}
	}
	return m
}

// Enter moves to the first record of a span.
func (m *Merger) Enter(span Span) error {
	m.span, m.heap = span, m.heap[:0]
	for _, c := range m.cursors {
		if err := c.seek(span.From); err != nil {
			return err
		}
		if c.record != nil {
			m.heap = append(m.heap, c)
		}
	}
	for i := len(m.heap)/2 - 1; i >= 0; i-- {
		m.sink(i)
	}
	m.expose()
	return nil
}

// Find moves to the first record of a key, and reports whether there is one.
func (m *Merger) Find(key []byte) (bool, error) {
	if !m.Valid || table.Less(m.Key, key) {
		if err := m.Enter(Span{From: key}); err != nil {
			return false, err
		}
	}
	return m.At(key), nil
}

// At reports whether the merger is on a record of the given key.
func (m *Merger) At(key []byte) bool { return m.Valid && table.SameKey(m.Key, key) }

// Next moves to the next record.
func (m *Merger) Next() error {
	if err := m.heap[0].next(); err != nil {
		return err
	}
	if m.heap[0].record == nil {
		last := len(m.heap) - 1
		m.heap[0], m.heap = m.heap[last], m.heap[:last]
	}
	if len(m.heap) > 1 {
		m.sink(0)
	}
	m.expose()
	return nil
}

// Source returns which run holds the record, and its ordinal there.
func (m *Merger) Source() (run int, ordinal int64) { return m.heap[0].order, m.heap[0].ordinal }

func (m *Merger) expose() {
	if m.Valid = len(m.heap) > 0; m.Valid {
		c := m.heap[0]
		m.Key, m.Rank, m.Value = c.key(), c.record[c.rankAt:c.valueAt], c.record[c.valueAt:]
		m.Valid = m.span.Holds(m.Key)
	}
}

func (c *cursor) less(other *cursor) bool {
	if c.prefix != other.prefix {
		return c.prefix < other.prefix
	}
	return c.lessInFull(other)
}

func (c *cursor) lessInFull(other *cursor) bool {
	order := bytes.Compare(c.record[recordHead:c.valueAt], other.record[recordHead:other.valueAt])
	return order < 0 || order == 0 && c.order < other.order
}

func (m *Merger) sink(i int) {
	heap, moving := m.heap, m.heap[i]
	for child := 2*i + 1; child < len(heap); child = 2*i + 1 {
		if child+1 < len(heap) && heap[child+1].less(heap[child]) {
			child++
		}
		if !heap[child].less(moving) {
			break
		}
		heap[i], i = heap[child], child
	}
	heap[i] = moving
}
