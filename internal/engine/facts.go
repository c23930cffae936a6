package engine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/starload/starload/diff"
	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/flow"
	"github.com/starload/starload/internal/job"
	"github.com/starload/starload/table"
)

// evaluation is a unit being worked out from its drops.
type evaluation struct {
	*unit
	isNew bool
	def   *job.Table // as the unit's job file has it
	runs  []*flow.Run
	feeds []*feed
}

func (n *night) loadFact(def *job.Table) error {
	t := n.tables[def.Name]
	arrived := n.addUnits(def, t)
	var due []*evaluation
	for _, u := range t.Units {
		// With a key, later rows must still win, so every unit after a changed one comes again.
		isNew := arrived[u] && u.Written == 0
		if !arrived[u] && !n.outdated(def, u) && (def.Shape == nil || len(due) == 0) {
			continue
		}
		e, err := n.newEvaluation(def, u, arrived[u])
		if err != nil {
			return err
		}
		if e != nil {
			e.isNew, due = isNew, append(due, e)
		}
	}
	if len(due) == 0 {
		return nil
	}
	load := n.appendFacts
	if def.Shape != nil {
		load = n.replaceFacts
	}
	if err := load(def, due); err != nil {
		return err
	}
	for _, e := range due {
		e.Latest = map[string]int64{}
		for i, run := range e.runs {
			if e.feeds[i].counts {
				n.countRun(run)
			}
			for name, latest := range run.Latest {
				if before, seen := e.Latest[name]; !seen || latest > before {
					e.Latest[name] = latest
				}
			}
		}
	}
	return nil
}

// addUnits makes sure that tonight's drops have units, and returns those.
func (n *night) addUnits(def *job.Table, t *tableState) map[*unit]bool {
	arrived := map[*unit]bool{}
	order := func(u *unit) int {
		return slices.IndexFunc(def.Flows, func(fl *job.Flow) bool { return fl.Source.Name == u.Source })
	}
	for _, fl := range def.Flows {
		f := n.feeds[fl.Source.Name]
		if f == nil {
			continue
		}
		u := &unit{Time: n.time, Source: fl.Source.Name, Batch: f.files[0].Batch}
		if def.Grouping != nil {
			u.Source = ""
		}
		i, exists := slices.BinarySearchFunc(t.Units, u, func(a, b *unit) int { return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(order(a), order(b))) })
		if exists = exists && t.Units[i].Source == u.Source; !exists {
			t.Units = slices.Insert(slices.Clone(t.Units), i, u)
		}
		t.Units[i].Step, t.Units[i].Batch, arrived[t.Units[i]] = n.step, min(t.Units[i].Batch, u.Batch), true
	}
	return arrived
}

// outdated reports whether tonight's changes may have given a unit's lookups other answers.
func (n *night) outdated(def *job.Table, u *unit) bool {
	sameDate := n.time <= flow.EndOfDay(u.Time)
	for name, latest := range u.Latest {
		if t := n.tallies[name]; t != nil && (latest >= t.Earliest || sameDate && (t.Gained || t.Revalued)) {
			return true
		}
	}
	return sameDate && slices.ContainsFunc(def.Flows[0].Steps, func(s job.Step) bool {
		return s.Lookup != nil && s.Lookup.Source != nil && n.feeds[s.Lookup.Source.Name] != nil
	})
}

