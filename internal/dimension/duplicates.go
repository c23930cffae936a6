package dimension

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/starload/starload/diff"
	"github.com/starload/starload/stage"
	"github.com/starload/starload/table"
)

// next reads the member's next rows of one rank, and settles them into one revision.
func (f *folder) next(rev *revision) (found bool, err error) {
	m := f.rows
	for !found && m.At(f.key) {
		f.rank = append(f.rank[:0], m.Rank...)
		var rival revision
		for same := true; same; same = m.At(f.key) && bytes.Equal(m.Rank, f.rank) {
			switch m.Value[0] {
			case kindRejected:
				f.protected = true
			case kindNamed:
				f.named = true
			case kindUnseen:
				ordinal, n := binary.Uvarint(m.Value[1:])
				f.takeHead(m.Value[1+n:], int64(ordinal))
			default:
				if found {
					var other revision
					other.read(m.Value)
					f.settle(rev, &rival, other)
				} else {
					rev.read(m.Value)
					rev.Row, found = f.task.arena.Keep(rev.Row), true
				}
			}
			if err := m.Next(); err != nil {
				return false, err
			}
		}
		if rival.Row != nil {
			return false, f.conflict(rev, &rival)
		}
	}
	if found {
		f.task.tally.revisions++
		if len(f.rank) >= 8 && !f.Shape.Fact {
			rev.At, rev.rank = table.IntKey(f.rank), f.task.arena.Keep(f.rank)
		}
	}
	return found, nil
}

// read fills in the fields one by one, as copying a struct that was just written stalls.
func (rev *revision) read(value []byte) {
	position, n := binary.Uvarint(value[1:])
	line, m := binary.Uvarint(value[1+n:])
	rev.Kind, rev.At, rev.Row, rev.rank = diff.Kind(value[0]), 0, value[1+n+m:], nil
	rev.position, rev.line = int64(position), int64(line)
}

func (f *folder) keep(rev revision) revision {
	rev.Row = f.task.arena.Keep(rev.Row)
	return rev
}

func (f *folder) agree(a, b *revision) bool {
	return a.Kind == b.Kind && (a.Kind != diff.Upsert || f.rules.Same(a.Row, b.Row))
}

// settle weighs another row of the same key and rank against the one chosen so far. Under
// `fail`, rival becomes the earliest row that differs from the earliest of all.
func (f *folder) settle(chosen, rival *revision, other revision) {
	policy, agree := f.in.Duplicates, f.agree(chosen, &other)
	preferred := other.position < chosen.position
	if policy == "last" {
		preferred = other.position > chosen.position
	}
	switch fail := policy != "first" && policy != "last"; {
	case agree && fail: // of spellings that compare equal, the choice must not depend on the order of rows
		if bytes.Compare(other.Row, chosen.Row) < 0 {
			chosen.Row = f.keep(other).Row
		}
		if preferred {
			chosen.position, chosen.line = other.position, other.line
		}
	case preferred:
		if fail {
			*rival = *chosen
		}
		if bytes.Equal(other.Row, chosen.Row) {
			other.Row = chosen.Row
		} else {
			other = f.keep(other)
		}
		*chosen = other
	case fail && (rival.Row == nil || other.position < rival.position):
		*rival = f.keep(other)
	}
}

func (f *folder) conflict(a, b *revision) error {
	where := func(rev *revision) string {
		if rev.line == 0 {
			return "an earlier drop"
		}
		return fmt.Sprintf("%s line %d", f.in.File(stage.BlockOf(rev.position)), rev.line)
	}
	difference, way := "one row deletes it and one does not", "add a column to the key, set `changed_at` or `sequence`, or set `duplicates: first` or `last`"
	if a.Kind == b.Kind {
		difference = ""
		changedColumns(f.rules, a.Row, b.Row, func(c *diff.Column, x, y table.Cell) {
			if difference == "" && c.Role != diff.Key {
				difference = fmt.Sprintf("%s is %s, then %s", c.Name, x.Format(c.Type), y.Format(c.Type))
			}
		})
	}
	when := ""
	if f.in.Dated {
		when, way = " for one time", "set `sequence`, or set `duplicates: first` or `last`"
	}
	return fmt.Errorf("%s: the key %s comes twice%s with different values, in %s and %s (%s). Correct the file, %s",
		f.Shape.Name, f.rules.DescribeKey(a.Row), when, where(a), where(b), difference, way)
}
