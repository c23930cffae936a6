package apply_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/starload/starload/internal/apply"
	"github.com/starload/starload/internal/dbtest"
	"github.com/starload/starload/table"
	"github.com/starload/starload/writer"
)

func TestMain(m *testing.M) { os.Exit(dbtest.Main(m)) }

// site is a job, a live database and a way to apply the one to the other.
type site struct {
	*job
	db       *dbtest.DB
	byScript bool
	nextKey  int64
}

// onEveryTarget runs a test on each database, by script and by apply.
func onEveryTarget(t *testing.T, test func(t *testing.T, s *site)) {
	t.Parallel()
	for i, dialect := range dbtest.Dialects {
		for k, way := range []string{"script", "apply"} {
			if dialect == "duckdb" && way == "apply" {
				continue
			}
			t.Run(dialect+"/"+way, func(t *testing.T) {
				t.Parallel()
				test(t, &site{job: newJob(t, writer.Target{Dialect: dialect}, uint64(2*i+k)), db: dbtest.Start(t, dialect), byScript: way == "script"})
			})
		}
	}
}

func (s *site) retarget(schema, bulkFormat string) {
	s.target.Schema, s.target.BulkFormat, s.db.Schema = schema, bulkFormat, schema
	s.plan.Target = s.target
}

// run applies one folder, and reports whether that changed anything.
func (s *site) run(ctx context.Context, folder string) (applied bool, err error) {
	if !s.byScript {
		err = apply.Pending(ctx, s.db.URL(), "", []string{folder}, func(_ int, done bool) { applied = done })
		return applied, err
	}
	output, err := s.db.RunScriptContext(ctx, folder)
	if err != nil {
		return false, fmt.Errorf("%w: %s", err, output)
	}
	if output != "" && !strings.Contains(output, "is already applied") {
		return false, errors.New("the script printed " + output)
	}
	return output == "", nil
}

func (s *site) mustApply(folder string) {
	s.t.Helper()
	if applied, err := s.run(s.t.Context(), folder); !applied {
		s.t.Fatalf("%s was not applied: %v", folder, err)
	}
}

func (s *site) mustFail(folder, message string) {
	s.t.Helper()
	if _, err := s.run(s.t.Context(), folder); err == nil || !strings.Contains(err.Error(), message) {
		s.t.Fatalf("got %v, want a failure with %q", err, message)
	}
}

func (s *site) compare(name string, schema table.Schema, rows []row) error {
	got, err := s.db.Dump(name, schema)
	if err != nil {
		return err
	}
	want := exported(s.t, schema, rows)
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			return fmt.Errorf("%s has the row\n%q, want\n%q", name, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		return fmt.Errorf("%s has %d rows, want %d", name, len(got), len(want))
	}
	return nil
}

// mustHold compares the tables and their views with the models.
func (s *site) mustHold(tables map[string]*model) {
	s.t.Helper()
	for _, m := range tables {
		check(s.t, s.compare(m.Name, m.schema(), m.rows))
		if m.View != nil {
			current := slices.DeleteFunc(slices.Clone(m.rows), func(r row) bool {
				return slices.ContainsFunc(m.View.Where, func(c writer.Condition) bool { return !r.meets(&c) })
			})
			check(s.t, s.compare(m.Name+"_current", m.schema(), current))
		}
	}
}

func (s *site) snapshot() map[string]*model { return maps.Clone(s.tables) }

const awkward = "a \"b\" 'c' `d` [e] \\f $$ :g %s; é/?"

var (
	isCurrent = writer.Condition{Column: "is_current", Equals: 1}
	openEnd   = writer.Condition{Column: "valid_to", Equals: table.Days(9999, 12, 31) * table.MicrosPerDay}
)

func dimension(name string, attributes ...string) writer.Table {
	return writer.Table{
		Name: name, PrimaryKey: "sk", Indexes: [][]string{{"durable_key"}},
		Columns: columns(append([]string{"sk", "int!", "durable_key", "int!", "is_current", "bool!"}, attributes...)...),
		View:    &writer.View{Where: []writer.Condition{isCurrent}},
	}
}

// versions returns new rows for a dimension. The first of all has the key -1, and the second 0.
func (s *site) versions(m *model, count int) []row {
	return s.randomRows(m, count, func(_ int, r row) {
		r["sk"], r["durable_key"] = integer(table.Int, s.nextKey-1), integer(table.Int, s.nextKey/3)
		s.nextKey++
	})
}

