package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/starload/starload/internal/dbtest"
	"github.com/starload/starload/internal/job"
	"github.com/starload/starload/stage"
)

type withDatabases struct{ *testing.M }

func (m withDatabases) Run() int { return dbtest.Main(m.M) }

func TestMain(m *testing.M) {
	testscript.Main(withDatabases{m}, map[string]func(){"starload": main})
}

// TestScripts runs testdata/script, whose README lists the commands. The scripts named
// case_* run once for each database.
func TestScripts(t *testing.T) {
	for _, dialect := range dbtest.Dialects {
		pattern := "case_*.txt"
		if dialect == "sqlite" {
			pattern = "*.txt"
		}
		t.Run(dialect, func(t *testing.T) {
			files, err := filepath.Glob(filepath.Join("testdata", "script", pattern))
			if err != nil {
				t.Fatal(err)
			}
			testscript.Run(t, testscript.Params{
				Files:     files,
				Setup:     func(env *testscript.Env) error { return setUp(env, dialect) },
				Condition: func(name string) (bool, error) { return name == dialect, nil },
				Cmds: map[string]func(*testscript.TestScript, bool, []string){
					"put": plain(put), "edit": plain(edit), "exits": plain(exits), "rows": plain(rows), "lock": plain(lock), "damage": plain(damage),
					"client": plain(client), "delivered": plain(delivered), "sql": plain(sql), "facts": plain(facts),
				},
			})
		})
	}
}

const warehouseKey = "warehouse"

// warehouse is a script's database.
type warehouse struct {
	*dbtest.DB
	applied int
}

func setUp(env *testscript.Env, dialect string) error {
	db := dbtest.Start(env.T().(testing.TB), dialect)
	env.Values[warehouseKey] = &warehouse{DB: db}
	env.Setenv("DATABASE", db.URL())
	fixtures, err := filepath.Abs("../../fixtures")
	if env.Setenv("FIXTURES", fixtures); err != nil || dialect == "sqlite" {
		return err
	}
	file := filepath.Join(env.WorkDir, "starload.yaml")
	text, err := os.ReadFile(file)
	return errors.Join(err, os.WriteFile(file, append([]byte("target: "+dialect+"\n"), text...), 0o666))
}

func warehouseOf(ts *testscript.TestScript) *warehouse { return ts.Value(warehouseKey).(*warehouse) }

// plain makes a command that cannot be negated.
func plain(command func(*testscript.TestScript, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated {
			ts.Fatalf("this command takes no !")
		}
		command(ts, args)
	}
}

var numberRange = regexp.MustCompile(`^(\d+)\.\.(\d+)(.*)`)

// lines spells out arguments that stand for several lines.
func lines(ts *testscript.TestScript, args []string) (all []string) {
	for _, arg := range args {
		if file, isFile := strings.CutPrefix(arg, "@"); isFile {
			all = append(all, splitLines(ts.ReadFile(file))...)
		} else if m := numberRange.FindStringSubmatch(arg); m != nil {
			first, _ := strconv.Atoi(m[1])
			last, _ := strconv.Atoi(m[2])
			for n := first; n <= last; n++ {
				all = append(all, fmt.Sprint(n)+m[3])
			}
		} else {
			all = append(all, arg)
		}
	}
	return all
}

func splitLines(text string) []string { return strings.Split(strings.TrimSuffix(text, "\n"), "\n") }

func expect(ts *testscript.TestScript, what string, got, want []string) {
	if !slices.Equal(got, want) {
		ts.Fatalf("%s has\n\t%s\nwant\n\t%s", what, strings.Join(got, "\n\t"), strings.Join(want, "\n\t"))
	}
}

func put(ts *testscript.TestScript, args []string) {
	file := ts.MkAbs(args[0])
	ts.Check(os.MkdirAll(filepath.Dir(file), 0o777))
	ts.Check(os.WriteFile(file, []byte(strings.Join(lines(ts, args[1:]), "\n")+"\n"), 0o666))
}

func edit(ts *testscript.TestScript, args []string) {
	escapes := strings.NewReplacer(`\n`, "\n", `\xe9`, "\xe9")
	text, old := ts.ReadFile(args[0]), escapes.Replace(args[1])
	if n := strings.Count(text, old); n != 1 {
		ts.Fatalf("%s has %q %d times", args[0], old, n)
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(strings.Replace(text, old, escapes.Replace(args[2]), 1)), 0o666))
}

