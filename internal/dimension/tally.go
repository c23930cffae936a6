package dimension

import (
	"math"

	"github.com/starload/starload/diff"
	"github.com/starload/starload/table"
)

// Counts say what a batch did to a table. New to Unchanged count members, or fact keys.
type Counts struct {
	Read        int64 `json:"read"`
	New         int64 `json:"new"`
	Versioned   int64 `json:"versioned"`
	Overwritten int64 `json:"overwritten"`
	Deleted     int64 `json:"deleted"`
	Unchanged   int64 `json:"unchanged"`
	Rejected    int64 `json:"rejected"`
	Duplicates  int64 `json:"duplicates"` // rows that repeated a key and were passed over
	Filtered    int64 `json:"filtered"`
	Inferred    int64 `json:"inferred"`
	Appended    int64 `json:"appended"`  // rows of a fact table without a key
	Withdrawn   int64 `json:"withdrawn"` // versions or fact rows that a correction removed
}

// Sample is one member's change, as text.
type Sample struct {
	Outcome string         `json:"outcome"`
	Key     string         `json:"key"`
	Columns []ColumnChange `json:"columns,omitempty"`
}

// ColumnChange is a value before and after.
type ColumnChange struct {
	Column string `json:"column"`
	Before string `json:"before"`
	After  string `json:"after"`
}

// Tally is what a change set did.
type Tally struct {
	Counts
	// Earliest is the first time at which a lookup may now find another version than
	// before, or diff.Open. Gained and Revalued say whether members were added, and
	// whether values were changed in place.
	Earliest         int64
	Gained, Revalued bool

	live, versions int64 // the growth of Snapshot.Live and Snapshot.Versions
	absent         int64 // members deleted for being absent
	revisions      int64
}

// Add adds other counts.
func (c *Counts) Add(other Counts) {
	*c = Counts{
		c.Read + other.Read, c.New + other.New, c.Versioned + other.Versioned, c.Overwritten + other.Overwritten,
		c.Deleted + other.Deleted, c.Unchanged + other.Unchanged, c.Rejected + other.Rejected, c.Duplicates + other.Duplicates,
		c.Filtered + other.Filtered, c.Inferred + other.Inferred, c.Appended + other.Appended, c.Withdrawn + other.Withdrawn,
	}
}

// Add adds another tally.
func (t *Tally) Add(other Tally) {
	t.Counts.Add(other.Counts)
	t.Earliest, t.Gained, t.Revalued = min(t.Earliest, other.Earliest), t.Gained || other.Gained, t.Revalued || other.Revalued
	t.live, t.versions, t.absent, t.revisions = t.live+other.live, t.versions+other.versions, t.absent+other.absent, t.revisions+other.revisions
}

// effect is what one member's changes amount to.
type effect struct{ versioned, altered bool }

// note takes account of a change to a member that existed or did not.
func (t *Tally) note(c *diff.Change, existed bool, e *effect) {
	if c.Op == diff.Know {
		return
	}
	e.altered = true
	from := c.From
	if c.Previous == 0 { // a first version also answers for the time before it
		from = math.MinInt64
	}
	switch c.Op {
	case diff.Insert, diff.Repeat:
		t.versions++
		if e.versioned, t.Gained = true, t.Gained || !existed; existed {
			t.Earliest = min(t.Earliest, from)
		}
	case diff.Remove:
		t.versions--
		t.Withdrawn++
		e.versioned, t.Earliest = true, min(t.Earliest, from)
	case diff.Rewrite:
		if t.Revalued = true; c.To != diff.Open {
			t.Earliest = min(t.Earliest, from)
		}
	case diff.Overwrite:
		t.Revalued = true
	}
}

func present(v *diff.Version) bool { return v != nil && v.To == diff.Open && !v.Deleted }

// outcome counts a member by its last versions before and after, which may be nil.
func (t *Tally) outcome(before, after *diff.Version, e effect) {
	if before != nil && before.Live() {
		t.live--
	}
	if after != nil && after.Live() {
		t.live++
	}
	switch {
	case !e.altered:
		t.Unchanged++
	case before == nil && after != nil && after.Inferred:
		t.Inferred++
	case before == nil:
		t.New++
	case present(before) && !present(after):
		t.Deleted++
	case e.versioned:
		t.Versioned++
	default:
		t.Overwritten++
	}
}

// changedColumns lists the columns that differ visibly between two rows.
func changedColumns(r *diff.Rules, before, after table.Row, visit func(c *diff.Column, before, after table.Cell)) {
	for i := range r.Start(diff.Previous) {
		var x, y table.Cell
		x, before = before.Next()
		y, after = after.Next()
		if c := &r.Columns[i]; c.Role != diff.Mirror && string(x) != string(y) && (x.HasValue() || y.HasValue()) {
			visit(c, x, y)
		}
	}
}

// NewTally returns the tally of no changes.
func NewTally() *Tally { return &Tally{Earliest: diff.Open} }
