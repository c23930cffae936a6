package filediff

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"

	"github.com/starload/starload/internal/parallel"
	"github.com/starload/starload/reader"
	"github.com/starload/starload/stage"
	"github.com/starload/starload/table"
)

// sortChosen sorts the chosen rows by key, side and line.
func (c *comparison) sortChosen(ctx context.Context, sorter *stage.Sorter) (stage.Runs, error) {
	for side := range c.sides {
		if s := &c.sides[side]; s.wanted.Load() {
			wanted := func(seq int, rows []int32) []int32 { return s.chosen[seq].AppendTo(rows) }
			if err := c.read(ctx, s, wanted, func(worker int, b *reader.Block) error { return c.addRows(sorter, worker, side, b) }); err != nil {
				return nil, err
			}
		}
	}
	return sorter.Finish(ctx)
}

func (c *comparison) addRows(sorter *stage.Sorter, worker, side int, b *reader.Block) error {
	w, chosen := &c.workers[worker], c.sides[side].chosen[b.Seq]
	if chosen.Count() == 0 {
		return nil
	}
	vectors := w.texts(c.columns, side, b)
	for i := range b.Rows {
		if !b.Thinned && !chosen.Has(int64(i)) {
			continue
		}
		w.key, w.row = w.key[:0], w.row[:0]
		for _, v := range vectors[:c.keys] {
			w.run = appendNatural(w.run[:0], v.At(i))
			w.key = table.AppendTextKey(w.key, w.run)
		}
		if len(w.key) > stage.MaxKey {
			return fmt.Errorf("%s line %d: the key is over the limit of %d bytes: choose a shorter --key", b.Part.Name(), b.Lines[i], stage.MaxKey)
		}
		for _, v := range vectors {
			w.row = w.row.AppendValue(v, i)
		}
		w.rank = binary.BigEndian.AppendUint64(append(w.rank[:0], byte(side)), uint64(b.Lines[i]))
		if err := sorter.Add(worker, w.key, w.rank, w.row); err != nil {
			return err
		}
	}
	return nil
}

// appendNatural puts a 0 and its length before each run of digits, so that A9 sorts before A10.
func appendNatural(dst, text []byte) []byte {
	const longestRun = 250
	for len(text) > 0 {
		n := 0
		for n < min(len(text), longestRun) && text[n]-'0' <= 9 {
			n++
		}
		if n > 0 {
			dst = append(dst, '0', byte(n+1))
		}
		n = max(n, 1)
		dst, text = append(dst, text[:n]...), text[n:]
	}
	return dst
}

// change is a key whose rows differ.
type change struct {
	cells   [2][]table.Cell // by side and column; empty where the side lacks the key
	changed []int           // columns
}

// pairer compares the rows of one span after another.
type pairer struct {
	*comparison
	change
	merger      *stage.Merger
	key, output []byte
	rows        [2]table.Row
	totals      Totals
}

// pair goes through the sorted rows and writes their changes.
func (c *comparison) pair(ctx context.Context, runs stage.Runs, appendChange appender, out io.Writer) (*Totals, error) {
	var pairers []*pairer
	for _, merger := range c.mergers(runs) {
		pairers = append(pairers, &pairer{comparison: c, merger: merger})
	}
	spans := runs.Spans(c.Limits.SpanSize())
	var turns parallel.Turns
	err := turns.Each(ctx, len(pairers), len(spans), func(worker, i int) error {
		p := pairers[worker]
		p.output = p.output[:0]
		err := p.merger.Enter(spans[i])
		for err == nil && p.merger.Valid {
			if err = p.takeKey(); err == nil && p.compare() {
				p.output = appendChange(p.output, &p.change)
			}
		}
		if err != nil {
			return err
		}
		return turns.Do(i, func() error {
			_, err := out.Write(p.output)
			return err
		})
	})
	var t Totals
	for _, p := range pairers {
		t.Added, t.Removed, t.Changed = t.Added+p.totals.Added, t.Removed+p.totals.Removed, t.Changed+p.totals.Changed
		t.Unchanged, t.Repeats = t.Unchanged+p.totals.Unchanged, t.Repeats+p.totals.Repeats
	}
	return &t, err
}

// takeKey reads the rows of the merger's key.
func (p *pairer) takeKey() (err error) {
	m := p.merger
	p.key, p.rows = append(p.key[:0], m.Key...), [2]table.Row{p.rows[before][:0], p.rows[after][:0]}
	var first uint64
	for ; err == nil && m.At(p.key); err = m.Next() {
		switch side, line := m.Rank[0], binary.BigEndian.Uint64(m.Rank[1:]); {
		case len(p.rows[side]) == 0:
			p.rows[side], first = append(p.rows[side], m.Value...), line
		case bytes.Equal(p.rows[side], m.Value):
			p.totals.Repeats++
		default:
			return fmt.Errorf("%s has the key %s twice with different values, on lines %d and %d: add a column to --key",
				p.sides[side].Path, p.appendKey(nil, p.rows[side].Split(nil)), first, line)
		}
	}
	return err
}

// compare counts the key at hand, and reports whether its rows differ.
func (p *pairer) compare() bool {
	for side, row := range p.rows {
		p.cells[side] = row.Split(p.cells[side][:0])
	}
	switch p.changed = p.changed[:0]; {
	case len(p.rows[before]) == 0:
		p.totals.Added++
		return true
	case len(p.rows[after]) == 0:
		p.totals.Removed++
		return true
	}
	for i := p.keys; i < p.shared; i++ {
		if !bytes.Equal(p.cells[before][i], p.cells[after][i]) {
			p.changed = append(p.changed, i)
		}
	}
	if len(p.changed) == 0 {
		p.totals.Unchanged++
		return false
	}
	p.totals.Changed++
	return true
}
