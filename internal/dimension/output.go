package dimension

import (
	"context"
	"slices"

	"github.com/starload/starload/diff"
	"github.com/starload/starload/internal/parallel"
	"github.com/starload/starload/stage"
	"github.com/starload/starload/table"
	"github.com/starload/starload/writer"
)

// output collects what spans of members produce in parallel, and writes it in key
// order to whichever of its destinations are set. New surrogate keys are provisional
// until a span's turn, so they follow key order whatever the number of threads.
type output struct {
	files *stage.Files
	shape *Shape
	tasks []task

	segment    *stage.SegmentWriter
	bulks      *Bulks
	heads, log *stage.IndexWriter
	export     *writer.Bulk // gets the inserts as users see them
	rekey      *writer.Bulk // gets the tasks' periods
	nextKey    int64

	keyTurns, writeTurns parallel.Turns
}

// provisional is added to the count of keys that a span has given out.
const provisional = 1 << 62

// task is one worker's state. Rows in its arena are valid until the span ends or is flushed.
type task struct {
	out   *output
	ctx   context.Context
	span  int
	arena table.Arena
	key   []byte // of the member at hand, in the arena
	// passing is for work that keeps few of the rows that it reads. That work resets it.
	passing table.Arena

	changes         []keyedChange
	heads           []pendingHead
	periods         []*table.Vector
	headsOut, log   stage.IndexChunk
	fresh, firstKey int64
	tally           Tally

	batch         *changeBatch
	segment       *stage.SegmentEncoder
	bulk          *bulkEncoder
	export, rekey *writer.Encoder
	renderer      renderer
	encoded       []byte
}

type pendingHead struct {
	key   []byte
	head  diff.Head
	print stage.Fingerprint
}

func newOutput(files *stage.Files, shape *Shape) *output {
	return &output{files: files, shape: shape, tasks: make([]task, files.Threads)}
}

// run does the work of each span, then writes what it produced.
func (o *output) run(ctx context.Context, spans []stage.Span, work func(worker int, t *task, span stage.Span) error) error {
	return parallel.Each(ctx, o.files.Threads, len(spans), func(worker, i int) error {
		t := &o.tasks[worker]
		if t.out == nil {
			t.prepare(ctx, o)
		}
		t.span, t.fresh = i, 0
		t.arena.Reset()
		err := work(worker, t, spans[i])
		if err == nil {
			err = t.flush(true)
		}
		if err != nil {
			o.keyTurns.Fail(i)
			o.writeTurns.Fail(i)
		}
		return err
	})
}

func (t *task) prepare(ctx context.Context, o *output) {
	t.out, t.ctx, t.batch, t.bulk, t.renderer.shape = o, ctx, o.shape.newChangeBatch(), o.bulks.newEncoder(), o.shape
	t.tally.Earliest = diff.Open
	if o.segment != nil {
		t.segment = o.segment.NewEncoder()
	}
	if o.export != nil {
		t.export = o.export.NewEncoder()
	}
	if o.rekey != nil {
		t.rekey, t.periods = o.rekey.NewEncoder(), table.NewVectors(RekeySchema)
	}
}

// total returns the sum of the workers' tallies.
func (o *output) total() Tally {
	sum := Tally{Earliest: diff.Open}
	for i := range o.tasks {
		if o.tasks[i].out != nil {
			sum.Add(o.tasks[i].tally)
		}
	}
	return sum
}

func (t *task) newKey() int64 {
	t.fresh++
	return provisional + t.fresh - 1
}

// resolve turns a provisional key into the real one, given the first that its span got.
func resolve(key, first int64) int64 {
	if key >= provisional {
		return key - provisional + first
	}
	return key
}

func (t *task) emit(c *diff.Change) {
	t.changes = table.Resize(t.changes, len(t.changes)+1)
	kept := &t.changes[len(t.changes)-1]
	kept.key = t.key
	kept.Set(c)
}

// emitPassing is emit for a change whose row is not in the arena.
func (t *task) emitPassing(c *diff.Change) {
	c.Row = t.arena.Keep(c.Row)
	t.emit(c)
}

