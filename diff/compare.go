package diff

import (
	"bytes"

	"github.com/starload/starload/table"
)

// Keys gives out surrogate keys for the member at hand.
type Keys interface {
	// Version returns the key of a new version that starts at the given time.
	Version(from int64) int64
	// Durable returns the durable key of a new member whose first key is given.
	Durable(first int64) int64
}

// Differ finds the changes between two histories of a member.
type Differ struct {
	Rules *Rules
	Now   int64 // the audit time of what changes
	Keys  Keys  // for versions without a key; those that have one keep it
	Arena *table.Arena
	Emit  func(*Change)
	Known int64 // what inserts set Member.Known to; 0 leaves it

	change Change
}

// Compare emits what turns the old history into the new. A version with the same From
// as before keeps its key and the time it was inserted; the new history is updated to match.
func (d *Differ) Compare(old, next *Member) {
	if len(old.Versions) > 0 && len(next.Versions) > 0 && next.Durable != Unassigned && next.Durable != old.Durable {
		d.Compare(old, &Member{})
		old = &Member{}
	}
	if len(old.Versions) > 0 {
		next.Durable = old.Durable
	}
	overwrite := d.needsOverwrite(old.Versions, next.Versions)
	d.pair(old.Versions, next, nil, overwrite)
	if overwrite {
		d.overwrite(next, 0)
	}
	if len(next.Versions) > 0 && next.Known != old.Known {
		d.emit(Know, &next.Versions[0], next.Durable, next.Known)
	}
}

func (d *Differ) emit(op Op, v *Version, durable, detail int64) {
	d.change.Op, d.change.Durable, d.change.Detail = op, durable, detail
	d.change.Version.Set(v)
	d.Emit(&d.change)
}

func (d *Differ) overwrite(m *Member, unlisted int64) {
	last := m.Versions[len(m.Versions)-1]
	last.Updated, last.Row = d.Now, mix(d.Rules.unknown, last.Row, d.Rules.keysAndShared, d.Arena)
	d.emit(Overwrite, &last, m.Durable, unlisted+int64(len(m.Versions)))
}

// needsOverwrite reports whether the new versions agree on the shared columns, and
// every version that survives had other values there.
func (d *Differ) needsOverwrite(old, next []Version) bool {
	if len(old) == 0 || len(next) == 0 || len(d.Rules.shared) == 0 {
		return false
	}
	last, survivors := next[len(next)-1].Row, 0
	for i := range next {
		if d.differs(next[i].Row, last, d.Rules.shared) != identical {
			return false
		}
		for len(old) > 0 && old[0].From < next[i].From {
			old = old[1:]
		}
		if len(old) > 0 && old[0].From == next[i].From {
			if survivors++; d.differs(old[0].Row, last, d.Rules.shared) != visible {
				return false
			}
		}
	}
	return survivors > 0
}

type difference uint8

const (
	identical difference = iota
	hidden               // Absent against NULL, which look alike to users
	visible
)

// differs compares two rows on some columns, which ascend, or on all if they are nil.
func (d *Differ) differs(a, b table.Row, columns []int) difference {
	if bytes.Equal(a, b) {
		return identical
	}
	result, all := identical, columns == nil
	for i := 0; len(a) > 0 && (all || len(columns) > 0); i++ {
		var x, y table.Cell
		x, a = a.Next()
		y, b = b.Next()
		if !all {
			if columns[0] != i {
				continue
			}
			columns = columns[1:]
		}
		if !bytes.Equal(x, y) {
			if x.HasValue() || y.HasValue() || x.IsUnknown() || y.IsUnknown() {
				return visible
			}
			result = hidden
		}
	}
	return result
}

// pair walks both histories by From. before is the version ahead of the new ones, if
// it has been dealt with. With overwrite, the shared columns are left to that change.
func (d *Differ) pair(old []Version, next *Member, before *Version, overwrite bool) {
	for i := range next.Versions {
		v := &next.Versions[i]
		for ; len(old) > 0 && old[0].From < v.From; old = old[1:] {
			d.emit(Remove, &old[0], next.Durable, 0)
		}
		if before != nil && v.SK == Unassigned { // the others have their links, which may be adopted
			v.Previous = before.SK
		}
		switch {
		case len(old) == 0 || old[0].From != v.From:
			d.insert(v, before, next)
		case !d.sameKey(old[0].Row, v.Row) || v.SK != Unassigned && v.SK != old[0].SK:
			// Scripts find a row by one of its keys, so they cannot change either.
			d.emit(Remove, &old[0], next.Durable, 0)
			if v.SK == Unassigned {
				v.SK = old[0].SK
			}
			old = old[1:]
			d.insert(v, before, next)
		default:
			d.update(&old[0], v, next.Durable, overwrite)
			old = old[1:]
		}
		before = v
	}
	for i := range old {
		d.emit(Remove, &old[i], next.Durable, 0)
	}
}

func (d *Differ) sameKey(a, b table.Row) bool {
	key, _ := a.Cut(d.Rules.Count(Key))
	return bytes.HasPrefix(b, key)
}

// Unassigned is the key of a version or member that has none yet.
const Unassigned = -1 << 63

func (d *Differ) insert(v, before *Version, m *Member) {
	if v.SK == Unassigned {
		v.SK = d.Keys.Version(v.From)
	}
	if m.Durable == Unassigned {
		m.Durable = d.Keys.Durable(v.SK)
	}
	v.Inserted, v.Updated = d.Now, d.Now
	if before != nil && hasUnknown(v.Row) {
		d.emit(Repeat, v, m.Durable, before.From)
	} else {
		d.emit(Insert, v, m.Durable, d.Known)
	}
}

func hasUnknown(row table.Row) bool {
	for len(row) > 0 {
		var cell table.Cell
		if cell, row = row.Next(); cell.IsUnknown() {
			return true
		}
	}
	return false
}

func (d *Differ) update(old, v *Version, durable int64, overwrite bool) {
	v.SK, v.Inserted, v.Updated = old.SK, old.Inserted, old.Updated
	v.Row = d.Rules.withRetired(v.Row, old.Row, d.Arena)
	oldRow := old.Row
	if overwrite {
		oldRow = mix(oldRow, v.Row, d.Rules.shared, d.Arena)
	}
	values := d.differs(oldRow, v.Row, nil)
	sameMarks := v.Previous == old.Previous && v.Deleted == old.Deleted && v.Inferred == old.Inferred
	if values == visible || !sameMarks || v.To != old.To {
		v.Updated = d.Now
	}
	switch {
	case values != identical:
		rewritten := *v
		rewritten.Row = d.Rules.withRetired(v.Row, d.Rules.unknown, d.Arena)
		d.emit(Rewrite, &rewritten, durable, 0)
	case sameMarks && old.To == Open && v.To != Open:
		d.emit(Expire, v, durable, 0)
	case !sameMarks || v.To != old.To:
		d.emit(Mark, v, durable, 0)
	}
}