func damage(ts *testscript.TestScript, args []string) {
	files, _ := filepath.Glob(ts.MkAbs(args[0]))
	if len(files) == 0 {
		ts.Fatalf("no file matches %s", args[0])
	}
	content := []byte(ts.ReadFile(files[0]))
	content[len(content)/2] ^= 1
	ts.Check(os.WriteFile(files[0], content, 0o666))
	ts.Setenv("DAMAGED", filepath.Base(files[0]))
}

func exits(ts *testscript.TestScript, args []string) {
	var exit *exec.ExitError
	if err := ts.Exec("starload", args[1:]...); !errors.As(err, &exit) || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("want exit status %s, got %v", args[0], err)
	}
}

func lock(ts *testscript.TestScript, _ []string) {
	store, err := stage.OpenForWriting(stage.OS{}, ts.MkAbs(".starload"), "run")
	ts.Check(err)
	ts.Defer(func() { store.Close() })
}

// csvField keeps a field's quotes, which tell the empty string from NULL.
var csvField = regexp.MustCompile(`((?:"[^"]*")+|[^,]*),`)

// exported returns some columns of what export prints.
func exported(ts *testscript.TestScript, columns []string, args ...string) (rows []string) {
	ts.Check(ts.Exec("starload", append([]string{"export"}, args...)...))
	printed := splitLines(ts.ReadFile("stdout"))
	header := strings.Split(printed[0], ",")
	for _, line := range printed[1:] {
		fields, picked := csvField.FindAllStringSubmatch(line+",", -1), []string{}
		for _, column := range columns {
			if !slices.Contains(header, column) {
				ts.Fatalf("the export has no column %s", column)
			}
			picked = append(picked, fields[slices.Index(header, column)][1])
		}
		rows = append(rows, strings.Join(picked, ","))
	}
	return rows
}

func rows(ts *testscript.TestScript, args []string) {
	var flags []string
	for ; strings.HasPrefix(args[0], "-"); args = args[1:] {
		flags = append(flags, "-"+args[0])
	}
	got := exported(ts, strings.Split(args[1], ","), append(flags, args[0])...)
	for i := range got {
		got[i] = strings.ReplaceAll(got[i], " 00:00:00", "")
	}
	expect(ts, args[0], got, lines(ts, args[2:]))
}

func client(ts *testscript.TestScript, args []string) {
	printed, err := warehouseOf(ts).RunScript(ts.MkAbs(args[0]))
	fmt.Fprint(ts.Stdout(), printed)
	ts.Check(err)
}

func loadJob(ts *testscript.TestScript) *job.Job {
	j, err := job.Load(ts.MkAbs("starload.yaml"), nil)
	ts.Check(err)
	return j
}

func delivered(ts *testscript.TestScript, _ []string) {
	w := warehouseOf(ts)
	batches, _ := filepath.Glob(ts.MkAbs("out/[0-9]*"))
	for ; w.applied < len(batches); w.applied++ {
		if printed, err := w.RunScript(batches[w.applied]); err != nil {
			ts.Fatalf("%s: %v\n%s", batches[w.applied], err, printed)
		}
	}
	for _, t := range loadJob(ts).Tables {
		if !t.Fact {
			schema := t.Shape.Schema()
			got, err := w.Dump(t.Name, schema)
			ts.Check(err)
			expect(ts, "the database's "+t.Name, got, slices.Sorted(slices.Values(exported(ts, schema.Names(), t.Name))))
		}
	}
}

func facts(ts *testscript.TestScript, args []string) {
	all := append(slices.Clone(loadJob(ts).Table(args[0]).Columns), job.BatchID)
	var picked []int
	for name := range strings.SplitSeq(args[1], ",") {
		picked = append(picked, all.Index(name))
	}
	got, err := warehouseOf(ts).Dump(args[0], all.Pick(picked))
	ts.Check(err)
	expect(ts, args[0], got, lines(ts, args[2:]))
}

func sql(ts *testscript.TestScript, args []string) {
	printed, err := warehouseOf(ts).Query(args[0])
	ts.Check(err)
	fmt.Fprintln(ts.Stdout(), strings.Join(printed, "\n"))
}
