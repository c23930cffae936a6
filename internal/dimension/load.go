package dimension

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/starload/starload/diff"
	"github.com/starload/starload/reader"
	"github.com/starload/starload/stage"
	"github.com/starload/starload/table"
)

// Rows are some rows of one block, ready for a table.
type Rows struct {
	Block     int // its number among all the blocks of the load
	BlockRows int
	Index     []int32 // for each row, its number in the block
	Lines     []int64 // by number in the block
	// Columns are the shape's columns up to the fixed ones. Nil is an absent column.
	Columns []*table.Vector
	// At and Sequence order a member's rows, after Round. Each may be nil.
	At, Sequence *table.Vector
	Round        int
	Deleted      []bool // may be nil
	// Rejected rows have only key columns, NULL where they cannot be trusted. They
	// keep their members from being deleted.
	Rejected bool
}

// Input is the rows that one batch has for a table.
type Input struct {
	// Scan visits the rows. It may be called again, and then visits the same ones.
	Scan func(visit func(worker int, rows *Rows) error) error
	// File names the file of a block.
	File func(block int) string
	// RejectFixed, if set, takes the rows that change a fixed column, which are refused otherwise.
	RejectFixed func(worker int, position int64, bad reader.BadRow) error

	Size       int64 // in bytes, roughly
	Time       int64
	Full       bool // an absent member is deleted
	Dated      bool // At is the time of a change, and not only an order
	Infer      bool // the rows are keys to add as inferred members
	Duplicates string
	Optional   []string // the columns that a drop may lack

	// Only, if not empty, names the members to load. The others are left as they are.
	Only []*stage.Segment

	afresh bool // the table holds only a guess at the outcome, which the rows replace
}

// Table is a snapshot with what is needed to change it.
type Table struct {
	*Snapshot
	Files   *stage.Files
	Step    int
	Now     int64  // the audit time
	NextKey *int64 // the next surrogate key
	Bulks   *Bulks // may be nil
	// Before, in a replay, is the history whose keys versions keep.
	Before *Snapshot
	Sieve  *stage.SpareSieve // may be nil
}

// Result is a change set that was added to a snapshot.
type Result struct {
	Tally
	Segment *stage.Segment // nil if nothing changed
	// Absent counts the members deleted for being absent, and Accepted the rows loaded.
	Absent, Accepted int64
	// Distrusted says that a rejected row's key was unreadable, so nobody was deleted.
	Distrusted bool
}

// What the sorter holds besides the kinds of revision.
const (
	kindRejected = 100 + iota
	kindUnseen   // the head of a live member that no row matched
	kindNamed    // a member of Input.Only
)

// load is one Input on its way into a table.
type load struct {
	Table
	ctx        context.Context
	in         *Input
	rules      *diff.Rules
	heads, log *stage.Index
	sorter     *stage.Sorter
	sieve      *stage.Sieve // nil if every row is sorted
	intakes    []intake

	distrusted atomic.Bool
	mutex      sync.Mutex
	arrived    []bool
	// contested holds the keys that have both a row that the sieve took and one that it
	// did not. All their rows must go through the duplicate rules.
	contested map[string]bool
	settled   bool // the contested keys' rows are in the sorter
}

// intake is one worker's scratch space.
type intake struct {
	packer           table.Packer
	prints           [table.Tile]stage.Fingerprint
	found            [table.Tile]bool
	positions        [table.Tile]int64
	key, rank, value []byte
	normal           table.Row
	keys             table.Vector
	named            []bool
	accepted         int64
}

func sieveMemory(limits stage.Limits) int64 { return limits.Memory * 4 / 10 }

// SievesInTwoPasses reports whether a full drop would be read a second time, as the sieve does not fit.
func (s *Snapshot) SievesInTwoPasses(limits stage.Limits) bool {
	return stage.SieveSize(s.Live) > sieveMemory(limits)
}

// Load applies the input to the table.
func (t Table) Load(ctx context.Context, in *Input) (*Result, error) {
	// A small feed costs less to sort whole than the sieve costs to build.
	const leastBytesToMember = 4
	worthSieving := t.Live > 0 && !in.Infer && (in.Full || in.Size >= leastBytesToMember*t.Live)
	if t.Shape.Logged {
		// Under `last`, a row that is in the log can still overrule one that is not.
		worthSieving = worthSieving && in.Duplicates != "last" && len(t.Log) > 0
	}
	return t.load(ctx, in, worthSieving && len(in.Only) == 0)
}