// night gives a dimension one load of each kind.
func (s *site) night(c writer.TableChange) {
	m := s.change(c)
	sk, durable, all := m.schema("sk"), m.schema("durable_key"), m.schema()
	s.load(writer.Load{Op: writer.Delete, Match: sk}, s.some(m, 2, sk), nil)
	for _, l := range []writer.Load{
		{Op: writer.Update, Match: sk, Set: all[1:]},
		{Op: writer.Update, Match: sk, Set: m.schema("is_current"), Guard: &isCurrent},
		{Op: writer.Copy, Match: sk, Set: m.schema("sk", "is_current")},
		{Op: writer.Insert, Set: all},
		{Op: writer.Update, Match: durable, Set: all[len(all)-1:]},
	} {
		if l.Op == writer.Insert {
			s.load(l, nil, s.versions(m, 40))
		} else {
			keys := s.some(m, 8, l.Match)
			s.load(l, keys, s.versions(m, len(keys)))
		}
	}
}

// keyedNight changes a table with no surrogate key, whose keys few collations tell apart.
func (s *site) keyedNight(c writer.TableChange) {
	m := s.change(c)
	key := m.schema("id", "valid_from")
	for _, l := range []writer.Load{
		{Op: writer.Delete, Match: key},
		{Op: writer.Update, Match: key, Set: m.schema("note"), Guard: &openEnd},
		{Op: writer.Update, Match: m.schema("id"), Set: m.schema("note")},
	} {
		keys := s.some(m, 3, l.Match)
		s.load(l, keys, s.randomRows(m, len(keys), func(int, row) {}))
	}
	ids := []string{"ab", "AB", "ab ", "áb", "", `\N`, "a\tb"}
	s.load(writer.Load{Op: writer.Insert, Set: m.schema()}, nil, s.randomRows(m, len(ids), func(i int, r row) {
		r["id"], r["valid_from"] = text(ids[i]), integer(table.Date, int64(s.plan.Batch))
		if i%3 < 2 {
			r["valid_to"] = integer(table.Timestamp, openEnd.Equals)
		}
	}))
}

var keyed = writer.Table{
	Name: "select", Indexes: [][]string{{"id", "valid_from"}}, View: &writer.View{Where: []writer.Condition{openEnd}},
	Columns: columns("id", "text!", "valid_from", "date!", "valid_to", "timestamp", "note", "text"),
}

// history writes and applies batches that between them do all that a plan can.
func (s *site) history() {
	types := []string{"t", "text(5)", "s", "text", "i", "int", "whole", "decimal(5,0)", "money", "decimal(12,2)", "part", "decimal(18,18)",
		"wide", "decimal(38,1)", "fine", "decimal(38,30)", "f", "float", "b", "bool", "d", "date", "clock", "time", "at", "timestamp", "u", "uuid", awkward, "text"}
	first := dimension(awkward, types...)
	first.Indexes = append(first.Indexes, []string{"t", "d"}, []string{"money"})
	second := dimension(awkward, append(types, "order", "text", "added", "float")...)
	second.Indexes = append(second.Indexes, []string{"t", "d"}, []string{"i"})
	second.View.Where = append(second.View.Where, writer.Condition{Column: "u", Null: true})
	for _, c := range columns("t", "text(2000)", "i", "decimal(22,3)", "whole", "decimal(7,2)", "money", "decimal(30,5)", "d", "timestamp") {
		second.Columns[slices.IndexFunc(second.Columns, func(old writer.Column) bool { return old.Name == c.Name })] = c
	}
	second.Columns[len(second.Columns)-1].NotNull = true
	empty := writer.Table{Name: "empty", Columns: columns("x", "int")}

	for _, batch := range []func(){
		func() { s.night(writer.TableChange{After: first}); s.change(writer.TableChange{After: empty}) },
		func() { s.night(writer.TableChange{After: first}); s.keyedNight(writer.TableChange{After: keyed}) },
		func() {},
		func() { s.night(writer.TableChange{After: second}); s.keyedNight(writer.TableChange{After: keyed}) },
		func() {
			s.night(writer.TableChange{After: dimension(awkward, "t", "int"), Recreate: true})
			s.keyedNight(writer.TableChange{After: keyed})
		},
		func() { s.night(writer.TableChange{After: dimension(awkward, "t", "int", "more", "bool")}) },
	} {
		batch()
		s.mustApply(s.publish())
		s.mustHold(s.tables)
	}
	again := s.folders
	if !s.byScript {
		again = again[len(again)-1:]
	}
	for _, folder := range again {
		if applied, err := s.run(s.t.Context(), folder); applied || err != nil {
			s.t.Fatalf("%s again: applied %v, %v", folder, applied, err)
		}
	}
	s.mustHold(s.tables)
}

func TestHistory(t *testing.T) { onEveryTarget(t, func(_ *testing.T, s *site) { s.history() }) }

func TestHistoryInSchemaAndAsCSV(t *testing.T) {
	onEveryTarget(t, func(t *testing.T, s *site) {
		switch s.target.Dialect {
		case "sqlite":
			s.retarget("", "csv")
			s.night(writer.TableChange{After: dimension("d", "name", "text")})
			s.mustFail(s.publish(), "cannot safely load bulk_format: csv")
			return
		case "mysql":
			s.retarget(awkward+fmt.Sprint(s.byScript), "")
		default:
			s.retarget(awkward, "csv")
		}
		s.history()
	})
}

