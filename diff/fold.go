package diff

import (
	"bytes"
	"errors"
	"iter"
	"math"
	"slices"
	"sort"

	"github.com/zeebo/xxh3"

	"github.com/starload/starload/table"
)

// Fold applies the rules to one member after another: Start, Apply for each revision
// in time order, then Finish.
type Fold struct {
	Differ
	// History returns the whole stored history of the member at hand.
	History func() (*Member, error)
	// Pieces, if set, gives the same versions a few at a time, so that a long history need
	// not be held. Its failures are the caller's to notice, and it calls for Close.
	Pieces iter.Seq[[]Version]
	// Arrived marks the optional columns that some drop has had. A new member that lacks
	// one of those gets NULL; for the others, and for fixed ones, its first value will be filled in.
	Arrived []bool
	// Replaying says that Keys gives versions the keys that they had, by their starts.
	Replaying bool

	head        Head
	old         []Version // the stored versions in view
	member      Member    // what they are becoming
	unlisted    int64     // earlier versions that are not in view
	released    *Version  // the last of those, if Release emitted it
	partial     bool      // only the head has been read
	overwritten bool
	restarted   bool // the first version is yet to be made again
	adopted     bool // the last version came from an Adopted revision

	nextPiece func() ([]Version, bool) // while stored versions are yet to come into view
	stop      func()

	stored, incoming, merged []table.Cell
	row                      table.Row
}

// Start begins a member, given its sort key and its head, or nil if it is new.
func (f *Fold) Start(key []byte, head *Head) error {
	f.old, f.member.Durable, f.member.Versions = f.old[:0], Unassigned, f.member.Versions[:0]
	f.unlisted, f.released, f.partial, f.overwritten, f.adopted, f.restarted = 0, nil, false, false, false, false
	if head == nil {
		return nil
	}
	if f.head, f.member.Durable = *head, head.Durable; head.Count == 0 {
		return nil
	}
	last := head.Version
	f.row = append(f.Rules.AppendKeyCells(f.row[:0], key), f.Rules.unknown[f.Rules.Count(Key):]...)
	last.Row = f.Arena.Keep(f.row)
	f.old, f.member.Versions = append(f.old, last), append(f.member.Versions, last)
	f.unlisted, f.partial = head.Count-1, true
	if f.Rules.needsHistory || head.Incomplete || head.Inferred || head.Epoch != f.Rules.Epoch {
		return f.readHistory()
	}
	return nil
}

func (f *Fold) last() *Version {
	if n := len(f.member.Versions); n > 0 {
		return &f.member.Versions[n-1]
	}
	return nil
}

// Boundary returns the last time at which one of the member's versions started or ended.
// A new or inferred member has none, which is before every time.
func (f *Fold) Boundary() int64 {
	if last := f.last(); last != nil && (!last.Inferred || last.To != Open) {
		return last.Boundary()
	}
	return math.MinInt64
}

// Stored returns the member's whole history as it was at Start.
func (f *Fold) Stored() ([]Version, error) {
	err := f.readHistory()
	return f.old, err
}

// Restart sets the member's history aside, so that all its revisions can be applied
// again, the late ones among them.
func (f *Fold) Restart() error {
	if f.partial && f.Pieces != nil {
		f.nextPiece, f.stop = iter.Pull(f.Pieces)
		f.old, f.partial, f.unlisted = f.old[:0], false, 0
		f.readPieces(math.MinInt64)
	} else if err := f.readHistory(); err != nil {
		return err
	}
	f.member.Versions, f.restarted = f.member.Versions[:0], len(f.old) > 0
	if f.restarted && f.old[0].Inferred { // no revision stands behind it
		f.member.Versions, f.restarted = append(f.member.Versions, f.old[0]), false
	}
	return nil
}

// Forget makes the revisions replace the history of a member that has one version. Unlike
// Restart it reads nothing, so that version is rewritten even if it comes out the same.
func (f *Fold) Forget() { f.member.Versions, f.partial = f.member.Versions[:0], false }

// readPieces brings stored versions into view, up to one that starts at or after a time.
func (f *Fold) readPieces(until int64) {
	for f.nextPiece != nil && (len(f.old) == 0 || f.old[len(f.old)-1].From < until) {
		if piece, more := f.nextPiece(); more {
			f.old = append(f.old, piece...)
		} else {
			f.Close()
		}
	}
}

// Close stops reading the pieces of a member that was not finished.
func (f *Fold) Close() {
	if f.nextPiece != nil {
		f.stop()
		f.nextPiece = nil
	}
}

// readLast brings the Unknown values into view, and leaves the earlier versions out of it.
func (f *Fold) readLast() error {
	if !f.partial || f.Pieces == nil {
		return f.readHistory()
	}
	f.old = f.old[:0]
	for piece := range f.Pieces {
		f.old = append(f.old[:0], piece[len(piece)-1])
	}
	if len(f.old) == 0 {
		return errors.New("a member has a head and no history")
	}
	f.revealAll(f.old[0].Row)
	return nil
}

func (f *Fold) revealAll(stored table.Row) {
	cells := stored.Split(nil)
	for i := range f.member.Versions {
		f.reveal(&f.member.Versions[i], cells)
	}
	f.partial = false
}

