package stage

import (
	"bytes"
	"errors"
	"slices"
	"sort"

	"github.com/parquet-go/parquet-go"

	"github.com/starload/starload/internal/columnar"
	"github.com/starload/starload/table"
)

// Segment is rows in Parquet files, sorted by their first column, which holds a sort key.
type Segment struct {
	Parts   []Ref `json:"parts"`
	Catalog Ref   `json:"catalog"`
	Rows    int64 `json:"rows"`
}

// Refs lists the files. A nil segment has none.
func (s *Segment) Refs() []Ref {
	if s == nil {
		return nil
	}
	return append([]Ref{s.Catalog}, s.Parts...)
}

type segmentCatalog struct {
	Schema table.Schema `json:"schema"`
	Groups []rowGroup   `json:"groups"`
}

type rowGroup struct {
	First []byte `json:"first"`
	Last  []byte `json:"last"`
	Rows  int64  `json:"rows"`
	Part  int    `json:"part,omitempty"`
	Index int    `json:"index,omitempty"`
}

// SegmentWriter writes a segment from row groups that are encoded in parallel.
type SegmentWriter struct {
	files   *Files
	columns []columnar.ParquetColumn
	catalog segmentCatalog
	segment Segment

	// One writer serves every part, as its encoders belong to it.
	parquet *columnar.ParquetWriter
	out     *Writer
	groups  int
}

// NewSegmentWriter starts a segment.
func (f *Files) NewSegmentWriter(columns []columnar.ParquetColumn) *SegmentWriter {
	w := &SegmentWriter{files: f, columns: columns}
	for _, c := range columns {
		w.catalog.Schema = append(w.catalog.Schema, c.Field)
	}
	w.parquet = columnar.NewParquetWriter(nil, columns, nil)
	return w
}

// SegmentEncoder builds one row group at a time for one goroutine.
type SegmentEncoder struct {
	*columnar.RowGroup
	writer *SegmentWriter
	group  rowGroup
}

// NewEncoder returns an encoder.
func (w *SegmentWriter) NewEncoder() *SegmentEncoder {
	return &SegmentEncoder{RowGroup: w.parquet.NewRowGroup(), writer: w}
}

// Append adds rows, which follow the earlier ones in key order.
func (e *SegmentEncoder) Append(vectors []*table.Vector) {
	keys := vectors[0]
	if e.group.Rows == 0 {
		e.group.First = bytes.Clone(keys.At(0))
	}
	e.group.Last = append(e.group.Last[:0], keys.At(keys.Len()-1)...)
	e.group.Rows += int64(keys.Len())
	e.RowGroup.Append(vectors)
}

// Commit adds the row group to the segment. Calls must come in key order, one at a time.
func (e *SegmentEncoder) Commit() (err error) {
	// A file's footer is held in memory by its writer and by each reader, so it is kept small.
	const chunksToPart = 4096
	w := e.writer
	if e.group.Rows == 0 {
		return nil
	}
	if w.out == nil {
		if w.out, err = w.files.Create("segment.parquet"); err != nil {
			return err
		}
		w.out.Uncached(true)
		w.parquet.Reset(w.out)
	}
	e.group.Part, e.group.Index = len(w.segment.Parts), w.groups
	w.catalog.Groups = append(w.catalog.Groups, e.group)
	w.segment.Rows, w.groups, e.group = w.segment.Rows+e.group.Rows, w.groups+1, rowGroup{}
	if err := e.RowGroup.Commit(); err != nil || w.groups*len(w.columns) < chunksToPart {
		return err
	}
	return w.closePart()
}

func (w *SegmentWriter) closePart() error {
	if w.out == nil {
		return nil
	}
	closeErr := w.parquet.Close()
	ref, err := w.out.Finish()
	w.segment.Parts, w.out, w.groups = append(w.segment.Parts, ref), nil, 0
	return errors.Join(closeErr, err)
}

// Finish closes the segment. It is nil if it has no rows.
func (w *SegmentWriter) Finish() (segment *Segment, err error) {
	if err := w.closePart(); err != nil || w.segment.Rows == 0 {
		return nil, err
	}
	w.segment.Catalog, err = w.files.WriteJSON("segment-catalog", w.catalog)
	return &w.segment, err
}

