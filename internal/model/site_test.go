package model

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/starload/starload/internal/dbtest"
	"github.com/starload/starload/internal/engine"
	"github.com/starload/starload/internal/job"
	"github.com/starload/starload/stage"
	"github.com/starload/starload/table"
)

func TestMain(m *testing.M) { os.Exit(dbtest.Main(m)) }

func setting(t *testing.T, name string, otherwise int) int {
	t.Helper()
	if os.Getenv(name) == "" {
		return otherwise
	}
	n, err := strconv.Atoi(os.Getenv(name))
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	return n
}

// trial is one seed's test. It keeps a transcript, to print if it fails.
type trial struct {
	*testing.T
	dice
	seed       int
	transcript strings.Builder
}

func forSeeds(t *testing.T, seeds int, test func(*trial)) {
	t.Parallel()
	first, last := 1, seeds*setting(t, "STARLOAD_ROUNDS", 1)
	if only := setting(t, "STARLOAD_SEED", 0); only > 0 {
		first, last = only, only
	}
	for seed := first; seed <= last; seed++ {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			t.Parallel()
			test(newTrial(t, seed))
		})
	}
}

func newTrial(t *testing.T, seed int) *trial {
	tr := &trial{T: t, dice: newDice(uint64(seed)), seed: seed}
	t.Cleanup(func() {
		const most = 20_000
		if text := tr.transcript.String(); t.Failed() {
			t.Logf("STARLOAD_SEED=%d keeps the files of this story:\n%s", seed, text[:min(len(text), most)])
		}
	})
	return tr
}

// unsynced is the real file system, less the waiting.
type unsynced struct{ stage.OS }

type unsyncedFile struct{ stage.File }

func (unsyncedFile) Sync() error      { return nil }
func (unsynced) SyncDir(string) error { return nil }

func (u unsynced) Create(path string, mode fs.FileMode) (stage.File, error) {
	f, err := u.OS.Create(path, mode)
	return unsyncedFile{f}, err
}

// site is a user's folder: a job file, drops, and what the engine makes of them.
type site struct {
	*trial
	jobFile
	dir     string
	kinds   map[string]table.Type // of every column that the job has had, by TABLE.COLUMN
	limits  *stage.Limits         // nil for random ones
	applied int                   // the batch folders that a database has had, or will not need
}

func (t *trial) newSite(j jobFile) *site { return t.siteIn(t.tempDir(), j) }

func (t *trial) siteIn(dir string, j jobFile) *site {
	s := &site{trial: t, kinds: map[string]table.Type{}, dir: dir}
	s.must(os.Mkdir(s.path("drops"), 0o700))
	if j.dimensions != nil {
		s.setJob(j)
	}
	return s
}

func (t *trial) tempDir() string {
	dir, err := os.MkdirTemp("/dev/shm", "starload-model")
	switch {
	case err != nil:
		return t.TempDir()
	case os.Getenv("STARLOAD_SEED") != "":
		t.Log("keeping", dir)
	default:
		t.Cleanup(func() { os.RemoveAll(dir) })
	}
	return dir
}

