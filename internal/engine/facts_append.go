package engine

import (
	"slices"

	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/flow"
	"github.com/starload/starload/internal/job"
	"github.com/starload/starload/internal/parallel"
	"github.com/starload/starload/stage"
	"github.com/starload/starload/table"
)

// appendFacts stores the rows of units. A changed unit's whole batch_id is loaded again.
func (n *night) appendFacts(def *job.Table, due []*evaluation) error {
	t := n.tables[def.Name]
	var replaced []*unit
	for _, e := range due {
		made, err := n.storeUnit(def, e)
		if err != nil {
			return err
		}
		if e.isNew {
			n.tallies[def.Name].Appended += made.Rows.Rows
		} else if same, err := n.sameRows(t.Columns, []*unit{e.unit}, []*unit{made}); err != nil {
			return err
		} else if same {
			continue
		} else {
			replaced = append(replaced, new(*e.unit))
		}
		e.Rows, e.Sketch, e.Written = made.Rows, made.Sketch, n.step
	}
	if len(replaced) == 0 || n.batch == nil {
		return nil
	}
	old := filter(t.Units, func(u *unit) bool { return u.Written < n.step })
	return n.batch.repair(def.Name, append(old, replaced...), t.Units, batchIDs(replaced), n.tallies[def.Name])
}

func batchIDs(units []*unit) (ids []int) {
	for _, u := range units {
		ids = append(ids, u.Batch)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// storeUnit keeps a unit's rows, and sends those of a new one to the target as they come.
// What it returns has only Rows and Sketch.
func (n *night) storeUnit(def *job.Table, e *evaluation) (*unit, error) {
	columns := n.tables[def.Name].Columns
	var sink *factSink
	if e.isNew && n.batch != nil {
		sink = n.batch.changes[def.Name].facts
		n.batch.changes[def.Name].Inserted = append(n.batch.changes[def.Name].Inserted, e.unit)
	}
	w, stored, sketches := n.files.NewBlockWriter("facts"), 0, make([]sketch, n.Limits.Threads)
	err := n.evaluate(e, columns, new(int), func(worker int, rows *dimension.Rows, turns *flow.Turns) error {
		count := len(rows.Index)
		if err := sink.encode(worker, rows.Columns, count, e.Batch); err != nil {
			return err
		}
		var seq int
		err := turns.Do(rows.Block, func() error {
			if count > 0 {
				seq, stored = stored, stored+1
			}
			return sink.commit(worker)
		})
		if err != nil || count == 0 {
			return err
		}
		sketches[worker].add(sketchOf(rows.Columns[:len(def.Columns)]))
		return w.Append(worker, seq, columns, rows.Columns, count)
	})
	if err != nil {
		return nil, err
	}
	made := &unit{Sketch: newSketch(def.Columns)}
	for _, part := range sketches {
		made.Sketch.add(part)
	}
	made.Rows, err = w.Finish()
	return made, err
}

// scanUnit visits stored facts in the table's present columns.
func (s *session) scanUnit(rows *stage.Blocks, columns table.Schema, visit func(worker, seq int, vectors []*table.Vector, rows int, turns *parallel.Turns) error) error {
	adapters := make([]adapter, s.Limits.Threads)
	var turns parallel.Turns
	return s.files.ScanBlocks(s.ctx, rows, &turns, func(worker int, b *stage.Block) error {
		return visit(worker, b.Seq, stage.WithNulls(columns, adapters[worker].adapt(b.Schema, b.Columns, columns), b.Rows), b.Rows, &turns)
	})
}

// sameRows reports whether two lists of units hold the same rows, in any order.
func (s *session) sameRows(columns table.Schema, a, b []*unit) (bool, error) {
	var counts [2]int64
	for side, units := range [][]*unit{a, b} {
		for _, u := range units {
			counts[side] += u.Rows.Rows
		}
	}
	if counts[0] != counts[1] || slices.EqualFunc(a, b, func(a, b *unit) bool { return a.Rows == b.Rows }) {
		return counts[0] == counts[1], nil
	}
	if same, known := compareSketches(columns, a, b); known {
		return same, nil
	}
	var digests [2]digest
	for side, units := range [][]*unit{a, b} {
		sums := make([]digest, s.Limits.Threads)
		for _, u := range units {
			err := s.scanUnit(u.Rows, columns, func(worker, _ int, vectors []*table.Vector, rows int, _ *parallel.Turns) error {
				sums[worker].add(digestOf(vectors, rows))
				return nil
			})
			if err != nil {
				return false, err
			}
		}
		for _, sum := range sums {
			digests[side].add(sum)
		}
	}
	return digests[0] == digests[1], nil
}