// The database file's name is also a qualifier in DuckDB.
func TestDuckDBSchemaNamedLikeItsFile(t *testing.T) {
	t.Parallel()
	s := &site{job: newJob(t, writer.Target{Dialect: "duckdb"}, 1), db: dbtest.Start(t, "duckdb"), byScript: true}
	s.retarget("warehouse", "")
	for range 2 {
		s.night(writer.TableChange{After: dimension("d", "name", "text")})
		s.mustApply(s.publish())
	}
	rows, err := s.db.Query("SELECT count(*) > 0 FROM warehouse.warehouse.d_current")
	if err != nil || rows[0] != "true" {
		t.Fatal(rows, err)
	}
}

func TestJobsShareADatabase(t *testing.T) {
	onEveryTarget(t, func(t *testing.T, s *site) {
		other := &site{job: newJob(t, s.target, 100), db: s.db, byScript: s.byScript}
		for range 2 {
			s.night(writer.TableChange{After: dimension("ours", "name", "text")})
			other.night(writer.TableChange{After: dimension("theirs", "name", "text")})
			s.mustApply(s.publish())
			other.mustApply(other.publish())
		}
		intruder := &site{job: newJob(t, s.target, 101), db: s.db, byScript: s.byScript}
		intruder.night(writer.TableChange{After: dimension("ours", "name", "text")})
		intruder.mustFail(intruder.publish(), "ours exists already")
		s.mustHold(s.tables)
		other.mustHold(other.tables)
	})
}

func TestAdoptedTables(t *testing.T) {
	const rest = `, durable_key integer, is_current char(1), flag smallint, real_flag boolean, name varchar(40), theirs integer DEFAULT 7)`
	create := map[string]string{
		"sqlite": "CREATE TABLE d (sk INTEGER PRIMARY KEY AUTOINCREMENT" + rest + `; CREATE TABLE "select" (id TEXT COLLATE NOCASE`,
		"duckdb": "CREATE TABLE d (sk integer PRIMARY KEY" + rest + `; CREATE TABLE "select" (id TEXT COLLATE NOCASE`,
		"mysql":  "CREATE TABLE d (sk integer AUTO_INCREMENT PRIMARY KEY" + rest + " CHARSET utf8mb4; CREATE TABLE `select` (id varchar(9) COLLATE utf8mb4_general_ci",
		"postgres": "CREATE TABLE d (sk integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY" + rest +
			`; CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level1', deterministic = false); CREATE TABLE "select" (id varchar(9) COLLATE blind`,
	}
	onEveryTarget(t, func(t *testing.T, s *site) {
		setup, override := create[s.target.Dialect]+", valid_from date, valid_to datetime(6), note text) CHARSET utf8mb4", ""
		if s.target.Dialect != "mysql" {
			setup = create[s.target.Dialect] + ", valid_from date, valid_to timestamp, note text)"
		}
		if s.target.Dialect == "postgres" {
			override = "OVERRIDING SYSTEM VALUE"
		}
		check(t, s.db.Exec(setup+"; INSERT INTO d (sk, durable_key, is_current, flag) "+override+" VALUES (9000, 9000, 'N', 1)"))
		d := dimension("d", "flag", "bool", "real_flag", "bool", "name", "text(30)")
		before := d
		before.View = nil
		s.tables["d"] = &model{Table: before, rows: []row{{
			"sk": integer(table.Int, 9000), "durable_key": integer(table.Int, 9000), "is_current": integer(table.Bool, 0), "flag": integer(table.Bool, 1),
		}}}
		// The first batch only adds rows, so that the one adopted row is still there to go by.
		m := s.change(writer.TableChange{After: d, Adopted: true})
		s.load(writer.Load{Op: writer.Insert, Set: m.schema()}, nil, s.versions(m, 20))
		for night := range 3 {
			if night > 0 {
				s.night(writer.TableChange{After: dimension("d", "flag", "bool", "real_flag", "bool", "name", "text(30)", "added", "text"), Adopted: true})
			}
			s.keyedNight(writer.TableChange{After: keyed, Adopted: true})
			s.mustApply(s.publish())
		}

		// Their flag keeps its own spelling, and their other column its default.
		m = s.tables["d"]
		schema := append(m.schema(), table.Field{Name: "theirs", Type: table.Of(table.Int)})
		schema[schema.Index("is_current")].Type = table.Of(table.Text)
		var rows, current []row
		for _, r := range m.rows {
			theirs := r.with(nil, nil)
			theirs["is_current"], theirs["theirs"] = text([]string{"N", "Y"}[r["is_current"].Ints[0]]), integer(table.Int, 7)
			if rows = append(rows, theirs); r.meets(&isCurrent) {
				current = append(current, theirs)
			}
		}
		check(t, s.compare("d", schema, rows))
		check(t, s.compare("d_current", schema, current))
		s.mustHold(map[string]*model{"select": s.tables["select"]})
	})
}
