package diff

import "github.com/starload/starload/table"

// Kind is what a revision says.
type Kind uint8

// The kinds of revision.
const (
	Upsert Kind = iota // the member has these values
	Delete             // the member is gone
	Infer              // something refers to the member; only the key is given
	// Adopted, AdoptedDeleted and AdoptedEnd stand for a version, given as a whole stored
	// row, or its end, that was taken over with no record of the revisions behind it.
	Adopted
	AdoptedDeleted
	AdoptedEnd
)

// Revision is what a source says of a member at one time.
type Revision struct {
	Kind Kind
	At   int64
	Row  table.Row // the columns up to Fixed; must stay valid until the changes are used
}

// FixedChange is the error of a revision that changes a fixed column. It is not applied.
type FixedChange struct {
	Column   Column
	Old, New table.Cell
}

func (e *FixedChange) Error() string {
	return "the fixed column " + e.Column.Name + " would change from " + e.Old.Format(e.Column.Type) + " to " + e.New.Format(e.Column.Type)
}

// Apply takes the member's next revision.
func (f *Fold) Apply(rev Revision) error {
	at, last := f.Rules.Grain(rev.At), f.last()
	if last != nil && last.Inferred && rev.Kind == Upsert {
		last.Row, last.Inferred = f.firstRow(rev.Kind, rev.Row), false
		if f.Rules.FirstAtChange {
			last.From = min(last.From, at)
		}
	}
	if last != nil {
		at = max(at, last.Boundary())
	}
	switch {
	case rev.Kind == AdoptedEnd:
		if last != nil && last.To == Open && last.From < at {
			last.To = at
		}
	case rev.Kind >= Adopted:
		f.resume(rev)
	case rev.Kind == Delete:
		return f.delete(at)
	case last == nil:
		f.create(rev.Kind, rev.Row, at)
	case rev.Kind == Upsert:
		return f.upsert(rev.Row, at)
	}
	return nil
}

func (f *Fold) create(kind Kind, row table.Row, at int64) {
	if at = f.Rules.FirstStart(at); f.Rules.FirstAtChange && f.restarted { // it may have begun as an inferred member
		at, f.restarted = min(at, f.old[0].From), false
	}
	f.begin(at, f.firstRow(kind, row)).Inferred = kind == Infer
}

// begin ends the current version, if there is one, and starts another.
func (f *Fold) begin(from int64, row table.Row) *Version {
	if last := f.last(); last != nil && last.To == Open {
		last.To = from
	}
	f.member.Versions, f.adopted = append(f.member.Versions, Version{}), false
	v := f.last()
	v.SK, v.From, v.To, v.Row = Unassigned, from, Open, row
	return v
}

// firstRow turns a revision, or a bare key, into the row of a member's first version.
func (f *Fold) firstRow(kind Kind, given table.Row) table.Row {
	r := f.Rules
	if kind == Upsert && len(f.Arrived) == 0 && r.Start(Previous) == len(r.Columns) {
		return given
	}
	f.row = f.row[:0]
	for i, c := range r.Columns {
		cell := table.Absent
		if len(given) > 0 {
			cell, given = given.Next()
		}
		if cell.IsAbsent() && c.Role != Fixed && (c.Role == Previous || kind == Infer || i < len(f.Arrived) && f.Arrived[i]) {
			cell = table.Null
		}
		f.row = append(f.row, cell...)
	}
	return f.Arena.Keep(f.row)
}

// resume puts an adopted version back. A late revision may have started it already.
func (f *Fold) resume(rev Revision) {
	last, deleted := f.last(), rev.Kind == AdoptedDeleted
	if last != nil && (last.From >= rev.At || !f.adopted && last.To == Open && last.Deleted == deleted && f.sameHistoric(last.Row, rev.Row)) {
		last.Row, last.Deleted, last.Inferred, last.To = rev.Row, deleted, false, Open
	} else {
		f.begin(rev.At, rev.Row).Deleted = deleted
	}
	f.adopted = true
}

func (f *Fold) sameHistoric(a, b table.Row) bool {
	return f.Rules.sameColumns(a, b, f.Rules.Start(Historic), f.Rules.Start(Overwritten))
}

// endsAt returns the version before the current one, if that one starts at the given
// time and would be left empty by a change then.
func (f *Fold) endsAt(at int64) (*Version, error) {
	if len(f.member.Versions) == 1 && f.unlisted > 0 {
		if err := f.readHistory(); err != nil {
			return nil, err
		}
	}
	if n := len(f.member.Versions); n > 1 && f.member.Versions[n-2].To == at {
		return &f.member.Versions[n-2], nil
	}
	return nil, nil
}

