// Package flow takes a source's blocks through a table's derived columns, lookups and
// condition, a column at a time.
package flow

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/job"
	"github.com/starload/starload/internal/parallel"
	"github.com/starload/starload/reader"
	"github.com/starload/starload/stage"
	"github.com/starload/starload/writer"
)

// Scanner visits a drop's blocks, numbered from 0 through all its files. It may be
// called again. A failure releases the visits that wait their turn.
type Scanner func(turns *Turns, visit reader.Visit) error

// Turns orders a step of the visits by block number. A drop is read a file at a time, and
// each file's blocks take turns of their own.
type Turns struct {
	*parallel.Turns
	First int // the number of the file's first block
}

// Do runs step in the turn of a block.
func (t *Turns) Do(block int, step func() error) error { return t.Turns.Do(block-t.First, step) }

// Reject is a row that a table does not load.
type Reject struct {
	reader.BadRow
	Position int64
	// Chosen says that the job file asks for the rejection, so it is no bad row.
	Chosen bool
}

// Run is one drop on its way to one table.
type Run struct {
	Table  *job.Table
	Flow   *job.Flow
	Target writer.Target
	Files  *stage.Files
	Scan   Scanner
	Batch  int
	Time   int64
	// Index returns what a lookup looks in.
	Index func(*job.Lookup) (*Index, error)
	// Infer adds the keys, in order, to a dimension and to its index.
	Infer  func(t *job.Table, keys stage.Runs) error
	Reject func(worker int, r Reject) error

	Read, Filtered, Rejected atomic.Int64
	// Latest holds, for each lookup in a dimension, the latest time that it asked about.
	Latest map[string]int64

	ctx     context.Context
	lookups map[int]*lookupRun // by step
	frames  []*frame
	// waiting marks, by block, the rows that need an inferred member first.
	waiting  [][]blockRows
	repeated bool
}

type blockRows struct {
	block int
	rows  []int32
}

// Visit receives the rows of each block, also when there are none. A block may come more
// than once, with other rows; each round of blocks has turns of its own.
type Visit func(worker int, rows *dimension.Rows, turns *Turns) error

// Each takes the drop through the flow. It may be called again, and then neither counts nor rejects.
func (r *Run) Each(ctx context.Context, visit Visit) error {
	r.ctx, r.lookups = ctx, map[int]*lookupRun{}
	defer func() {
		for _, l := range r.lookups {
			l.close()
		}
		r.repeated = true
	}()
	var only map[int][]int32 // nil for every row
	for {
		if err := r.prepareLookups(only); err != nil {
			return err
		}
		if err := r.pass(only, len(r.Flow.Steps), visit); err != nil {
			return err
		}
		only = map[int][]int32{}
		for _, blocks := range r.waiting {
			for _, b := range blocks {
				only[b.block] = append(only[b.block], b.rows...)
			}
		}
		if r.noteLatest(); len(only) == 0 {
			return nil
		}
		for _, rows := range only {
			slices.Sort(rows)
		}
		if err := r.inferMembers(); err != nil {
			return err
		}
	}
}

// pass takes the chosen rows through the steps before stop. Only a whole pass has effects.
func (r *Run) pass(only map[int][]int32, stop int, visit Visit) error {
	r.frames, r.waiting = make([]*frame, r.Files.Threads), make([][]blockRows, r.Files.Threads)
	for _, l := range r.lookups {
		l.rewind()
	}
	turns := &Turns{}
	return r.Scan(turns, func(worker int, b *reader.Block) error {
		if r.frames[worker] == nil {
			r.frames[worker] = newFrame(r, worker)
		}
		f := r.frames[worker]
		f.rehearsal = stop < len(r.Flow.Steps)
		f.reports = !f.rehearsal && !r.repeated
		f.start(b, only)
		if only == nil && !f.rehearsal {
			f.takeBadRows()
		}
		f.readOperation()
		for i := 0; i < stop && f.err == nil; i++ {
			f.step(i)
		}
		if f.err != nil {
			return f.err // the columns of the later steps are not there
		}
		if f.rehearsal {
			f.lookup(stop, true)
			return f.err
		}
		rows := f.finish()
		if f.err != nil {
			return f.err
		}
		if len(f.spared.Index) > 0 {
			if err := visit(worker, &f.spared, nil); err != nil {
				return err
			}
		}
		return visit(worker, rows, turns)
	})
}
