package flow

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/starload/starload/diff"
	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/job"
	"github.com/starload/starload/internal/parallel"
	"github.com/starload/starload/reader"
	"github.com/starload/starload/stage"
	"github.com/starload/starload/table"
)

// Index holds a timeline for each key of a dimension or of a source's drop: in hash
// tables while they fit the memory that all indexes share, and otherwise in sorted runs.
type Index struct {
	files  *stage.Files
	memory *int64 // what is left to share
	sorter *stage.Sorter

	tables  []*diff.Timelines
	runs    stage.Runs // nil while the tables are complete
	missing table.Row  // the answer for a key that is NULL or unknown
}

// NewIndex returns an empty index.
func NewIndex(files *stage.Files, memory *int64) *Index {
	return &Index{files: files, memory: memory, sorter: files.NewSorter(files.Memory / 8)}
}

// Close frees the index.
func (x *Index) Close() {
	x.sorter.Close()
	x.dropTables()
}

func (x *Index) dropTables() {
	for _, timelines := range x.tables {
		timelines.Close()
	}
	x.tables = nil
}

// AddMembers adds those of a dimension's segments, which the index must not have yet.
func (x *Index) AddMembers(ctx context.Context, t *job.Table, shape *dimension.Shape, segments []*stage.Segment) error {
	x.missing = table.Row(nil).AppendInt(dimension.UnknownKey).AppendInt(dimension.UnknownKey)
	var returns []int
	schema := shape.Rules.Schema()
	for _, name := range t.Returns {
		cell, given := t.Unknown[name]
		if !given {
			cell = table.Null
		}
		returns, x.missing = append(returns, schema.Index(name)), append(x.missing, cell...)
	}
	buffers := make([][]byte, x.files.Threads)
	return x.add(ctx, func(sorter *stage.Sorter) error {
		return shape.Scan(ctx, x.files, segments, append([]string{}, t.Returns...), func(worker int, key []byte, m *diff.Member) error {
			known := m.Known
			if t.Days != nil || known == 0 { // a calendar and an adopted member were always there
				known = math.MinInt64
			}
			buffers[worker] = diff.AppendTimeline(buffers[worker][:0], known, len(m.Versions), func(answer table.Row, i int) (table.Row, int64) {
				v := &m.Versions[i]
				answer = answer.AppendInt(v.SK).AppendInt(m.Durable)
				for _, column := range returns {
					_, rest := v.Row.Cut(column)
					cell, _ := rest.Next()
					answer = append(answer, cell...)
				}
				return answer, v.From
			})
			return sorter.Add(worker, key, nil, buffers[worker])
		})
	})
}

// AddRows adds those of a source's drop. Of a key's rows, `duplicates` chooses one.
func (x *Index) AddRows(ctx context.Context, l *job.Lookup, scan Scanner, fileOf func(block int) string) error {
	x.missing = bytes.Repeat(table.Null, len(l.Answer))
	err := x.add(ctx, func(sorter *stage.Sorter) error {
		return scan(&Turns{}, func(worker int, b *reader.Block) error {
			if b.Rows == 0 {
				return nil
			}
			var key, rank, timeline []byte
			keys := table.Pick(b.Columns, l.On)
			for i := range b.Rows {
				if slices.ContainsFunc(keys, func(v *table.Vector) bool { return v == nil || v.IsNull(i) }) {
					continue
				}
				position := stage.Position(b.Seq, i)
				if l.Source.Duplicates == "last" {
					position = -position
				}
				key, rank = l.Rules.AppendKey(key[:0], keys, i), binary.BigEndian.AppendUint64(table.AppendIntKey(rank[:0], position), uint64(b.Lines[i]))
				timeline = diff.AppendTimeline(timeline[:0], math.MinInt64, 1, func(answer table.Row, _ int) (table.Row, int64) {
					for _, column := range l.Answer {
						answer = answer.AppendValue(b.Columns[column], i)
					}
					return answer, 0
				})
				if len(key) > stage.MaxKey { // no lookup asks for one so long
					continue
				}
				if err := sorter.Add(worker, key, rank, timeline); err != nil {
					return err
				}
			}
			return nil
		})
	})
	if err != nil || l.Source.Duplicates == "first" || l.Source.Duplicates == "last" {
		return err
	}
	return x.refuseDuplicates(ctx, l, fileOf)
}

func (x *Index) refuseDuplicates(ctx context.Context, l *job.Lookup, fileOf func(block int) string) error {
	runs, err := x.sorter.Finish(ctx)
	if err != nil {
		return err
	}
	where := func(rank []byte) string {
		return fmt.Sprintf("%s line %d", fileOf(stage.BlockOf(table.IntKey(rank))), binary.BigEndian.Uint64(rank[8:]))
	}
	spans := runs.Spans(8 * x.files.SpanSize())
	return parallel.Each(ctx, x.files.Threads, len(spans), func(_, i int) error {
		var key, rank, value []byte
		m := runs.NewMerger()
		err := m.Enter(spans[i])
		for ; err == nil && m.Valid; err = m.Next() {
			if !m.At(key) {
				key, rank, value = append(key[:0], m.Key...), append(rank[:0], m.Rank...), append(value[:0], m.Value...)
			} else if !bytes.Equal(m.Value, value) {
				return fmt.Errorf("a lookup in %s finds the key %s twice with different values, in %s and %s. Correct the file, or set `duplicates: first` or `last`",
					l.Source.Name, l.Rules.DescribeKey(l.Rules.AppendKeyCells(nil, key)), where(rank), where(m.Rank))
			}
		}
		return err
	})
}

// add sorts more keys, and puts them in a hash table of their own if that fits.
func (x *Index) add(ctx context.Context, fill func(*stage.Sorter) error) error {
	had := x.sorter.Runs()
	if err := fill(x.sorter); err != nil {
		return err
	}
	runs, err := x.sorter.Finish(ctx)
	if err != nil {
		return err
	}
	fresh := slices.DeleteFunc(slices.Clone(runs), func(run *stage.Run) bool { return slices.Contains(had, run) })
	const slotBytes = 24
	size := fresh.Size() + slotBytes*fresh.Count()
	if x.runs != nil || size > *x.memory || x.files.Grain > 0 && size > 16*int64(x.files.Grain) {
		x.runs = runs
		x.dropTables()
		return nil
	}
	*x.memory -= size
	timelines := diff.NewTimelines(fresh.Count(), fresh.Size())
	var previous []byte
	m := fresh.NewMerger()
	for err = m.Enter(stage.Span{}); err == nil && m.Valid; err = m.Next() {
		if !m.At(previous) {
			timelines.Add(m.Key, m.Value)
			previous = append(previous[:0], m.Key...)
		}
	}
	timelines.Seal()
	x.tables = append(x.tables, timelines)
	return err
}