func (t Table) load(ctx context.Context, in *Input, sieved bool) (result *Result, err error) {
	l := &load{Table: t, ctx: ctx, in: in, rules: &t.Shape.Rules, intakes: make([]intake, t.Files.Threads), contested: map[string]bool{}}
	l.arrived = make([]bool, len(l.rules.Columns))
	if l.heads, err = t.Files.OpenIndex(data(t.Heads)); err != nil {
		return nil, err
	}
	defer l.heads.Close()
	if l.log, err = t.Files.OpenIndex(data(t.Log)); err != nil {
		return nil, err
	}
	defer l.log.Close()
	sortMemory := t.Files.Memory * 3 / 10
	if sieved {
		index, live := l.heads, t.Live
		if t.Shape.Logged {
			index, live = l.log, l.log.Count
		}
		if l.sieve, err = index.NewSieve(ctx, live, sieveMemory(t.Files.Limits), t.Sieve); err != nil {
			return nil, err
		}
		defer l.sieve.Close()
		sortMemory /= 2
	}
	l.sorter = t.Files.NewSorter(sortMemory)
	defer l.sorter.Close()
	gather := l.gather
	if len(in.Only) > 0 {
		gather = l.gatherNamed
	}
	if err := gather(); err != nil {
		return nil, err
	}
	for {
		runs, err := l.sorter.Finish(ctx)
		if err != nil {
			return nil, err
		}
		t.Files.Reach("sort")
		out, err := l.fold(runs)
		if err != nil {
			return nil, err
		}
		if l.settled || len(l.contested) == 0 {
			t.Files.Reach("diff")
			return l.finish(out)
		}
		if t.Bulks != nil {
			t.Bulks.restart()
		}
		if err := l.gatherContested(); err != nil {
			return nil, err
		}
	}
}

// finish adds what the fold wrote to the snapshot.
func (l *load) finish(out *output) (*Result, error) {
	result, err := l.addLayers(out)
	if err != nil {
		return nil, err
	}
	for i := range l.intakes {
		result.Accepted += l.intakes[i].accepted
	}
	var sifted int64
	if l.sieve != nil && len(l.contested) <= l.mostContested() {
		sifted = l.sieve.Seen().Count() - int64(len(l.contested))
	}
	if l.Shape.Logged { // revisions that were sent again are repeats, as they are in one drop
		sifted = 0
	}
	result.Unchanged += sifted
	if !l.in.Infer && len(l.in.Only) == 0 {
		result.Duplicates = result.Accepted - result.revisions - sifted
	}
	result.Absent, result.Distrusted = result.absent, l.distrusted.Load()
	for c, arrived := range l.arrived {
		if name := l.rules.Columns[c].Name; arrived && slices.Contains(l.in.Optional, name) && !slices.Contains(l.Arrived, name) {
			l.Arrived = append(l.Arrived, name)
		}
	}
	return result, nil
}

// begin returns an output that adds layers to the snapshot, above the given numbers of records.
func (t Table) begin(heads, logged int64) *output {
	out := newOutput(t.Files, t.Shape)
	out.bulks, out.nextKey = t.Bulks, *t.NextKey
	out.open(heads, logged)
	return out
}

func (o *output) open(heads, logged int64) {
	o.segment = o.files.NewSegmentWriter(o.shape.changeLayout())
	o.heads, o.log = o.files.NewIndexWriter("heads", heads), o.files.NewIndexWriter("log", logged)
}

func (t Table) addLayers(out *output) (*Result, error) {
	segment, err := out.segment.Finish()
	if err != nil {
		return nil, err
	}
	heads, err := out.heads.Finish()
	if err != nil {
		return nil, err
	}
	log, err := out.log.Finish()
	if err != nil {
		return nil, err
	}
	result := &Result{Tally: out.total(), Segment: segment}
	t.History, t.Heads, t.Log = push(t.History, t.Step, t.Step, segment), push(t.Heads, t.Step, t.Step, heads), push(t.Log, t.Step, t.Step, log)
	t.Live, t.Versions, *t.NextKey = t.Live+result.live, t.Versions+result.versions, out.nextKey
	return result, nil
}
