package dimension

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/starload/starload/diff"
	"github.com/starload/starload/reader"
	"github.com/starload/starload/stage"
	"github.com/starload/starload/table"
	"github.com/starload/starload/writer"
)

// Adoption is what an adopted table has and lacks.
type Adoption struct {
	Result
	Existing writer.Table // as the target has it
	Derived  []string     // the columns that it lacks and that were worked out
	Ignored  []string     // its columns that the job does not have
	// HasUnknown says that it has a row with the unknown member's key.
	HasUnknown bool
}

// adoption reads the export of an existing table. Its columns are in order of place.
type adoption struct {
	Table
	file   string
	places []int
	sorter *stage.Sorter
	ledger *keyLedger

	mutex    sync.Mutex
	has      []bool // by place: the file has the column
	valued   []bool // by place: and some value in it
	problems []string
	faulty   int
	until    int64
	highest  int64
	unknown  bool
}

// Adopt fills an empty table from the export of one that exists, keeping its keys.
// Optional columns without any value count as not having arrived.
func (t Table) Adopt(ctx context.Context, path string, optional []string) (*Adoption, error) {
	s := t.Shape
	a := &adoption{Table: t, file: path, places: slices.Sorted(slices.Values(s.places())), until: s.Rules.First}
	a.has, a.valued = make([]bool, metaColumns+len(s.Rules.Columns)), make([]bool, metaColumns+len(s.Rules.Columns))
	a.sorter, a.ledger = t.Files.NewSorter(t.Files.Memory/4), newKeyLedger(t.Files)
	defer a.sorter.Close()
	defer a.ledger.sorter.Close()
	spec := &reader.Spec{QuotedEmpty: "text", Trim: new(false)}
	for _, place := range a.places {
		f, isKey := s.field(place), place >= metaColumns && place < metaColumns+s.Rules.Count(diff.Key)
		spec.Columns = append(spec.Columns, reader.Column{Name: f.Name, Type: f.Type, Optional: !isKey && place != SK, Required: place == SK})
	}
	if len(s.meta(SK)) == 0 && s.Meta[ValidFrom] != "" {
		spec.Columns[slices.Index(a.places, ValidFrom)].Optional = s.Rules.Count(diff.Historic) == 0
	}
	read, err := reader.Read(ctx, []string{path}, spec, t.Files.ReaderOptions(nil), a.take)
	if err != nil {
		return nil, fmt.Errorf("%w\nThe file needs the table's key and, unless `meta` drops it, its surrogate key. `meta` gives the names that the table uses", err)
	}
	result := &Adoption{Existing: s.Table(), Ignored: read.Parts[0].Undeclared}
	if !slices.Contains(a.has, true) {
		return nil, fmt.Errorf("%s has no rows. An empty table needs no adopting: drop it, and the first batch creates it", path)
	}
	result.Existing.Indexes, result.Existing.View = nil, nil
	for _, place := range a.places {
		switch name := s.field(place).Name; {
		case !a.has[place]:
			result.Existing.Columns = slices.DeleteFunc(result.Existing.Columns, func(c writer.Column) bool { return c.Name == name })
			if place < metaColumns {
				result.Derived = append(result.Derived, name)
			}
		case slices.Contains(optional, name) && a.valued[place]:
			t.Arrived = append(t.Arrived, name)
		case slices.Contains(optional, name):
			a.has[place] = false
		}
	}
	layers, err := a.build(ctx)
	if err != nil {
		return nil, err
	}
	*t.NextKey, t.AdoptedUntil = max(*t.NextKey, a.highest+1), &a.until
	result.Result, result.HasUnknown = *layers, a.unknown
	return result, nil
}