// withdraw removes the last version. What was overwritten on it stays overwritten.
func (f *Fold) withdraw() {
	gone := f.last().Row
	f.member.Versions = f.member.Versions[:len(f.member.Versions)-1]
	if last := f.last(); last != nil && f.overwritten {
		last.Row = mix(last.Row, gone, f.Rules.shared, f.Arena)
	}
}

// delete passes over a placeholder, as it would if the delete had come before the fact.
func (f *Fold) delete(at int64) error {
	last := f.last()
	switch mode := f.Rules.Deletes; {
	case last == nil || last.To != Open || last.Deleted || last.Inferred || mode == Ignore:
	case mode == Flag:
		last.Deleted = true
	case at > last.From && mode == Close:
		last.To = at
	case at > last.From:
		f.begin(at, last.Row).Deleted = true
	default:
		before, err := f.endsAt(at)
		if err != nil {
			return err
		}
		switch {
		case mode == Close:
			f.withdraw()
		case before != nil && before.Deleted:
			before.To = Open
			f.withdraw()
		default:
			f.last().Deleted = true
		}
	}
	return nil
}

func (f *Fold) upsert(incoming table.Row, at int64) error {
	r := f.Rules
	if err := f.learn(incoming); err != nil {
		return err
	}
	changed, err := f.merge(incoming)
	if err != nil {
		return err
	}
	f.overwritten = f.overwritten || changed[Mirror] || changed[Overwritten] && !r.OverwriteCurrent
	last := f.last()
	if r.Deletes == Flag && last.To == Open {
		last.Deleted = false
	}
	if !changed[Historic] && last.To == Open && !last.Deleted {
		last.Row = f.join(f.stored, len(r.Columns))
		return nil
	}
	// The version that this one would follow without a gap.
	before, replaces := last, at == last.From
	if replaces {
		if before, err = f.endsAt(at); err != nil {
			return err
		}
	}
	if before != nil && before.To == at && !before.Deleted && !before.Inferred && f.sameHistoric(before.Row, f.join(f.incoming, 0)) {
		f.incoming = before.Row.Split(f.incoming[:0])
		for i := r.Start(Historic); i < r.Start(Overwritten); i++ {
			if !f.incoming[i].IsAbsent() {
				f.merged[i] = f.incoming[i]
			}
		}
		copy(f.merged[r.Start(Retired):], f.incoming[r.Start(Retired):])
		before.Row, before.To = f.join(nil, len(r.Columns)), Open
		if replaces {
			f.last().Row = before.Row
			f.withdraw()
		}
		return nil
	}
	if replaces {
		last = f.last()
		last.Row, last.Deleted = f.join(f.incoming, len(r.Columns)), false
	} else {
		f.begin(at, f.join(f.incoming, r.Start(Retired)))
	}
	return nil
}

// merge fills f.merged with the current version's cells, updated by a revision, and
// reports which roles differ. A first value for a column is filled in and is no change.
func (f *Fold) merge(incoming table.Row) (changed [Retired + 1]bool, err error) {
	r := f.Rules
	f.stored, f.incoming = f.last().Row.Split(f.stored[:0]), incoming.Split(f.incoming[:0])
	f.merged = append(f.merged[:0], f.stored...)
	for i := r.Start(Historic); i < len(f.incoming); i++ {
		c, old, next := &r.Columns[i], f.stored[i], f.incoming[i]
		switch {
		case next.IsAbsent() || c.same(old, next):
		case old.IsAbsent() && c.Role != Mirror:
			f.merged[i] = next
		case c.Role == Fixed:
			if !r.KeepFixed {
				return changed, &FixedChange{*c, old, next}
			}
		default:
			f.merged[i], changed[c.Role] = next, true
			if previous := r.previous[i]; previous > 0 {
				f.merged[previous] = old
			}
		}
	}
	return changed, nil
}

// join packs f.merged as a row, with Absent from column keep on. Where loose comparison
// found a historic column unchanged, it gets the spelling of the given cells, if any.
func (f *Fold) join(spelling []table.Cell, keep int) table.Row {
	f.row = f.row[:0]
	for i, cell := range f.merged {
		if c := &f.Rules.Columns[i]; i >= keep && c.Role == Retired {
			cell = table.Absent
		} else if f.Rules.loose && c.Role == Historic && i < len(spelling) && spelling[i].HasValue() {
			cell = spelling[i]
		}
		f.row = append(f.row, cell...)
	}
	return f.Arena.Keep(f.row)
}
