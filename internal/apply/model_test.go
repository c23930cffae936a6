package apply_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"math/big"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v15/arrow/decimal128"

	"github.com/starload/starload/table"
	"github.com/starload/starload/writer"
)

// row holds a vector of one value for each column that is not NULL.
type row map[string]*table.Vector

// model is what a table should hold.
type model struct {
	writer.Table
	rows []row
}

// job writes batches and keeps a model of the tables that they should give.
type job struct {
	t       *testing.T
	target  writer.Target
	id      string
	out     string
	random  *rand.Rand
	tables  map[string]*model
	plan    writer.Plan // the batch being written
	folders []string
	large   bool // files have no digest, as if they were too large for one
}

func newJob(t *testing.T, target writer.Target, seed uint64) *job {
	j := &job{t: t, target: target, id: fmt.Sprintf("%032x", seed), out: t.TempDir(), random: rand.New(rand.NewPCG(seed, 1)), tables: map[string]*model{}}
	j.nextPlan()
	return j
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (j *job) folder() string { return filepath.Join(j.out, fmt.Sprintf("%06d", j.plan.Batch)) }

func (j *job) nextPlan() {
	j.plan = writer.Plan{Target: j.target, Job: j.id, Batch: j.plan.Batch + 1, After: j.plan.ID,
		ID: fmt.Sprintf("%016x%016x", j.random.Uint64(), j.random.Uint64()), Time: 1_800_000_000 * table.MicrosPerSecond}
	check(j.t, os.Mkdir(j.folder(), 0o755))
}

// publish finishes the batch and returns its folder.
func (j *job) publish() string {
	files, err := j.plan.Files()
	check(j.t, err)
	files["manifest.json"], err = json.Marshal(writer.Manifest{Plan: j.plan})
	check(j.t, err)
	folder := j.folder()
	for name, data := range files {
		check(j.t, os.WriteFile(filepath.Join(folder, name), data, 0o644))
	}
	j.folders = append(j.folders, folder)
	j.nextPlan()
	return folder
}

// change starts a table's part of the batch, to which load then adds.
func (j *job) change(c writer.TableChange) *model {
	check(j.t, j.target.CheckTable(c.After))
	m := &model{Table: c.After}
	if old := j.tables[m.Name]; old != nil {
		count := int64(len(old.rows))
		c.Before, c.RowsBefore = &old.Table, &count
		if c.Recreate {
			old = &model{}
		}
		for _, r := range old.rows {
			widened := row{}
			for _, column := range m.Columns {
				if v := r[column.Name]; v != nil {
					widened[column.Name] = table.NewVector(column.Type)
					widened[column.Name].Widen(v)
				}
			}
			m.rows = append(m.rows, widened)
		}
	}
	j.tables[m.Name] = m
	j.plan.Tables = append(j.plan.Tables, c)
	return m
}

func (m *model) schema(names ...string) (schema table.Schema) {
	for _, c := range m.Columns {
		if names == nil || slices.Contains(names, c.Name) {
			schema = append(schema, c.Field)
		}
	}
	return schema
}

func (r row) vectors(schema table.Schema) []*table.Vector {
	vectors := table.NewVectors(schema)
	for i, f := range schema {
		if v := r[f.Name]; v != nil {
			vectors[i].AppendFrom(v, 0)
		} else {
			vectors[i].AppendNull()
		}
	}
	return vectors
}

func (r row) with(schema table.Schema, from row) row {
	changed := row{}
	for name, v := range r {
		changed[name] = v
	}
	for _, f := range schema {
		changed[f.Name] = from[f.Name]
	}
	return changed
}

func (r row) meets(c *writer.Condition) bool {
	v := r[c.Column]
	return c.Null == (v == nil) && (c.Null || v.Ints[0] == c.Equals)
}

// load writes a bulk file for the table last changed, and does to the model what it means.
// The Match values come from keys and the Set values from values.
func (j *job) load(l writer.Load, keys, values []row) {
	c := &j.plan.Tables[len(j.plan.Tables)-1]
	m := j.tables[c.After.Name]
	l.Name = fmt.Sprintf("%s%d", l.Op, len(c.Loads))
	bulk := j.target.NewBulk(m.Name, l, func(name string) (io.WriteCloser, error) { return os.Create(filepath.Join(j.folder(), name)) })
	encoder := bulk.NewEncoder()
	var added []row
	for i := range max(len(keys), len(values)) {
		var key, value row
		if keys != nil {
			key = keys[i]
		}
		if values != nil {
			value = values[i]
		}
		check(j.t, encoder.Encode(append(key.vectors(l.Match), value.vectors(l.Set)...)))
		if i%7 == 0 {
			check(j.t, encoder.Commit())
		}
		if l.Op == writer.Insert {
			added, l.Affects = append(added, value), l.Affects+1
			continue
		}
		for at, r := range m.rows {
			differs := func(f table.Field) bool { return r[f.Name].String(0) != key[f.Name].String(0) }
			if r == nil || slices.ContainsFunc(l.Match, differs) || l.Guard != nil && !r.meets(l.Guard) {
				continue
			}
			l.Affects++
			switch l.Op {
			case writer.Update:
				m.rows[at] = r.with(l.Set, value)
			case writer.Copy:
				added = append(added, r.with(l.Set, value))
			default:
				m.rows[at] = nil
			}
		}
	}
	m.rows = append(slices.DeleteFunc(m.rows, func(r row) bool { return r == nil }), added...)
	check(j.t, encoder.Commit())
	var err error
	l.File, err = bulk.Close()
	check(j.t, err)
	if j.large {
		l.File.Digest = ""
	}
	if l.File.Rows > 0 {
		c.Loads = append(c.Loads, l)
	}
}

// exported spells rows as export does, sorted.
func exported(t *testing.T, schema table.Schema, rows []row) (lines []string) {
	var text bytes.Buffer
	encoder := writer.NewExport(&text, schema, "csv").NewEncoder()
	commit := func(r row) string {
		text.Reset()
		check(t, encoder.Encode(r.vectors(schema)))
		check(t, encoder.Commit())
		return strings.TrimSuffix(text.String(), "\n")
	}
	commit(nil) // takes the header with it
	for _, r := range rows {
		lines = append(lines, commit(r))
	}
	slices.Sort(lines)
	return lines
}

func integer(kind table.Kind, x int64) *table.Vector {
	return &table.Vector{Type: table.Of(kind), Ints: []int64{x}}
}

func text(s string) *table.Vector {
	v := table.NewVector(table.Of(table.Text))
	v.AppendBytes([]byte(s))
	return v
}

var awkwardText = []string{
	"", " ", `\`, `\\`, `\N`, `\e`, `\s`, `\t`, `\n`, `\.`, "\n\\.\n", "NULL", "$", "\t", "\n", "\r", "\r\n", `"`, `""`, "'", ",", ";", "|",
	"\x00", "\x1a", "\x1e\x1f", "\uFEFF", "é", "e\u0301", "🙂", "日本", "007", "1e5", "$(x)", "\nGO\n", "--", "/*", "plain", strings.Repeat("long ", 30),
}

// value returns an awkward or extreme value that the target can hold.
func (j *job) value(t table.Type) *table.Vector {
	pick := func(choices ...int64) int64 { return choices[j.random.IntN(len(choices))] }
	first, last := table.Days(1, 1, 1), table.Days(9999, 12, 31)
	day, clock := pick(first, last, 0, -1, table.Days(1582, 10, 10), first+j.random.Int64N(last-first)), pick(0, 1, 500_000, table.MicrosPerDay-1, j.random.Int64N(table.MicrosPerDay))
	v := table.NewVector(t)
	switch t.Kind {
	case table.Text:
		var runes []rune
		for range 1 + j.random.IntN(3) {
			runes = append(runes, []rune(awkwardText[j.random.IntN(len(awkwardText))])...)
		}
		if t.Length > 0 {
			runes = runes[:min(len(runes), t.Length)]
		}
		v.AppendBytes([]byte(string(runes)))
	case table.Int:
		v.AppendInt(pick(0, -1, math.MinInt64, math.MaxInt64, j.random.Int64N(1000), j.random.Int64()))
	case table.Decimal:
		digits := []byte(strings.Repeat("9", t.Precision))
		if j.random.IntN(3) > 0 {
			digits = digits[j.random.IntN(t.Precision):]
			for i := range digits {
				digits[i] = '0' + byte(pick(0, j.random.Int64N(10)))
			}
		}
		n, _ := new(big.Int).SetString(string(digits), 10)
		v.AppendDecimal(decimal128.FromBigInt(n.Mul(n, big.NewInt(pick(1, -1)))))
	case table.Float:
		choices := []float64{0, 0.1, -1.5, 1e21, 1e-7, math.MaxFloat64, -math.SmallestNonzeroFloat64, 0x1p-1022, j.random.NormFloat64(), math.Float64frombits(j.random.Uint64N(0x7ff << 52))}
		v.AppendFloat(choices[j.random.IntN(len(choices))])
	case table.Bool:
		v.AppendInt(pick(0, 1))
	case table.Date:
		v.AppendInt(day)
	case table.Time:
		v.AppendInt(clock)
	case table.Timestamp:
		v.AppendInt(day*table.MicrosPerDay + clock)
	case table.UUID:
		for range 16 {
			v.Bytes = append(v.Bytes, byte(pick(0, 255, j.random.Int64())))
		}
		v.EndValue()
	}
	refused := false
	j.target.CheckValues(v, func(int, string) { refused = true })
	if refused {
		return j.value(t)
	}
	return v
}

// randomRows returns rows for a table, with some NULLs, finished by the function.
func (j *job) randomRows(m *model, count int, finish func(i int, r row)) (rows []row) {
	for i := range count {
		r := row{}
		for _, c := range m.Columns {
			if c.NotNull || j.random.IntN(6) > 0 {
				r[c.Name] = j.value(c.Type)
			}
		}
		finish(i, r)
		rows = append(rows, r)
	}
	return rows
}

// some picks rows at random that differ in the given columns.
func (j *job) some(m *model, count int, distinct table.Schema) (rows []row) {
	seen := map[string]bool{}
	for _, i := range j.random.Perm(len(m.rows)) {
		if key := exported(j.t, distinct, m.rows[i:i+1])[0]; !seen[key] && len(rows) < count {
			seen[key], rows = true, append(rows, m.rows[i])
		}
	}
	return rows
}

// columns reads pairs of a name and a type, with ! after the type for NOT NULL.
func columns(pairs ...string) (list []writer.Column) {
	for pair := range slices.Chunk(pairs, 2) {
		spelled, notNull := strings.CutSuffix(pair[1], "!")
		t, err := table.ParseType(spelled)
		if err != nil {
			panic(err)
		}
		list = append(list, writer.Column{Field: table.Field{Name: pair[0], Type: t}, NotNull: notNull})
	}
	return list
}