// OpenSegment is a segment whose catalog has been read.
type OpenSegment struct {
	Schema table.Schema

	files   *Files
	segment *Segment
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
		opened = append(opened, &OpenSegment{Schema: c.Schema, files: f, segment: segment, groups: c.Groups})
	}
	return opened, nil
}

// SegmentSpans divides all keys into spans, where it can at the row groups of the
// largest segment, so that each of those is decoded once.
func SegmentSpans(segments []*OpenSegment) []Span {
	if len(segments) == 0 {
		return []Span{{}}
	}
	largest := slices.MaxFunc(segments, func(a, b *OpenSegment) int { return int(a.segment.Rows - b.segment.Rows) })
	var boundaries []boundary
	for _, s := range segments {
		for _, g := range s.groups {
			boundaries = append(boundaries, boundary{key: g.First, weight: 1, preferred: s == largest})
		}
	}
	return cut(boundaries, 1, int64(len(segments))+2)
}

// SegmentCursor reads a segment forward, decoding only the row groups that it stops in.
type SegmentCursor struct {
	// Columns follows the segment's schema, and is nil where a column was not asked for.
	Columns []*table.Vector
	Row     int
	Loads   int // how many times Columns has been filled

	segment *OpenSegment
	group   int
	loaded  bool
	part    int
	reader  *Reader
	file    *parquet.File
}

// NewCursor returns a cursor for one goroutine that reads the wanted columns, and the key.
func (s *OpenSegment) NewCursor(wanted func(name string) bool) *SegmentCursor {
	c := &SegmentCursor{segment: s, Columns: make([]*table.Vector, len(s.Schema))}
	for i, f := range s.Schema {
		if i == 0 || wanted(f.Name) {
			c.Columns[i] = table.NewVector(f.Type)
		}
	}
	return c
}

// Close frees the open file.
func (c *SegmentCursor) Close() { c.reader.Close() }

// Key returns the key of the row, without decoding anything. It is false at the end.
func (c *SegmentCursor) Key() ([]byte, bool) {
	switch {
	case c.loaded:
		return c.Columns[0].At(c.Row), true
	case c.group < len(c.segment.groups):
		return c.segment.groups[c.group].First, true
	}
	return nil, false
}

// Next moves on from a loaded row.
func (c *SegmentCursor) Next() {
	if c.Row++; int64(c.Row) == c.segment.groups[c.group].Rows {
		c.group, c.Row, c.loaded = c.group+1, 0, false
	}
}

// Seek moves forward to the first row whose key is not less than the given one.
func (c *SegmentCursor) Seek(key []byte) error {
	if at, ok := c.Key(); !ok || bytes.Compare(at, key) >= 0 {
		return nil
	}
	groups := c.segment.groups[c.group:]
	if skip := sort.Search(len(groups), func(i int) bool { return bytes.Compare(groups[i].Last, key) >= 0 }); skip > 0 {
		c.group, c.Row, c.loaded = c.group+skip, 0, false
		return c.Seek(key)
	}
	if err := c.Load(); err != nil {
		return err
	}
	keys := c.Columns[0]
	c.Row += sort.Search(keys.Len()-c.Row, func(i int) bool { return bytes.Compare(keys.At(c.Row+i), key) >= 0 })
	return nil
}

// Load makes Columns and Row valid.
func (c *SegmentCursor) Load() (err error) {
	if c.loaded {
		return nil
	}
	g := c.segment.groups[c.group]
	if c.file == nil || c.part != g.Part {
		c.reader.Close()
		if c.reader, err = c.segment.files.Open(c.segment.segment.Parts[g.Part]); err != nil {
			return err
		}
		if c.file, err = openParquet(c.reader); err != nil {
			return err
		}
		c.part = g.Part
	}
	for i, chunk := range c.file.RowGroups()[g.Index].ColumnChunks() {
		if c.Columns[i] != nil {
			if err := columnar.ReadChunk(chunk, c.Columns[i]); err != nil {
				return err
			}
		}
	}
	c.loaded, c.Loads = true, c.Loads+1
	return nil
}

// Groups returns the number of row groups.
func (s *OpenSegment) Groups() int { return len(s.groups) }

// LoadGroup makes Columns hold a whole row group.
func (c *SegmentCursor) LoadGroup(i int) error {
	c.group, c.Row, c.loaded = i, 0, false
	return c.Load()
}
