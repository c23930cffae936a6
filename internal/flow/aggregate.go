package flow

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"math/big"

	"github.com/apache/arrow/go/v15/arrow/decimal128"
	"github.com/apache/arrow/go/v15/arrow/decimal256"

	"github.com/starload/starload/internal/job"
	"github.com/starload/starload/internal/parallel"
	"github.com/starload/starload/stage"
	"github.com/starload/starload/table"
)

// Aggregator groups rows. Each worker sums into a table of its own, which goes to an
// external sort when it is full. Sums are exact, floats' too, so order does not matter.
type Aggregator struct {
	table   *job.Table
	files   *stage.Files
	sorter  *stage.Sorter
	workers []groupTable
}

type groupTable struct {
	groups map[string]int // where each group's accumulators start
	sums   []accumulator
	size   int64
	key    []byte
	row    table.Row
}

type accumulator struct {
	count int64
	sum   decimal256.Num
	float *big.Float
	best  []byte // the sort key of the least or greatest value
}

// floatBits holds any sum of float64 values exactly.
const floatBits = 2200

// NewAggregator starts the groups of a table.
func NewAggregator(files *stage.Files, t *job.Table) *Aggregator {
	return &Aggregator{table: t, files: files, sorter: files.NewSorter(files.Memory / 8), workers: make([]groupTable, files.Threads)}
}

// Close frees the aggregator.
func (a *Aggregator) Close() { a.sorter.Close() }

// Add takes rows in the table's Schema.
func (a *Aggregator) Add(worker int, columns []*table.Vector, rows int) error {
	const groupBytes, accumulatorBytes = 64, 200
	w, g := &a.workers[worker], a.table.Grouping
	if w.groups == nil {
		w.groups = map[string]int{}
	}
	for i := range rows {
		w.key = append(w.key[:0], 0) // never empty, even without groups
		for _, v := range columns[:g.Groups] {
			w.key = v.AppendNullableKey(w.key, i)
		}
		first, found := w.groups[string(w.key)]
		if !found {
			first, w.groups[string(w.key)] = len(w.sums), len(w.sums)
			w.sums = append(w.sums, make([]accumulator, len(g.Functions))...)
			w.size += int64(groupBytes + len(w.key) + accumulatorBytes*len(g.Functions))
		}
		for f, v := range columns[g.Groups:] {
			if !v.IsNull(i) {
				w.add(&w.sums[first+f], g.Functions[f], v, i)
			}
		}
	}
	if w.size > a.files.Memory/8/int64(a.files.Threads) || a.files.Grain > 0 {
		return a.flush(worker)
	}
	return nil
}

func (w *groupTable) add(to *accumulator, function string, v *table.Vector, i int) {
	one := accumulator{count: 1}
	switch {
	case function == "count":
	case function == "min" || function == "max":
		w.row = v.AppendKey(w.row[:0], i)
		one.best = w.row
	case v.Type.Kind == table.Float:
		one.float = big.NewFloat(v.Float(i))
	default:
		one.sum = decimal256.FromDecimal128(v.Decimal(i))
	}
	to.merge(function, &one)
}

func (a *accumulator) merge(function string, other *accumulator) {
	switch {
	case other.count == 0:
	case function == "min" || function == "max":
		if order := bytes.Compare(other.best, a.best); a.count == 0 || (order < 0) == (function == "min") {
			a.best = append(a.best[:0], other.best...)
		}
	case other.float != nil:
		if a.float == nil {
			a.float = new(big.Float).SetPrec(floatBits)
		}
		a.float.Add(a.float, other.float)
	default:
		a.sum = a.sum.Add(other.sum)
	}
	a.count += other.count
}

func (a *accumulator) appendTo(row table.Row) table.Row {
	row = row.AppendInt(a.count).AppendBytes(a.best)
	for _, word := range a.sum.Array() {
		row = row.AppendInt(int64(word))
	}
	var float []byte
	if a.float != nil {
		float = a.float.Append(nil, 'p', 0)
	}
	return row.AppendBytes(float)
}

func (a *accumulator) read(row table.Row) table.Row {
	var cells [7]table.Cell
	for i := range cells {
		cells[i], row = row.Next()
	}
	*a = accumulator{count: cells[0].Int(), best: cells[1].Bytes()}
	a.sum = decimal256.New(uint64(cells[5].Int()), uint64(cells[4].Int()), uint64(cells[3].Int()), uint64(cells[2].Int()))
	if text := cells[6].Bytes(); len(text) > 0 {
		a.float, _ = new(big.Float).SetPrec(floatBits).SetString(string(text))
	}
	return row
}

