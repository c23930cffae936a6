package dimension

import (
	"bytes"
	"context"
	"encoding/binary"
	"slices"

	"github.com/starload/starload/diff"
	"github.com/starload/starload/reader"
	"github.com/starload/starload/stage"
	"github.com/starload/starload/table"
)

// Rekeyed returns the old snapshot's keys and periods under a shape whose key columns may
// have other types or comparisons, or nil if they are other columns. Members whose key
// the new type cannot hold are left out, and of those that now share a key one is kept.
func (s *Snapshot) Rekeyed(ctx context.Context, files *stage.Files, shape *Shape) (*Snapshot, error) {
	was, rules := s.Shape.Rules.Schema()[:s.Shape.Rules.Count(diff.Key)], &shape.Rules
	keys := rules.Schema()[:rules.Count(diff.Key)]
	if s.Shape.Fact != shape.Fact || !slices.Equal(was.Names(), keys.Names()) {
		return nil, nil
	}
	sorter := files.NewSorter(files.Memory / 4)
	defer sorter.Close()
	err := s.Shape.Scan(ctx, files, s.Segments(), was.Names(), func(worker int, key []byte, m *diff.Member) error {
		converted, rest := table.NewVectors(keys), m.Versions[0].Row
		for i, v := range table.NewVectors(was) {
			var cell table.Cell
			cell, rest = rest.Next()
			if v.AppendCell(cell); len(key) == 0 || !convert(v, converted[i]) {
				return nil
			}
		}
		var value []byte
		for _, v := range m.Versions {
			value = binary.AppendVarint(binary.AppendVarint(value, v.SK), v.From)
		}
		return sorter.Add(worker, rules.AppendKey(nil, converted, 0), table.AppendIntKey(nil, m.Durable), value)
	})
	if err != nil {
		return nil, err
	}
	runs, err := sorter.Finish(ctx)
	if err != nil {
		return nil, err
	}
	out := newOutput(files, shape)
	out.segment = files.NewSegmentWriter(shape.changeLayout())
	nulls := bytes.Repeat(table.Null, len(rules.Columns))
	err = out.run(ctx, runs.Spans(files.SpanSize()), func(_ int, t *task, span stage.Span) error {
		m, previous := runs.NewMerger(), []byte(nil)
		err := m.Enter(span)
		for ; err == nil && m.Valid; err = m.Next() {
			if m.At(previous) {
				continue
			}
			member := diff.Member{Durable: table.IntKey(m.Rank)}
			for value := m.Value; len(value) > 0; {
				sk, n := binary.Varint(value)
				from, k := binary.Varint(value[n:])
				member.Versions, value = append(member.Versions, diff.Version{SK: sk, From: from, Row: nulls}), value[n+k:]
			}
			previous = append(previous[:0], m.Key...)
			if err := t.insertAll(m.Key, &member); err != nil {
				return err
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	segment, err := out.segment.Finish()
	return &Snapshot{Shape: shape, History: push[stage.Segment](nil, 0, 0, segment)}, err
}

// convert appends a one-row vector's value to another of any type, by way of its spelling.
func convert(from, to *table.Vector) bool {
	if from.Type.Kind == table.Text && to.Type.Kind == table.Text {
		to.AppendFrom(from, 0)
		return true
	}
	return reader.ParseValue(from.String(0), to) == nil && !to.IsNull(0)
}