// readHistory brings the earlier versions and the Unknown values into view.
func (f *Fold) readHistory() error {
	if !f.partial {
		return nil
	}
	stored, err := f.History()
	if err != nil {
		return err
	}
	earlier, last := stored.Versions[:len(stored.Versions)-1], stored.Versions[len(stored.Versions)-1]
	f.revealAll(last.Row)
	f.old = append(f.old[:0], stored.Versions...)
	f.member.Versions = slices.Insert(f.member.Versions, 0, earlier...)
	f.unlisted = 0
	return nil
}

// reveal gives a version the known cells where it has Unknown ones or keys.
func (f *Fold) reveal(v *Version, known []table.Cell) {
	row := make(table.Row, 0, 512)
	for i, rest := 0, v.Row; len(rest) > 0; i++ {
		var cell table.Cell
		if cell, rest = rest.Next(); i < len(known) && known[i] != nil && (cell.IsUnknown() || i < f.Rules.Count(Key)) {
			cell = known[i]
		}
		row = append(row, cell...)
	}
	v.Row = f.Arena.Keep(row)
}

// learn takes the stored values from a revision where their hashes agree. Afterwards
// an Unknown value is one that differs from the revision's.
func (f *Fold) learn(incoming table.Row) error {
	if !f.partial {
		return nil
	}
	r := f.Rules
	known := incoming.Split(f.incoming[:0])
	f.incoming = known
	if slices.ContainsFunc(known, table.Cell.IsAbsent) {
		return f.readHistory()
	}
	_, rest := incoming.Cut(r.Start(Historic))
	learned := false
	for g, roles := range hashed {
		cells := known[r.Start(roles[0]):r.Start(roles[1])]
		var group table.Row
		switch group, rest = rest.Cut(len(cells)); {
		case len(cells) == 0:
		case xxh3.Hash128(group) == f.head.hashes[g]:
			learned = true
		case roles[0] == Fixed:
			return f.readHistory()
		default:
			clear(cells)
		}
	}
	if learned && hasUnknown(f.old[0].Row) {
		unchanged := f.old[0].Row
		f.reveal(&f.old[0], known)
		for i := range f.member.Versions {
			if v := &f.member.Versions[i]; bytes.Equal(v.Row, unchanged) {
				v.Row = f.old[0].Row
			} else if hasUnknown(v.Row) {
				f.reveal(v, known)
			}
		}
	}
	return nil
}

// Pending returns the number of versions that wait for Finish or Release.
func (f *Fold) Pending() int { return len(f.member.Versions) }

// Release emits the versions that no later revision can end or withdraw, so that a
// member with very many of them needs little memory.
func (f *Fold) Release() error {
	const kept = 2
	if err := f.readLast(); err != nil {
		return err
	}
	n := len(f.member.Versions) - kept
	if n <= 0 {
		return nil
	}
	settled := Member{Durable: f.member.Durable, Versions: f.member.Versions[:n]}
	f.readPieces(f.member.Versions[n].From)
	cut := sort.Search(len(f.old), func(i int) bool { return f.old[i].From >= f.member.Versions[n].From })
	f.pair(f.old[:cut], &settled, f.firstLink(), false)
	last := settled.Versions[n-1]
	f.old, f.released, f.unlisted = f.old[cut:], &last, f.unlisted+int64(n)
	f.member = Member{Durable: settled.Durable, Versions: append(f.member.Versions[:0], f.member.Versions[n:]...)}
	return nil
}

// firstLink returns the version before those in view, where their chain of keys is open.
func (f *Fold) firstLink() *Version {
	if f.unlisted == 0 && len(f.member.Versions) > 0 {
		first := &f.member.Versions[0]
		first.Previous = 0
		// A placeholder whose start has moved keeps its key, unless that belongs to its old start.
		if len(f.old) > 0 && first.From != f.old[0].From &&
			(f.Replaying || slices.ContainsFunc(f.member.Versions, func(v Version) bool { return v.From == f.old[0].From })) {
			first.SK = Unassigned
		}
	}
	return f.released
}

// Finish emits the member's changes, and sets its new head.
func (f *Fold) Finish(head *Head) {
	f.readPieces(Open)
	r, versions := f.Rules, f.member.Versions
	if f.overwritten {
		for i := range max(0, len(versions)-1) {
			versions[i].Row = mix(versions[i].Row, versions[len(versions)-1].Row, r.shared, f.Arena)
		}
	}
	overwrite := f.overwritten && len(versions) > 0
	if f.released == nil {
		overwrite = overwrite && f.needsOverwrite(f.old, versions)
	}
	f.pair(f.old, &f.member, f.firstLink(), overwrite)
	if overwrite {
		f.overwrite(&f.member, f.unlisted)
	}
	*head = Head{}
	head.Durable, head.Count, head.Epoch = f.member.Durable, f.unlisted+int64(len(versions)), r.Epoch
	if last := f.last(); last != nil {
		if head.Set(last); f.partial {
			head.hashes = f.head.hashes
		}
		r.hashValues(head)
	}
}
