package stage

import (
	"encoding/binary"
	"slices"
	"sort"

	"github.com/parquet-go/parquet-go"

	"github.com/starload/starload/internal/columnar"
	"github.com/starload/starload/table"
)

// OpenSegment is a segment whose catalog has been read.
type OpenSegment struct {
	Schema table.Schema

	files   *Files
	segment *Segment
	deltas  []bool
	groups  []rowGroup
}

// OpenSegments opens segments, passing over nil ones.
func (f *Files) OpenSegments(segments []*Segment) ([]*OpenSegment, error) {
	var opened []*OpenSegment
	for _, segment := range segments {
		if segment == nil {
			continue
		}
		var c segmentCatalog
		if err := f.ReadJSON(segment.Catalog, &c); err != nil {
			return nil, err
		}
		opened = append(opened, &OpenSegment{Schema: c.Schema, files: f, segment: segment, deltas: c.Deltas, groups: c.Groups})
	}
	return opened, nil
}

// Noted returns the segment's.
func (s *OpenSegment) Noted() Range { return s.segment.Noted }

// SegmentSpans divides all keys into spans, where it can at the row groups of the
// largest segment, so that each of those is decoded once. Few rows will be taken from the
// sparse segments, so a span may hold several of their row groups.
func SegmentSpans(segments []*OpenSegment, sparse ...*OpenSegment) []Span {
	const sparseGroupsToOne = 8
	if len(segments) == 0 {
		return []Span{{}}
	}
	largest := slices.MaxFunc(segments, func(a, b *OpenSegment) int { return int(a.segment.Rows - b.segment.Rows) })
	var boundaries []boundary
	for i, s := range slices.Concat(segments, sparse) {
		weight := int64(sparseGroupsToOne)
		if i >= len(segments) {
			weight = 1
		}
		for k, g := range s.groups {
			// Workers that take turns would wait for each other if long and short spans alternated.
			remainder := k > 0 && 2*g.Rows < s.groups[k-1].Rows
			boundaries = append(boundaries, boundary{key: g.First, weight: weight, preferred: s == largest && !remainder})
		}
	}
	return cut(boundaries, 1, int64(2*len(segments)+2*len(sparse)+1)*sparseGroupsToOne)
}

// SegmentCursor reads a segment forward, decoding only the row groups that it stops in.
type SegmentCursor struct {
	// Columns follows the segment's schema, and is nil where a column was not asked for.
	Columns []*table.Vector
	Row     int
	Loads   int // how many times Columns has been filled

	key      []byte // of the row
	ended    bool
	segment  *OpenSegment
	decoders []*columnar.Decoder
	group    int
	decoded  int // how many of the group's columns are done with: none, the key or all
	part     int
	window   *Window
}

// NewCursor returns a cursor for one goroutine that reads the wanted columns, and the key.
func (s *OpenSegment) NewCursor(wanted func(name string) bool) *SegmentCursor {
	c := &SegmentCursor{segment: s, Columns: make([]*table.Vector, len(s.Schema)), decoders: make([]*columnar.Decoder, len(s.Schema)), window: &Window{}}
	for i, f := range s.Schema {
		if i == 0 || wanted(f.Name) {
			column := columnar.ParquetColumn{Field: f}
			if s.deltas[i] {
				column.Encoding = &parquet.DeltaBinaryPacked
			}
			c.Columns[i], c.decoders[i] = table.NewVector(f.Type), columnar.NewDecoder(column)
		}
	}
	c.enter(0)
	return c
}

// enter moves to the start of a row group.
func (c *SegmentCursor) enter(group int) {
	if c.group, c.Row, c.decoded, c.ended = group, 0, 0, group == len(c.segment.groups); !c.ended {
		c.key = c.segment.groups[group].First
	}
}

// Close frees the open file.
func (c *SegmentCursor) Close() { c.window.reader.Close() }

// Key returns the key of the row, without decoding anything. It is false at the end.
func (c *SegmentCursor) Key() ([]byte, bool) { return c.key, !c.ended }

// At reports whether the row has the given key.
func (c *SegmentCursor) At(key []byte) bool { return !c.ended && table.SameKey(c.key, key) }

// Next moves on from a loaded row.
func (c *SegmentCursor) Next() {
	if keys := c.Columns[0]; c.Row+1 < keys.Len() {
		c.Row++
		c.key = keys.At(c.Row)
	} else {
		c.enter(c.group + 1)
	}
}

// Seek moves forward to the first row whose key is not less than the given one.
func (c *SegmentCursor) Seek(key []byte) error {
	if at, ok := c.Key(); !ok || !table.Less(at, key) {
		return nil
	}
	if groups := c.segment.groups[c.group:]; table.Less(groups[0].Last, key) {
		c.enter(c.group + sort.Search(len(groups), func(i int) bool { return !table.Less(groups[i].Last, key) }))
		return c.Seek(key)
	}
	if err := c.decode(1); err != nil {
		return err
	}
	// The row is mostly near, so the steps grow and then shrink.
	keys, step := c.Columns[0], 1
	for ; c.Row+step < keys.Len() && table.Less(keys.At(c.Row+step), key); step *= 2 {
		c.Row += step
	}
	for step /= 2; step > 0; step /= 2 {
		if c.Row+step < keys.Len() && table.Less(keys.At(c.Row+step), key) {
			c.Row += step
		}
	}
	c.Next()
	return nil
}

// Load makes Columns and Row valid.
func (c *SegmentCursor) Load() error {
	if c.decoded == len(c.Columns) {
		return nil
	}
	c.Loads++
	return c.decode(len(c.Columns))
}

// decode decodes those of the first n columns that are wanted.
func (c *SegmentCursor) decode(n int) (err error) {
	if c.decoded >= n {
		return nil
	}
	g := &c.segment.groups[c.group]
	if c.window.reader == nil || c.part != g.Part {
		c.Close()
		*c.window, c.part = Window{buffer: c.window.buffer[:0]}, g.Part
		if c.window.reader, err = c.segment.files.Open(c.segment.segment.Parts[g.Part]); err != nil {
			return err
		}
	}
	spots, at := g.Spots, int64(0)
	next := func() int64 {
		step, size := binary.Uvarint(spots)
		spots, at = spots[size:], at+int64(step)
		return at
	}
	next()
	for i, decoder := range c.decoders[:n] {
		levels, values, end := next(), next(), next()
		if i < c.decoded || decoder == nil {
			continue
		}
		data, err := c.window.Slice(levels, int(end-levels))
		if err == nil {
			err = decoder.Decode(c.Columns[i], data[:values-levels], data[values-levels:end-levels], int(g.Rows))
		}
		if err != nil {
			return err
		}
	}
	c.decoded = n
	return nil
}

// Groups returns the number of row groups.
func (s *OpenSegment) Groups() int { return len(s.groups) }

// LoadGroup makes Columns hold a whole row group.
func (c *SegmentCursor) LoadGroup(i int) error {
	c.enter(i)
	return c.Load()
}