// take sorts a block's rows by key and start. A record's value is its line, then its cells by place.
func (a *adoption) take(worker int, b *reader.Block) error {
	if len(b.Bad) > 0 {
		return b.Bad[0]
	}
	byPlace := make([]*table.Vector, len(a.has))
	a.mutex.Lock()
	for i, v := range b.Columns {
		if place := a.places[i]; v != nil && b.Rows > 0 {
			byPlace[place], a.has[place] = v, true
			a.valued[place] = a.valued[place] || len(v.Nulls) == 0 || slices.Contains(v.Nulls, false)
		}
	}
	a.mutex.Unlock()
	var key, rank []byte
	var value table.Row
	keys := byPlace[metaColumns : metaColumns+a.Shape.Rules.Count(diff.Key)]
	for i := range b.Rows {
		if key, rank = key[:0], rank[:0]; !isUnknown(byPlace[SK], keys, i) {
			if k := slices.IndexFunc(keys, func(v *table.Vector) bool { return v.IsNull(i) }); k >= 0 {
				return reader.BadRow{File: b.Part.Name(), Line: b.Lines[i], Column: a.Shape.Rules.Columns[k].Name, Reason: "the key is NULL, which only the unknown member -1 may have. Give the row a key"}
			}
			if key = a.Shape.Rules.AppendKey(key, keys, i); len(key) > stage.MaxKey {
				return reader.BadRow{File: b.Part.Name(), Line: b.Lines[i], Reason: "the key is too long"}
			}
			rank = appendVersionRank(rank, byPlace, i) // an empty key would sort by its rank
		}
		value = binary.AppendUvarint(value[:0], uint64(b.Lines[i]))
		for _, v := range byPlace {
			value = value.AppendValue(v, i)
		}
		if err := a.sorter.Add(worker, key, rank, value); err != nil {
			return err
		}
	}
	return nil
}

// isUnknown reports whether a row is the unknown member: key -1 or, in a table without
// surrogate keys, no business key.
func isUnknown(sk *table.Vector, keys []*table.Vector, i int) bool {
	if sk != nil {
		return sk.Ints[i] == UnknownKey
	}
	return !slices.ContainsFunc(keys, func(v *table.Vector) bool { return !v.IsNull(i) })
}

// appendVersionRank orders a member's rows by their starts or, without those, by what they have.
func appendVersionRank(rank []byte, byPlace []*table.Vector, i int) []byte {
	if from := byPlace[ValidFrom]; from != nil {
		return from.AppendNullableKey(rank, i)
	}
	for _, v := range table.Pick(byPlace, []int{ValidTo, IsCurrent, SK}) {
		if v != nil && v.IsNull(i) {
			rank = table.AppendIntKey(rank, diff.Open)
		} else if v != nil {
			rank = table.AppendIntKey(rank, v.Ints[i])
		}
	}
	return rank
}

