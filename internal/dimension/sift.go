package dimension

import (
	"encoding/binary"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/starload/starload/diff"
	"github.com/starload/starload/stage"
	"github.com/starload/starload/table"
)

// gather puts in the sorter the rows that may change something, and the unseen members.
func (l *load) gather() error {
	if err := l.in.Scan(l.sift); err != nil || l.sieve == nil {
		return err
	}
	if !l.sieve.Immediate() {
		if err := l.sieve.Settle(l.ctx); err != nil {
			return err
		}
		err := l.in.Scan(func(worker int, rows *Rows) error {
			passed := l.sieve.Passed(rows.Block)
			return l.addChosen(worker, rows, func(i int) bool { return passed.Has(int64(rows.Index[i])) })
		})
		if err != nil {
			return err
		}
	}
	l.sieve.Finish()
	if !l.in.Full && !l.in.afresh {
		return nil
	}
	return l.heads.Each(l.ctx, l.sieve.Unseen(), func(worker int, ordinal int64, key, head []byte) error {
		w := &l.intakes[worker]
		w.value = append(binary.AppendUvarint(append(w.value[:0], kindUnseen), uint64(ordinal)), head...)
		return l.sorter.Add(worker, key, nil, w.value)
	})
}

// mostContested bounds the set of contested keys. Past it, every row is sorted.
func (l *load) mostContested() int { return int(l.Files.Memory / 2048) }

func (l *load) gatherContested() error {
	l.settled = true
	everyRow := len(l.contested) > l.mostContested()
	return l.in.Scan(func(worker int, rows *Rows) error {
		w := &l.intakes[worker]
		return l.addChosen(worker, rows, func(i int) bool {
			w.key = l.rules.AppendKey(w.key[:0], rows.Columns, i)
			return everyRow || l.contested[string(w.key)]
		})
	})
}

func (l *load) addChosen(worker int, rows *Rows, chosen func(i int) bool) error {
	w := &l.intakes[worker]
	for i := 0; i < len(rows.Index) && !rows.Rejected; i++ {
		if !chosen(i) {
			continue
		}
		w.normal = w.normal[:0]
		for _, v := range rows.Columns {
			w.normal = w.normal.AppendValue(v, i)
		}
		if err := l.add(worker, rows, i, w.normal); err != nil {
			return err
		}
	}
	return nil
}

// sift takes a block's rows the first time.
func (l *load) sift(worker int, rows *Rows) error {
	if rows.Rejected {
		return l.protect(worker, rows)
	}
	w := &l.intakes[worker]
	w.accepted += int64(len(rows.Index))
	l.noteArrived(rows)
	for start := 0; start < len(rows.Index); start += table.Tile {
		n := w.packer.Pack(rows.Columns, start, len(rows.Index))
		found := w.found[:n]
		clear(found)
		if l.sieve != nil {
			if err := l.ask(worker, rows, start, found); err != nil {
				return err
			}
		}
		for i, done := range found {
			if !done {
				if err := l.add(worker, rows, start+i, w.packer.Row(i)); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// ask puts a tile's fingerprints to the sieve, and marks the rows that are not to be sorted now.
func (l *load) ask(worker int, rows *Rows, start int, found []bool) error {
	w := &l.intakes[worker]
	prints := w.prints[:len(found)]
	for i := range prints {
		print := l.rules.Fingerprint(w.packer.Row(i), &w.normal)
		if kind := rows.kind(start + i); l.Shape.Logged {
			w.rank = l.appendRank(w.rank[:0], rows, start+i)
			print = logFingerprint(print, kind, w.rank)
		} else if kind == diff.Delete {
			print.Lo = ^print.Lo // matches no member
		}
		prints[i] = print
	}
	if l.sieve.Immediate() {
		l.sieve.Probe(worker, prints, found)
		return nil
	}
	for i := range found {
		w.positions[i], found[i] = stage.Position(rows.Block, int(rows.Index[start+i])), true
	}
	return l.sieve.Defer(worker, rows.BlockRows, prints, w.positions[:len(found)])
}

func logFingerprint(row stage.Fingerprint, kind diff.Kind, rank []byte) stage.Fingerprint {
	when := xxh3.Hash128(rank)
	return stage.Fingerprint{Hi: row.Hi ^ when.Hi, Lo: (row.Lo ^ when.Lo) + uint64(kind)<<32}
}

func (rows *Rows) kind(i int) diff.Kind {
	if rows.Deleted != nil && rows.Deleted[i] {
		return diff.Delete
	}
	return diff.Upsert
}

// A rank is a time, a byte that puts adopted versions ahead of real revisions, and a
// sequence. In a fact table the round comes first.
const (
	rankAdoptedEnd = iota
	rankAdopted
	rankReal
)

func (l *load) appendRank(dst []byte, rows *Rows, i int) []byte {
	if l.Shape.Fact {
		dst = binary.BigEndian.AppendUint32(dst, uint32(rows.Round))
	}
	if rows.At == nil && rows.Sequence == nil {
		return dst
	}
	at := l.in.Time
	if rows.At != nil && !rows.At.IsNull(i) {
		at = rows.At.Timestamp(i)
	}
	dst = append(table.AppendIntKey(dst, at), rankReal)
	if rows.Sequence != nil {
		dst = rows.Sequence.AppendNullableKey(dst, i)
	}
	return dst
}

func (l *load) add(worker int, rows *Rows, i int, row table.Row) error {
	w := &l.intakes[worker]
	w.key, w.rank = l.rules.AppendKey(w.key[:0], rows.Columns, i), l.appendRank(w.rank[:0], rows, i)
	number, kind := int(rows.Index[i]), rows.kind(i)
	if l.in.Infer {
		kind = diff.Infer
	}
	w.value = binary.AppendUvarint(append(w.value[:0], byte(kind)), uint64(stage.Position(rows.Block, number)))
	w.value = append(binary.AppendUvarint(w.value, uint64(rows.Lines[number])), row...)
	return l.sorter.Add(worker, w.key, w.rank, w.value)
}

func (l *load) protect(worker int, rows *Rows) error {
	w, keys := &l.intakes[worker], rows.Columns[:l.rules.Count(diff.Key)]
	for i := 0; i < len(rows.Index) && l.in.Full; i++ {
		if slices.ContainsFunc(keys, func(v *table.Vector) bool { return v == nil || v.IsNull(i) }) {
			l.distrusted.Store(true)
			continue
		}
		if w.key = l.rules.AppendKey(w.key[:0], keys, i); len(w.key) <= stage.MaxKey {
			if err := l.sorter.Add(worker, w.key, nil, []byte{kindRejected}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *load) noteArrived(rows *Rows) {
	if len(l.in.Optional) == 0 {
		return
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for c, v := range rows.Columns {
		l.arrived[c] = l.arrived[c] || v != nil
	}
}
