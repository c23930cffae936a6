package dimension

import (
	"context"
	"io"
	"slices"

	"github.com/starload/starload/diff"
	"github.com/starload/starload/internal/parallel"
	"github.com/starload/starload/stage"
	"github.com/starload/starload/table"
	"github.com/starload/starload/writer"
)

// Bulks are one table's bulk files in one batch: one for each kind of change.
type Bulks struct {
	shape  *Shape
	target writer.Target
	create func(name string) (io.WriteCloser, error)
	loads  [diff.Ops]bulkLoad
}

type bulkLoad struct {
	writer.Load
	match, set []int
	bulk       *writer.Bulk // nil if the target cannot see this kind of change
}

// NewBulks starts the files, which are created when they get rows.
func (s *Shape) NewBulks(target writer.Target, create func(name string) (io.WriteCloser, error)) *Bulks {
	b := &Bulks{shape: s, target: target, create: create}
	b.restart()
	return b
}

func (b *Bulks) restart() {
	s := b.shape
	marks := s.meta(PreviousSK, ValidTo, IsCurrent, IsDeleted, IsInferred, UpdatedAt)
	var shared []int
	for _, column := range s.Rules.Shared() {
		shared = append(shared, metaColumns+column)
	}
	all := s.meta(SK, PreviousSK, ValidFrom, ValidTo, IsCurrent, IsDeleted, IsInferred, InsertedAt, UpdatedAt)
	b.define(diff.Remove, "delete", writer.Delete, s.versionMatch(), nil, nil)
	b.define(diff.Rewrite, "rewrite", writer.Update, s.versionMatch(), append(s.ofRoles(diff.Historic, diff.Previous), marks...), nil)
	b.define(diff.Mark, "mark", writer.Update, s.versionMatch(), marks, nil)
	b.define(diff.Expire, "expire", writer.Update, s.versionMatch(), s.meta(ValidTo, IsCurrent, UpdatedAt), s.current())
	b.define(diff.Repeat, "tombstone", writer.Copy, s.versionMatch(), all, nil)
	b.define(diff.Insert, "insert", writer.Insert, nil, s.places(), nil)
	b.define(diff.Overwrite, "overwrite", writer.Update, s.memberMatch(), append(shared, s.meta(UpdatedAt)...), nil)
}

func (b *Bulks) define(op diff.Op, name string, effect writer.Op, match, set []int, guard *writer.Condition) {
	l := &b.loads[op]
	*l = bulkLoad{match: match, set: set, Load: writer.Load{Name: name, Op: effect, Match: b.shape.fields(match), Set: b.shape.fields(set), Guard: guard}}
	if len(set) > 0 || effect == writer.Delete {
		l.bulk = b.target.NewBulk(b.shape.Name, l.Load, b.create)
	}
}

// Backfill makes inserts stand for rows that an adopted table has already, which need
// only the named columns filled in.
func (b *Bulks) Backfill(names []string) {
	s := b.shape
	set := slices.DeleteFunc(s.places(), func(place int) bool { return !slices.Contains(names, s.field(place).Name) })
	match := slices.DeleteFunc(s.versionMatch(), func(place int) bool { return slices.Contains(set, place) })
	b.define(diff.Insert, "backfill", writer.Update, match, set, nil)
}

// Close finishes the files, and returns the loads that have rows.
func (b *Bulks) Close() (loads []writer.Load, err error) {
	for _, l := range b.loads {
		if l.bulk == nil {
			continue
		}
		if l.File, err = l.bulk.Close(); err != nil {
			return nil, err
		}
		if l.File.Rows > 0 {
			loads = append(loads, l.Load)
		}
	}
	return loads, nil
}

// bulkEncoder encodes changes for one goroutine.
type bulkEncoder struct {
	bulks    *Bulks
	renderer renderer
	encoders [diff.Ops]*writer.Encoder
	affects  [diff.Ops]int64
	rows     [diff.Ops][]int32
	taken    []*table.Vector
}

// newEncoder returns nil for nil Bulks, and a nil encoder does nothing.
func (b *Bulks) newEncoder() *bulkEncoder {
	if b == nil {
		return nil
	}
	return &bulkEncoder{bulks: b, renderer: renderer{shape: b.shape}}
}

func (e *bulkEncoder) encode(changes []*table.Vector) error {
	if e == nil {
		return nil
	}
	for op := range e.rows {
		e.rows[op] = e.rows[op][:0]
	}
	for i, op := range changes[colOp].Ints {
		e.rows[op&opMask] = append(e.rows[op&opMask], int32(i))
	}
	for op, rows := range e.rows {
		l := &e.bulks.loads[op]
		if len(rows) == 0 || l.bulk == nil {
			continue
		}
		if e.encoders[op] == nil {
			e.encoders[op] = l.bulk.NewEncoder()
		}
		chosen := e.take(changes, rows, diff.Op(op))
		if diff.Op(op) == diff.Overwrite {
			for _, versions := range chosen[colDetail].Ints {
				e.affects[op] += versions
			}
		} else {
			e.affects[op] += int64(len(rows))
		}
		e.renderer.reset().render(chosen, l.match, diff.Op(op) == diff.Repeat)
		if err := e.encoders[op].Encode(e.renderer.render(chosen, l.set, false)); err != nil {
			return err
		}
	}
	return nil
}

func (e *bulkEncoder) take(changes []*table.Vector, rows []int32, op diff.Op) []*table.Vector {
	if len(rows) == changes[colOp].Len() {
		return changes
	}
	for len(e.taken) < len(changes) {
		e.taken = append(e.taken, &table.Vector{})
	}
	end := len(changes)
	if !op.HasValues() {
		end = changeColumns + e.bulks.shape.Rules.Count(diff.Key)
	}
	for c := colOp; c < end; c++ {
		e.taken[c].Take(changes[c], rows)
	}
	return e.taken
}

func (e *bulkEncoder) commit() error {
	if e == nil {
		return nil
	}
	for op, encoder := range e.encoders {
		if e.affects[op] > 0 {
			e.bulks.loads[op].Affects, e.affects[op] = e.bulks.loads[op].Affects+e.affects[op], 0
			if err := encoder.Commit(); err != nil {
				return err
			}
		}
	}
	return nil
}

// AddStored writes a stored change set that was made under the same shape.
func (b *Bulks) AddStored(ctx context.Context, files *stage.Files, segment *stage.Segment) error {
	opened, err := files.OpenSegments([]*stage.Segment{segment})
	if err != nil || len(opened) == 0 {
		return err
	}
	cursors, encoders := make([]*stage.SegmentCursor, files.Threads), make([]*bulkEncoder, files.Threads)
	for i := range cursors {
		cursors[i], encoders[i] = opened[0].NewCursor(func(string) bool { return true }), b.newEncoder()
		defer cursors[i].Close()
	}
	var turns parallel.Turns
	return turns.Each(ctx, files.Threads, opened[0].Groups(), func(worker, i int) error {
		if err := cursors[worker].LoadGroup(i); err != nil {
			return err
		}
		if err := encoders[worker].encode(cursors[worker].Columns); err != nil {
			return err
		}
		return turns.Do(i, encoders[worker].commit)
	})
}