func (t *trial) must(err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (t *trial) same(what string, got, want sheet) {
	t.Helper()
	if report := difference(got, want); report != "" {
		t.Fatalf("%s: %s", what, report)
	}
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

func (s *site) write(name, text string) {
	s.Helper()
	fmt.Fprintf(&s.transcript, "-- %s --\n%s", s.path(name), text)
	s.must(os.WriteFile(s.path(name), []byte(text), 0o600))
}

func (s *site) setJob(j jobFile) {
	s.Helper()
	s.jobFile = j
	s.writeJob(j.String())
}

func (s *site) writeJob(text string) {
	s.Helper()
	s.write("starload.yaml", text)
	compiled, err := job.Load(s.path("starload.yaml"), nil)
	s.must(err)
	for _, t := range compiled.Tables {
		target := job.FactTable(t.Name, t.Columns)
		if t.Shape != nil {
			target = t.Shape.Table()
		}
		for _, c := range target.Columns {
			s.kinds[t.Name+"."+c.Name] = c.Type
		}
	}
}

func (s *site) deliver(drops ...drop) {
	s.Helper()
	for _, d := range drops {
		respelled := sheet{names: d.names}
		columns := s.source(d.source).columns
		for _, r := range d.rows {
			other := row{}
			for _, name := range d.names {
				other[name] = r[name]
			}
			for _, c := range columns {
				if r[c.name] != "" && c.name != weight {
					other[c.name] = s.respell(r[c.name], c.typ)
				}
			}
			respelled.rows = append(respelled.rows, other)
		}
		s.write(d.file(), respelled.String())
	}
}

// config draws new limits for each command, as they must never matter.
func (s *site) config(command string) engine.Config {
	limits := stage.Limits{
		Threads: pick(s.dice, 1, 2, 3, 8), Memory: pick[int64](s.dice, 300, 20_000, 1<<20, 1<<28, 1<<28), Grain: pick(s.dice, 64, 300, 4096, 4096, 0),
	}
	if s.limits != nil {
		limits = *s.limits
	}
	fmt.Fprintf(&s.transcript, "$ %s %+v\n", command, limits)
	return engine.Config{JobFile: s.path("starload.yaml"), Limits: limits, FS: unsynced{}, Note: func(string) {}, Report: func(*engine.Summary) {}}
}

func (s *site) run(drops ...drop) {
	s.Helper()
	s.deliver(drops...)
	s.must(engine.Run(s.Context(), s.config("run")))
}

func (s *site) replay(without ...string) {
	s.Helper()
	s.must(engine.Replay(s.Context(), s.config(fmt.Sprint("replay without ", without)), without))
}

func (s *site) verify() {
	s.Helper()
	s.must(engine.Verify(s.Context(), s.config("verify")))
}

func (s *site) export(name string) sheet {
	s.Helper()
	var text bytes.Buffer
	s.must(engine.Export(s.Context(), s.config("export "+name), name, engine.ExportOptions{Format: "csv"}, &text))
	return parseCSV(text.String())
}

func (s *site) equalsModel(w *warehouse) {
	s.Helper()
	for _, d := range s.dimensions {
		var open []string
		if slices.ContainsFunc(d.with("type1", "type3", "type6"), func(c column) bool { return c.optional }) {
			open = d.shownAll("updated_at") // whether NULL over no value at all is an update
		}
		s.same(d.name, s.export(d.name).without(open...), w.export(d.name).without(open...))
	}
	for _, f := range s.facts {
		got, want := s.export(f.name), w.exportFact(f)
		if f.key != nil { // a row that comes again unchanged keeps its batch
			got, want = got.without("batch_id"), want.without("batch_id")
		}
		s.same(f.name, got.sorted(), want.sorted())
	}
}

func (s *site) batchFolders() []string {
	folders, _ := filepath.Glob(s.path("out/[0-9]*"))
	return folders
}

// applyTo brings a database up to date, by the scripts or else by the engine.
func (s *site) applyTo(db *dbtest.DB, byScript bool) {
	s.Helper()
	pending := s.batchFolders()[s.applied:]
	if s.applied += len(pending); !byScript && db.Dialect != "duckdb" {
		s.must(engine.Apply(s.Context(), s.config("apply"), db.URL()))
		return
	}
	for _, folder := range pending {
		if output, err := db.RunScript(folder); err != nil {
			s.Fatalf("%s: %v\n%s", folder, err, output)
		}
	}
}

func (s *site) equalsDatabase(db *dbtest.DB, tables ...string) {
	s.Helper()
	for _, name := range tables {
		want := s.export(name)
		var schema table.Schema
		for _, c := range want.names {
			schema = append(schema, table.Field{Name: c, Type: s.kinds[name+"."+c]})
		}
		lines, err := db.Dump(name, schema)
		s.must(err)
		got := parseCSV(strings.Join(slices.Concat([]string{strings.Join(want.names, ",")}, lines, []string{""}), "\n"))
		s.same(name+" in "+db.Dialect, got.sorted(), want.sorted())
	}
}

// database gives each dialect, by script and by the engine, its turn among the seeds.
func (t *trial) database(turn int) (db *dbtest.DB, byScript bool) {
	n := len(dbtest.Dialects)
	return dbtest.Start(t.T, dbtest.Dialects[(t.seed+turn)%n]), t.seed/n%2 == 0
}