func (a *Aggregator) flush(worker int) error {
	w := &a.workers[worker]
	for key, first := range w.groups {
		w.row = w.row[:0]
		for f := range a.table.Grouping.Functions {
			w.row = w.sums[first+f].appendTo(w.row)
		}
		if err := a.sorter.Add(worker, append(w.key[:0], key...), nil, w.row); err != nil {
			return err
		}
	}
	clear(w.groups)
	w.sums, w.size = w.sums[:0], 0
	return nil
}

// Each visits the groups in order, as numbered blocks of the table's Columns. It may be called again.
func (a *Aggregator) Each(ctx context.Context, visit func(worker, block int, columns []*table.Vector, turns *Turns) error) error {
	if err := parallel.Each(ctx, a.files.Threads, len(a.workers), func(_, i int) error { return a.flush(i) }); err != nil {
		return err
	}
	clear(a.workers)
	runs, err := a.sorter.Finish(ctx)
	if err != nil {
		return err
	}
	spans, turns := runs.Spans(a.files.SpanSize()/4), &Turns{Turns: &parallel.Turns{}}
	return turns.Each(ctx, a.files.Threads, len(spans), func(worker, i int) error {
		columns, m := table.NewVectors(a.table.Columns), runs.NewMerger()
		err := m.Enter(spans[i])
		for err == nil && m.Valid {
			err = a.appendGroup(columns, m)
		}
		if err != nil {
			return err
		}
		return visit(worker, i, columns, turns)
	})
}

func (a *Aggregator) appendGroup(columns []*table.Vector, m *stage.Merger) error {
	g, key := a.table.Grouping, bytes.Clone(m.Key)
	sums := make([]accumulator, len(g.Functions))
	for m.At(key) {
		var part accumulator
		for f, row := 0, table.Row(m.Value); f < len(sums); f++ {
			row = part.read(row)
			sums[f].merge(g.Functions[f], &part)
		}
		if err := m.Next(); err != nil {
			return err
		}
	}
	var group table.Row
	key = key[1:]
	for _, v := range columns[:g.Groups] {
		start := len(group)
		if key[0] == 0 {
			group, key = append(group, table.Null...), key[1:]
		} else {
			group, key = group.AppendFromKey(v.Type, key[1:])
		}
		v.AppendCell(table.Cell(group[start:]))
	}
	for f, v := range columns[g.Groups:] {
		if !sums[f].result(g.Functions[f], a.table.Schema[g.Groups+f].Type, v) {
			return fmt.Errorf("%s: for the group %s, %s does not fit its type, %s. Cast the argument to a wider decimal or a float",
				a.table.Name, table.Describe(a.table.Columns[:g.Groups], group), a.table.Columns[g.Groups+f].Name, v.Type)
		}
	}
	return nil
}

// result appends the aggregate of values of a type, and reports whether it fits.
func (a *accumulator) result(function string, of table.Type, into *table.Vector) bool {
	switch {
	case function == "count":
		into.AppendInt(a.count)
	case a.count == 0:
		into.AppendNull()
	case function == "min" || function == "max":
		cell, _ := table.Row(nil).AppendFromKey(of, a.best)
		into.AppendCell(table.Cell(cell))
	case of.Kind == table.Float:
		if function == "avg" {
			a.float.Quo(a.float, new(big.Float).SetInt64(a.count))
		}
		value, _ := a.float.Float64()
		into.AppendFloat(value)
		return !math.IsInf(value, 0)
	default:
		n := a.sum.BigInt()
		if function == "avg" {
			n = divideRounding(n.Mul(n, decimal128.GetScaleMultiplier(into.Type.Scale-of.Scale).BigInt()), big.NewInt(a.count))
		}
		if into.Type.Kind == table.Int {
			into.AppendInt(n.Int64())
			return n.IsInt64()
		}
		if n.CmpAbs(decimal128.GetMaxValue(table.MaxPrecision).BigInt()) > 0 {
			return false
		}
		into.AppendDecimal(decimal128.FromBigInt(n))
	}
	return true
}

// divideRounding rounds half away from zero.
func divideRounding(n, by *big.Int) *big.Int {
	half := new(big.Int).Rsh(by, 1)
	if n.Sign() < 0 {
		half.Neg(half)
	}
	return n.Quo(n.Add(n, half), by)
}
