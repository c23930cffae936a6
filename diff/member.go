package diff

import (
	"sort"

	"github.com/starload/starload/table"
)

// Version is one row of a dimension.
type Version struct {
	SK, Previous      int64
	From, To          int64 // the period includes From and excludes To, which may be Open
	Inserted, Updated int64
	Deleted, Inferred bool
	Row               table.Row // follows Rules.Columns
}

// Set copies another version. Going field by field spares a stall where that was just written.
func (v *Version) Set(other *Version) {
	v.SK, v.Previous, v.From, v.To = other.SK, other.Previous, other.From, other.To
	v.Inserted, v.Updated, v.Deleted, v.Inferred, v.Row = other.Inserted, other.Updated, other.Deleted, other.Inferred, other.Row
}

// Member is the history of one business key, oldest version first.
type Member struct {
	Durable  int64
	Known    int64 // the batch time at which it first appeared; 0 if it was always there
	Versions []Version
}

// Live reports whether the version is that of a member which a full extract should hold.
func (v *Version) Live() bool { return v.To == Open && !v.Deleted && !v.Inferred }

// Boundary returns the last time at which the version started or ended.
func (v *Version) Boundary() int64 {
	if v.To == Open {
		return v.From
	}
	return v.To
}

// Op is a kind of change. A table gets a batch's changes in this order.
type Op uint8

// The changes. All but Overwrite and Know name one version, by its From.
const (
	Remove    Op = iota
	Rewrite      // set everything but the keys and the retired columns
	Mark         // set everything but the keys and the attributes
	Expire       // end the current version
	Repeat       // insert a version with the values of the one before, which starts at Change.Detail
	Insert       // a Change.Detail other than 0 sets Member.Known
	Overwrite    // set the shared columns on all of a member's versions, of which there are Change.Detail
	Know         // set Member.Known to Change.Detail, which no table shows
	Ops       = iota
)

// HasValues reports whether a change of this kind needs its row's attributes.
func (op Op) HasValues() bool { return op == Rewrite || op == Insert || op == Overwrite }

// Change is one step from a member's old history to its new one. The columns that a
// Rewrite or Overwrite leaves alone are Unknown in its row.
type Change struct {
	Op Op
	Version
	Durable int64
	Detail  int64
}

// Set is Version.Set for a change.
func (c *Change) Set(other *Change) {
	c.Op, c.Durable, c.Detail = other.Op, other.Durable, other.Detail
	c.Version.Set(&other.Version)
}

// Apply does to a stored history what the change does to a table. It needs no rules, so
// a change means the same after they have changed. New rows go to the arena.
func (m *Member) Apply(c *Change, arena *table.Arena) {
	m.Durable = c.Durable
	if c.Op == Know || c.Op == Insert && c.Detail != 0 {
		m.Known = c.Detail
	}
	if c.Op == Know {
		return
	}
	n := len(m.Versions)
	if c.Op == Overwrite {
		for i := range m.Versions {
			v := &m.Versions[i]
			v.Row, v.Updated = overlay(v.Row, c.Row, arena), c.Updated
		}
		return
	}
	at := n
	if n > 0 && m.Versions[n-1].From >= c.From {
		at = sort.Search(n, func(i int) bool { return m.Versions[i].From >= c.From })
	}
	if at == n && c.Op == Insert {
		m.Versions = table.Resize(m.Versions, n+1)
		m.Versions[n].Set(&c.Version)
		return
	}
	next := c.Version
	switch c.Op {
	case Remove:
		m.Versions = append(m.Versions[:at], m.Versions[at+1:]...)
		return
	case Rewrite:
		next.Row, next.Inserted = overlay(m.Versions[at].Row, next.Row, arena), m.Versions[at].Inserted
	case Mark, Expire:
		next.Row, next.Inserted = m.Versions[at].Row, m.Versions[at].Inserted
	default:
		if c.Op == Repeat {
			next.Row = m.Versions[at-1].Row
		}
		m.Versions = append(m.Versions, Version{})
		copy(m.Versions[at+1:], m.Versions[at:])
	}
	m.Versions[at] = next
}

// overlay returns the new row with the old one's cells in place of Unknown ones.
func overlay(old, next table.Row, arena *table.Arena) table.Row {
	return arena.Keep(make(table.Row, 0, 512).AppendFilled(next, table.Unknown, old))
}

// mix returns the row with the given columns, which ascend, taken from another.
func mix(row, other table.Row, columns []int, arena *table.Arena) table.Row {
	mixed := make(table.Row, 0, 512)
	for i := 0; len(columns) > 0; i++ {
		var own, taken table.Cell
		own, row = row.Next()
		taken, other = other.Next()
		if columns[0] == i {
			own, columns = taken, columns[1:]
		}
		mixed = append(mixed, own...)
	}
	return arena.Keep(append(mixed, row...))
}

// withRetired returns the row with the retired columns of another.
func (r *Rules) withRetired(row, other table.Row, arena *table.Arena) table.Row {
	if r.Count(Retired) == 0 {
		return row
	}
	maintained, _ := row.Cut(r.Start(Retired))
	_, retired := other.Cut(r.Start(Retired))
	return arena.Keep(append(append(make(table.Row, 0, 512), maintained...), retired...))
}
