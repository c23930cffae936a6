package stage

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"math"

	"github.com/starload/starload/internal/columnar"
	"github.com/starload/starload/table"
)

// Segment is rows in Parquet files, sorted by their first column, which holds a sort key.
type Segment struct {
	Parts   []Ref `json:"parts"`
	Catalog Ref   `json:"catalog"`
	Rows    int64 `json:"rows"`
	Noted   Range `json:"noted"` // of the numbers that its encoders were told of
}

// Range is the numbers from the first to the second. It is empty if that is less.
type Range [2]int64

var emptyRange = Range{math.MaxInt64, math.MinInt64}

// Holds reports whether a number lies in the range.
func (r Range) Holds(n int64) bool { return r[0] <= n && n <= r[1] }

func (r Range) join(other Range) Range { return Range{min(r[0], other[0]), max(r[1], other[1])} }

// Refs lists the files. A nil segment has none.
func (s *Segment) Refs() []Ref {
	if s == nil {
		return nil
	}
	return append([]Ref{s.Catalog}, s.Parts...)
}

// RowsIn returns the rows of some segments.
func RowsIn(segments []*Segment) (rows int64) {
	for _, s := range segments {
		rows += s.Rows
	}
	return rows
}

type segmentCatalog struct {
	Schema table.Schema `json:"schema"`
	Deltas []bool       `json:"deltas"` // by column, whether it is delta-encoded
	Groups []rowGroup   `json:"groups"`
}

type rowGroup struct {
	First []byte `json:"first"`
	Last  []byte `json:"last"`
	Rows  int64  `json:"rows"`
	Part  int    `json:"part,omitempty"`
	// Spots is varints: where the row group starts, and the steps to each column's levels, values and end.
	Spots []byte `json:"spots"`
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

// NewSegmentWriter starts a segment, whose columns have the default encoding or are delta-encoded.
func (f *Files) NewSegmentWriter(columns []columnar.ParquetColumn) *SegmentWriter {
	w := &SegmentWriter{files: cmp.Or(f.segments, f), columns: columns, segment: Segment{Noted: emptyRange}}
	for _, c := range columns {
		w.catalog.Schema, w.catalog.Deltas = append(w.catalog.Schema, c.Field), append(w.catalog.Deltas, c.Encoding != nil)
	}
	w.parquet = columnar.NewParquetWriter(nil, columns, nil)
	return w
}

// SegmentEncoder builds one row group at a time for one goroutine.
type SegmentEncoder struct {
	*columnar.RowGroup
	writer *SegmentWriter
	group  rowGroup
	noted  Range
}

// NewEncoder returns an encoder.
func (w *SegmentWriter) NewEncoder() *SegmentEncoder {
	return &SegmentEncoder{RowGroup: w.parquet.NewRowGroup(), writer: w, noted: emptyRange}
}

// Note makes the segment's Noted hold a number.
func (e *SegmentEncoder) Note(n int64) { e.noted = e.noted.join(Range{n, n}) }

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
	// A file's footer is held in memory by its writer, so it is kept small.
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
	if err := e.RowGroup.Commit(); err != nil {
		return err
	}
	e.group.Part, e.group.Spots = len(w.segment.Parts), binary.AppendUvarint(nil, uint64(e.Offset()))
	last := 0
	for _, spot := range e.Spots {
		for _, at := range [...]int{spot.Levels, spot.Values, spot.End} {
			e.group.Spots, last = binary.AppendUvarint(e.group.Spots, uint64(at-last)), at
		}
	}
	w.catalog.Groups, w.segment.Noted = append(w.catalog.Groups, e.group), w.segment.Noted.join(e.noted)
	w.segment.Rows, w.groups, e.group = w.segment.Rows+e.group.Rows, w.groups+1, rowGroup{}
	if w.groups*len(w.columns) < chunksToPart {
		return nil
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