// newEvaluation returns nil for a unit that can no longer be worked out.
func (n *night) newEvaluation(def *job.Table, u *unit, arrived bool) (*evaluation, error) {
	e := &evaluation{unit: u}
	var made *step
	if !arrived && n.batch != nil {
		made = n.manifest.Steps[u.Step-1]
	}
	bySource := map[string][]*dropFile{}
	for _, d := range n.drops {
		if d.Time == u.Time && (u.Source == "" || d.Source == u.Source) {
			bySource[d.Source] = append(bySource[d.Source], d)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(bySource)) {
		f := n.feeds[name]
		if f == nil || !arrived {
			f = n.newFeed(&job.Source{Name: name}, bySource[name])
		}
		run, err := n.newRun(def, f, made)
		if err != nil {
			return nil, err
		}
		if run == nil {
			continue
		}
		if f.files[0].Pruned || !n.canLookUp(run.Flow) {
			n.note("%s: the facts of %s are not re-pointed, as their staging was pruned or their lookups have changed since", def.Name, table.Moment(u.Time))
			return nil, nil
		}
		e.def, e.runs, e.feeds = run.Table, append(e.runs, run), append(e.feeds, f)
	}
	if e.def == nil {
		return nil, nil
	}
	return e, nil
}

// canLookUp reports whether the dimensions still give an earlier job file's lookups the types that they expect.
func (n *night) canLookUp(fl *job.Flow) bool {
	for _, step := range fl.Steps {
		if step.Lookup == nil || step.Lookup.Dimension == nil {
			continue
		}
		def := step.Lookup.Dimension
		if n.tallies[def.Name] == nil {
			return false
		}
		stored, expected := n.tables[def.Name].Snapshot.Shape.Rules.Schema(), def.Shape.Rules.Schema()
		for _, name := range def.Returns {
			if want := expected[expected.Index(name)].Type; want.Kind != table.Text && stored[stored.Index(name)].Type != want {
				return false
			}
		}
	}
	return true
}

// evaluate visits a unit's rows in the given columns, with blocks numbered from *first on,
// which it moves past them. A column that the unit lacks is nil.
func (n *night) evaluate(e *evaluation, columns table.Schema, first *int, visit flow.Visit) error {
	var next atomic.Int64
	next.Store(int64(*first))
	adapters := make([]adapter, n.Limits.Threads)
	deliver := func(from table.Schema) flow.Visit {
		return func(worker int, rows *dimension.Rows, turns *flow.Turns) error {
			adapted := *rows
			adapted.Block, adapted.Columns = rows.Block+*first, adapters[worker].adapt(from, rows.Columns, columns)
			for seen := next.Load(); seen <= int64(adapted.Block) && !next.CompareAndSwap(seen, int64(adapted.Block)+1); {
				seen = next.Load()
			}
			return visit(worker, &adapted, &flow.Turns{Turns: turns.Turns, First: turns.First + *first})
		}
	}
	defer func() { *first = int(next.Load()) }()
	if e.def.Grouping == nil {
		return n.each(e.runs[0], e.feeds[0], deliver(e.def.Schema))
	}
	groups := flow.NewAggregator(n.work, e.def)
	defer groups.Close()
	for i, run := range e.runs {
		err := n.each(run, e.feeds[i], func(worker int, rows *dimension.Rows, _ *flow.Turns) error {
			return groups.Add(worker, rows.Columns, len(rows.Index))
		})
		if err != nil {
			return err
		}
	}
	return groups.Each(n.ctx, func(worker, block int, vectors []*table.Vector, turns *flow.Turns) error {
		return deliver(e.def.Columns)(worker, madeRows(block, vectors), turns)
	})
}

// adapter rearranges columns by name, and widens them.
type adapter struct {
	out  []*table.Vector
	wide []table.Vector
}

func (a *adapter) adapt(from table.Schema, columns []*table.Vector, to table.Schema) []*table.Vector {
	if slices.Equal(from, to) {
		return columns
	}
	a.out, a.wide = table.Resize(a.out, len(to)), table.Resize(a.wide, len(to))
	for c, f := range to {
		if i := from.Index(f.Name); i < 0 || columns[i] == nil {
			a.out[c] = nil
		} else if a.out[c] = columns[i]; from[i].Type != f.Type && f.Type.Kind != table.Text {
			a.wide[c].Type, a.out[c] = f.Type, &a.wide[c]
			a.wide[c].Widen(columns[i])
		}
	}
	return a.out
}

// replaceFacts loads units into a table with a key, where a later unit's row wins.
func (n *night) replaceFacts(def *job.Table, due []*evaluation) error {
	t := n.open(def.Name)
	t.Now, t.Before = int64(due[len(due)-1].Batch), nil
	if n.batch != nil {
		t.Now = int64(n.batch.step.Batch)
	}
	columns, firsts := t.Shape.Rules.Schema()[:len(def.Columns)], make([]int, len(due))
	in := &dimension.Input{Time: n.time, Duplicates: due[len(due)-1].feeds[0].source.Duplicates, Optional: optionalColumns(def)}
	in.File = func(block int) string {
		i, _ := slices.BinarySearch(firsts, block+1)
		return due[i-1].feeds[0].fileOf(block - firsts[i-1])
	}
	in.Scan = func(visit func(int, *dimension.Rows) error) error {
		next := 0
		for round, e := range due {
			firsts[round] = next
			err := n.evaluate(e, columns, &next, func(worker int, rows *dimension.Rows, _ *flow.Turns) error {
				if err := nullKey(e, t.Shape, rows); err != nil {
					return err
				}
				rows.Round = round
				return visit(worker, rows)
			})
			if err != nil {
				return err
			}
		}
		return nil
	}
	for _, e := range due {
		e.Written, in.Size = n.step, in.Size+e.feeds[0].size()
	}
	result, err := t.Load(n.ctx, in)
	if err == nil {
		n.record(def.Name, result)
	}
	return err
}

// nullKey refuses a group whose key is NULL. Other rows with one are bad rows already.
func nullKey(e *evaluation, shape *dimension.Shape, rows *dimension.Rows) error {
	for k := 0; e.def.Grouping != nil && k < shape.Rules.Count(diff.Key); k++ {
		if slices.Contains(rows.Columns[k].Nulls, true) {
			return fmt.Errorf("%s: the drop of %s has rows with no %s, which is in the table's key. Make the column `required`, or give it a `default`",
				shape.Name, table.Moment(e.Time), shape.Rules.Columns[k].Name)
		}
	}
	return nil
}