// insertAll emits a whole member.
func (t *task) insertAll(key []byte, m *diff.Member) error {
	t.key = t.arena.Keep(key)
	for i := range m.Versions {
		t.changes = append(t.changes, keyedChange{t.key, diff.Change{Op: diff.Insert, Version: m.Versions[i], Durable: m.Durable, Detail: m.Known}})
		if len(t.changes) >= t.mostChanges() {
			if err := t.flush(false); err != nil {
				return err
			}
		}
	}
	return t.flushIfFull()
}

// putHead records the head of the member at hand. Only live members can match a row.
func (t *task) putHead(head *diff.Head) {
	var print stage.Fingerprint
	if head.Count > 0 && head.Live() {
		print = t.out.shape.Rules.Fingerprint(head.Row, (*table.Row)(&t.encoded))
	}
	if t.fresh == 0 { // so no key is provisional yet
		t.encodeHead(t.key, head, print)
		return
	}
	t.heads = table.Resize(t.heads, len(t.heads)+1)
	kept := &t.heads[len(t.heads)-1]
	kept.key, kept.head, kept.print = t.key, *head, print
}

func (t *task) encodeHead(key []byte, head *diff.Head, print stage.Fingerprint) {
	t.encoded = head.Append(t.encoded[:0])
	t.headsOut.Add(key, nil, t.encoded, print)
}

func (t *task) mostChanges() int { return max(4, int(t.out.files.SpanSize()/48)) }

func (t *task) full() bool {
	return len(t.changes) >= t.mostChanges() || int64(t.arena.Size()) >= 4*t.out.files.SpanSize()
}

// flushIfFull bounds the memory of a span that turns out large. Call it between members.
func (t *task) flushIfFull() error {
	if !t.full() {
		return nil
	}
	defer t.arena.Reset()
	return t.flush(false)
}

// flush writes what the span has produced so far. Unless it is the last time, the span
// keeps its turns.
func (t *task) flush(last bool) error {
	o := t.out
	if err := context.Cause(t.ctx); err != nil {
		return err
	}
	if last || t.fresh > 0 {
		if err := o.keyTurns.Wait(t.span); err != nil {
			return err
		}
		t.firstKey = o.nextKey
	}
	if last {
		o.nextKey += t.fresh
		o.keyTurns.Pass(t.span)
	}
	if err := t.encode(); err != nil {
		return err
	}
	if err := o.writeTurns.Wait(t.span); err != nil {
		return err
	}
	if err := t.commit(); err != nil || !last {
		return err
	}
	o.writeTurns.Pass(t.span)
	return nil
}

func (t *task) encode() error {
	for changes := range slices.Chunk(t.changes, rowsAtOnce) {
		t.batch.fill(changes, t.firstKey)
		if t.segment != nil {
			t.segment.Append(t.batch.vectors)
			for i := range changes {
				if c := &changes[i]; c.From != t.out.shape.Rules.First && makesOrRemoves(c.Op) {
					t.segment.Note(c.From) // for formerKeys
				}
			}
		}
		err := t.bulk.encode(t.batch.vectors)
		if err == nil && t.export != nil {
			err = t.export.Encode(t.renderer.reset().render(t.batch.vectors, t.out.shape.places(), false))
		}
		if err != nil {
			return err
		}
	}
	for i := range t.heads {
		p := &t.heads[i]
		p.head.SK, p.head.Previous, p.head.Durable = resolve(p.head.SK, t.firstKey), resolve(p.head.Previous, t.firstKey), resolve(p.head.Durable, t.firstKey)
		t.encodeHead(p.key, &p.head, p.print)
	}
	t.changes, t.heads = t.changes[:0], t.heads[:0]
	if t.rekey != nil {
		if err := t.rekey.Encode(t.periods); err != nil {
			return err
		}
		for _, v := range t.periods {
			v.Reset()
		}
	}
	if t.segment != nil {
		return t.segment.Encode()
	}
	return nil
}

func (t *task) commit() error {
	o, err := t.out, t.bulk.commit()
	if err == nil && t.segment != nil {
		err = t.segment.Commit()
	}
	for _, encoder := range []*writer.Encoder{t.export, t.rekey} {
		if err == nil && encoder != nil {
			err = encoder.Commit()
		}
	}
	if err == nil && o.heads != nil {
		err = o.heads.Write(&t.headsOut)
	}
	if err == nil && o.log != nil {
		err = o.log.Write(&t.log)
	}
	return err
}
