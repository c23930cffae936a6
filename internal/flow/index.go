package flow

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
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

	unsorted []listing // what the tables hold, to be sorted if more comes than fits
	tables   []*diff.Timelines
	runs     stage.Runs // nil while the tables are complete
	missing  table.Row  // the answer for a key that is NULL or unknown
}

// listing goes through some keys in parallel.
type listing func(add func(worker int, key, rank, timeline []byte) error) error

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
		*x.memory += timelines.Size()
		timelines.Close()
	}
	x.tables = nil
}

// AddMembers adds those of a dimension's segments, which the index must not have yet. There
// are at most as many as given.
func (x *Index) AddMembers(ctx context.Context, t *job.Table, shape *dimension.Shape, segments []*stage.Segment, most int64) error {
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
	buffers := make([]struct {
		timeline []byte
		_        [64]byte
	}, x.files.Threads)
	members := func(add func(worker int, key, rank, timeline []byte) error) error {
		return shape.Scan(ctx, x.files, segments, append([]string{}, t.Returns...), func(worker int, key []byte, m *diff.Member) error {
			if len(key) == 0 { // the unknown member
				return nil
			}
			known, b := m.Known, &buffers[worker]
			if t.Days != nil || known == 0 { // a calendar and an adopted member were always there
				known = math.MinInt64
			}
			b.timeline = diff.AppendTimeline(b.timeline[:0], known, len(m.Versions), func(answer table.Row, i int) (table.Row, int64) {
				v := &m.Versions[i]
				if answer = answer.AppendInt(v.SK); t.ReturnsDurable || len(returns) > 0 {
					answer = answer.AppendInt(m.Durable)
				}
				for _, column := range returns {
					_, rest := v.Row.Cut(column)
					cell, _ := rest.Next()
					answer = append(answer, cell...)
				}
				return answer, v.From
			})
			return add(worker, key, nil, b.timeline)
		})
	}
	if x.unsorted = append(x.unsorted, members); x.runs == nil {
		if err := x.hash(members, most); !errors.Is(err, errNoRoom) {
			return err
		}
	}
	return x.sort(ctx)
}

// AddRows adds those of a source's drop. Of a key's rows, `duplicates` chooses one.
func (x *Index) AddRows(ctx context.Context, l *job.Lookup, scan Scanner, fileOf func(block int) string) error {
	x.missing = bytes.Repeat(table.Null, len(l.Answer))
	x.unsorted = append(x.unsorted, func(add func(worker int, key, rank, timeline []byte) error) error {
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
				if err := add(worker, key, rank, timeline); err != nil {
					return err
				}
			}
			return nil
		})
	})
	if err := x.sort(ctx); err != nil {
		return err
	}
	chosen := x.firstRows(ctx, l, fileOf)
	switch err := x.hash(chosen, x.runs.Count()); {
	case errors.Is(err, errNoRoom):
		return chosen(func(int, []byte, []byte, []byte) error { return nil })
	case err != nil:
		return err
	}
	x.runs = nil
	x.sorter.Close()
	return nil
}

// firstRows lists each key's first row in the runs, and refuses a key whose rows may not differ and do.
func (x *Index) firstRows(ctx context.Context, l *job.Lookup, fileOf func(block int) string) listing {
	where := func(rank []byte) string {
		return fmt.Sprintf("%s line %d", fileOf(stage.BlockOf(table.IntKey(rank))), binary.BigEndian.Uint64(rank[8:]))
	}
	spans, mayDiffer := x.runs.Spans(8*x.files.SpanSize()), l.Source.Duplicates == "first" || l.Source.Duplicates == "last"
	return func(add func(worker int, key, rank, timeline []byte) error) error {
		return parallel.Each(ctx, x.files.Threads, len(spans), func(worker, i int) error {
			var key, rank, value []byte
			m := x.runs.NewMerger()
			err := m.Enter(spans[i])
			for ; err == nil && m.Valid; err = m.Next() {
				if !m.At(key) {
					key, rank, value = append(key[:0], m.Key...), append(rank[:0], m.Rank...), append(value[:0], m.Value...)
					if err := add(worker, key, rank, value); err != nil {
						return err
					}
				} else if !mayDiffer && !bytes.Equal(m.Value, value) {
					return fmt.Errorf("a lookup in %s finds the key %s twice with different values, in %s and %s. Correct the file, or set `duplicates: first` or `last`",
						l.Source.Name, l.Rules.DescribeKey(l.Rules.AppendKeyCells(nil, key)), where(rank), where(m.Rank))
				}
			}
			return err
		})
	}
}

var errNoRoom = errors.New("the hash table does not fit")

// hash puts some distinct keys in a table of their own.
func (x *Index) hash(keys listing, most int64) error {
	budget := *x.memory
	if x.files.Grain > 0 {
		budget = min(budget, 16*int64(x.files.Grain))
	}
	timelines := diff.NewTimelines(most, budget, x.files.Threads)
	if timelines == nil {
		return errNoRoom
	}
	err := keys(func(worker int, key, _, timeline []byte) error {
		if !timelines.Add(worker, key, timeline) {
			return errNoRoom
		}
		return nil
	})
	if err == nil && !timelines.Seal() {
		err = errNoRoom
	}
	if err != nil {
		timelines.Close()
		return err
	}
	x.tables, *x.memory = append(x.tables, timelines), *x.memory-timelines.Size()
	return nil
}

// sort puts all the keys in sorted runs, in place of the tables.
func (x *Index) sort(ctx context.Context) (err error) {
	x.dropTables()
	for _, keys := range x.unsorted {
		if err := keys(x.sorter.Add); err != nil {
			return err
		}
	}
	x.unsorted = nil
	x.runs, err = x.sorter.Finish(ctx)
	return err
}