func (a *adoption) build(ctx context.Context) (*Result, error) {
	runs, err := a.sorter.Finish(ctx)
	if err != nil {
		return nil, err
	}
	out := a.begin(0, 0)
	mergers := make([]*stage.Merger, a.Files.Threads)
	for i := range mergers {
		mergers[i] = runs.NewMerger()
	}
	err = out.run(ctx, runs.Spans(a.Files.SpanSize()), func(worker int, t *task, span stage.Span) error {
		err := mergers[worker].Enter(span)
		for err == nil && mergers[worker].Valid {
			err = a.member(worker, t, mergers[worker])
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if a.faulty > 0 {
		return nil, fmt.Errorf("%s cannot be adopted: %d members have faults, among them\n  %s\nCorrect the table and export it again, or change the job's `validity` to match it",
			a.file, a.faulty, strings.Join(a.problems, "\n  "))
	}
	if err := a.ledger.check(ctx, a.Shape); err != nil {
		return nil, errors.Join(fmt.Errorf("%s cannot be adopted", a.file), err)
	}
	return a.addLayers(out)
}

func (a *adoption) member(worker int, t *task, m *stage.Merger) error {
	t.key = t.arena.Keep(m.Key)
	member := diff.Member{Durable: diff.Unassigned}
	var problem string
	var firstLine uint64
	for m.At(t.key) {
		line, n := binary.Uvarint(m.Value)
		if fault := a.addVersion(t, &member, table.Row(m.Value[n:])); problem == "" && fault != "" || firstLine == 0 {
			problem, firstLine = fault, line
		}
		if err := m.Next(); err != nil {
			return err
		}
	}
	if problem == "" {
		problem = checkPeriods(member.Versions)
	}
	last := lastOf(&member)
	a.mutex.Lock()
	if problem != "" {
		const mostShown = 10
		a.problems = append(a.problems, fmt.Sprintf("%s (line %d) %s", a.Shape.describe(t.key), firstLine, problem))
		slices.Sort(a.problems)
		a.problems, a.faulty = a.problems[:min(len(a.problems), mostShown)], a.faulty+1
	}
	a.until, a.unknown = max(a.until, last.Boundary()), a.unknown || len(t.key) == 0
	for _, v := range member.Versions {
		if v.SK < provisional {
			a.highest = max(a.highest, v.SK)
		}
	}
	if a.has[DurableKey] {
		a.highest = max(a.highest, member.Durable)
	}
	a.mutex.Unlock()
	if a.has[SK] {
		if err := a.ledger.add(worker, t.key, &member); err != nil {
			return err
		}
	}
	t.tally.versions += int64(len(member.Versions))
	t.tally.Read += int64(len(member.Versions))
	if len(t.key) > 0 {
		t.tally.outcome(nil, last, effect{altered: true})
		head := a.Shape.Rules.HeadOf(&member)
		t.putHead(&head)
	}
	return t.insertAll(t.key, &member)
}

// addVersion adds a row to a member, works out the columns that it lacks, and says what is wrong with it.
func (a *adoption) addVersion(t *task, m *diff.Member, row table.Row) (problem string) {
	s := a.Shape
	var space [64]table.Cell
	cells := row.Split(space[:0])
	number := func(place int, otherwise int64) int64 {
		switch {
		case !cells[place].HasValue():
			return otherwise
		case s.field(place).Type.Kind == table.Date:
			return cells[place].Int() * table.MicrosPerDay
		}
		return cells[place].Int()
	}
	v := diff.Version{
		From: number(ValidFrom, s.Rules.First), To: diff.Open, Deleted: number(IsDeleted, 0) == 1, Inferred: number(IsInferred, 0) == 1,
		Inserted: number(InsertedAt, a.Now), Updated: number(UpdatedAt, a.Now),
	}
	if v.SK = number(SK, UnknownKey); !a.has[SK] && len(t.key) > 0 {
		v.SK = t.newKey()
	} else if v.SK >= provisional/2 {
		problem = fmt.Sprintf("has the key %d, which leaves no room for more", v.SK)
	}
	if before := lastOf(m); before != nil {
		switch {
		case a.has[ValidFrom]:
		case a.has[ValidTo] && before.To != diff.Open:
			v.From = before.To
		case s.Meta[ValidFrom] == "" && before.To != diff.Open: // no column shows it, so only the order matters
			v.From = before.From + table.MicrosPerDay
		}
		if v.Previous = before.SK; !a.has[ValidTo] {
			before.To = v.From
		}
	} else {
		m.Durable = number(DurableKey, v.SK)
	}
	v.Previous = number(PreviousSK, v.Previous)
	for _, place := range []int{DurableKey, ValidFrom, IsCurrent} {
		if a.has[place] && !cells[place].HasValue() {
			problem = "has no " + s.Meta[place]
		}
	}
	if number(DurableKey, m.Durable) != m.Durable {
		problem = "has more than one " + s.Meta[DurableKey]
	}
	if a.has[ValidTo] {
		if fault := a.setEnd(&v, number(ValidTo, diff.Open), number(IsCurrent, -1)); fault != "" {
			problem = fault
		}
	} else if number(IsCurrent, 1) == 0 {
		v.To = max(a.Now, v.From+table.MicrosPerDay) // unless a later version says when
	}
	t.encoded = t.encoded[:0]
	for place := metaColumns; place < len(cells); place++ {
		if !a.has[place] {
			cells[place] = table.Absent
		}
		t.encoded = append(t.encoded, cells[place]...)
	}
	v.Row = t.arena.Keep(t.encoded)
	m.Versions = append(m.Versions, v)
	return problem
}

// setEnd reads a row's valid_to, which is diff.Open for NULL, and its is_current, which is -1 if it has none.
func (a *adoption) setEnd(v *diff.Version, end, current int64) (problem string) {
	s, open, spelled := a.Shape, int64(diff.Open), "null"
	if s.OpenEnd != nil {
		open = *s.OpenEnd
	}
	if end != diff.Open {
		spelled = table.Moment(end)
	}
	farFuture := time.UnixMicro(a.Now).AddDate(10, 0, 0).UnixMicro()
	switch {
	case end == open && current == 0:
		return "has a version that is not current and has no end"
	case end == open:
	case current == 1 || end == diff.Open || current < 0 && end > farFuture:
		return fmt.Sprintf("has a current version that ends on %s. Set `validity.open` to that", spelled)
	default:
		v.To = end + s.tick()
	}
	return ""
}
