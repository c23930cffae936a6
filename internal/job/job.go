package job

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/reader"
	"github.com/starload/starload/table"
	"github.com/starload/starload/writer"
)

// Job is a checked and compiled job file.
type Job struct {
	File    *File
	Dir     string // that paths are relative to
	Target  writer.Target
	Sources []*Source
	Tables  []*Table // each after those that it looks up

	origin
	variables map[string]*table.Vector
}

// Table is a dimension or a fact table.
type Table struct {
	Name  string
	Fact  bool
	Flows []*Flow // one for each source
	// Shape is nil for facts that are only appended.
	Shape *dimension.Shape
	// Schema is the columns that the flows deliver: a shape's revision, a fact's columns,
	// or, with aggregates, its groups and then the argument of each.
	Schema table.Schema

	MaxDeletes     Share
	RejectFixed    bool
	Unknown        dimension.Values // nil without an unknown member
	Days           *[2]int64        // a calendar's first and last
	Returns        []string         // what lookups ask of it, beyond its keys
	ReturnsDurable bool

	Grouping *Grouping
	Columns  table.Schema // of a fact table, without batch_id
}

// Load reads a job file. set replaces the values of variables.
func Load(file string, set map[string]string) (*Job, error) {
	f, err := os.Open(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, &Error{file, 0, "there is no such job file. Name one with -f, or write one with `starload init FILE`"}
	}
	var text []byte
	if err == nil {
		defer f.Close()
		text, err = io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(transform.Nop)), maxFileSize+1))
	}
	if err != nil {
		return nil, &Error{file, 0, err.Error()}
	}
	if len(text) > maxFileSize {
		return nil, &Error{file, 0, "it is larger than 1 MiB, which a job file may not be"}
	}
	decoded, where, err := decode(file, bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")))
	if err != nil {
		return nil, err
	}
	j, err := compile(decoded, filepath.Dir(file), where, set)
	if err != nil {
		return nil, err
	}
	return j, j.checkFolders()
}

// Recorded returns the part of the job that decides what the tables hold. It has no
// credentials, and no paths.
func (j *Job) Recorded() []byte {
	text, _ := json.Marshal(j.recorded()) // plain data
	return text
}

func (j *Job) recorded() File {
	recorded := File{Target: j.File.Target, Variables: j.File.Variables, Sources: slices.Clone(j.File.Sources), Dimensions: j.File.Dimensions, Facts: j.File.Facts}
	for i := range recorded.Sources {
		s := &recorded.Sources[i]
		s.Files, s.Ready, s.Parts, s.After = "-", "", 0, nil
	}
	return recorded
}

// FromRecord compiles what Recorded returned.
func FromRecord(file *File, set map[string]string) (*Job, error) {
	return compile(file, "", origin{file: "the job file of an earlier batch"}, set)
}

// With returns the job with other values for its variables. Those it lacks are passed over.
func (j *Job) With(set map[string]string) (*Job, error) {
	known := maps.Clone(set)
	maps.DeleteFunc(known, func(name, _ string) bool { return j.variables[name] == nil })
	return compile(j.File, j.Dir, j.origin, known)
}

// Path resolves a path of the job file.
func (j *Job) Path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(j.Dir, name)
}

// StateDir returns the state folder.
func (j *Job) StateDir() string { return j.Path(cmp.Or(j.File.State, ".starload")) }

// OutDir returns the folder of batches.
func (j *Job) OutDir() string { return j.Path(cmp.Or(j.File.Out, "out")) }

// Resolved returns a path in full, through the links in the part of it that exists.
func Resolved(name string) string {
	name, _ = filepath.Abs(name)
	if target, err := filepath.EvalSymlinks(name); err == nil {
		return target
	}
	if dir := filepath.Dir(name); dir != name {
		return filepath.Join(Resolved(dir), filepath.Base(name))
	}
	return name
}

// Within reports whether a path is a folder or lies below it.
func Within(name, folder string) bool {
	rest, err := filepath.Rel(Resolved(folder), Resolved(name))
	return err == nil && filepath.IsLocal(rest)
}

// checkFolders keeps users' files out of the state folder, where unknown files are swept away.
func (j *Job) checkFolders() error {
	state := j.StateDir()
	holdsDrops := slices.ContainsFunc(j.Sources, func(s *Source) bool { return Within(j.Path(s.Files), state) })
	if holdsDrops || Within(j.Dir, state) || Resolved(j.OutDir()) == Resolved(state) {
		return j.fail(path{"state"}, "the state needs a folder of its own, apart from the job file, the drops and `out`")
	}
	return nil
}

// Source returns the named source, or nil.
func (j *Job) Source(name string) *Source {
	return find(j.Sources, func(s *Source) bool { return s.Name == name })
}

// Table returns the named table, or nil.
func (j *Job) Table(name string) *Table {
	return find(j.Tables, func(t *Table) bool { return t.Name == name })
}

func find[T any](list []*T, match func(*T) bool) *T {
	if i := slices.IndexFunc(list, match); i >= 0 {
		return list[i]
	}
	return nil
}

func names[T any](list []T, name func(T) string) (names []string) {
	for _, item := range list {
		names = append(names, name(item))
	}
	return names
}

// SourceNames lists the sources.
func (j *Job) SourceNames() []string {
	return names(j.Sources, func(s *Source) string { return s.Name })
}

// TableNames lists the tables.
func (j *Job) TableNames() []string { return names(j.Tables, func(t *Table) string { return t.Name }) }

func compile(file *File, dir string, where origin, set map[string]string) (*Job, error) {
	j := &Job{File: file, Dir: dir, origin: where}
	j.Target = writer.Target{Dialect: cmp.Or(file.Target, "sqlite"), Schema: file.Schema, BulkFormat: file.BulkFormat}
	if err := j.Target.Check(); err != nil {
		return nil, j.fail(path{"target"}, "%v", err)
	}
	if len(file.Dimensions)+len(file.Facts) == 0 {
		return nil, j.fail(nil, "it has no `dimensions` and no `facts`")
	}
	for _, step := range []func() error{func() error { return j.compileVariables(set) }, j.compileSources, j.compileTables} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return j, nil
}

var (
	wholeNumber   = regexp.MustCompile(`^-?(0|[1-9]\d{0,17})$`)
	decimalNumber = regexp.MustCompile(`^-?\d{1,12}\.(\d{1,18})$`)
)

// typeOf gives a variable without a declared type the one that YAML would.
func (v Variable) typeOf() (table.Type, error) {
	text := v.Value.Text
	switch m := decimalNumber.FindStringSubmatch(text); {
	case v.Type != "":
		return table.ParseType(v.Type)
	case v.Value.Quoted:
	case wholeNumber.MatchString(text):
		return table.Of(table.Int), nil
	case m != nil:
		return table.DecimalOf(12+max(6, len(m[1])), max(6, len(m[1]))), nil
	case strings.EqualFold(text, "true") || strings.EqualFold(text, "false"):
		return table.Of(table.Bool), nil
	}
	return table.Type{}, nil
}

// Constant reads one value of a type.
func Constant(text string, t table.Type) (*table.Vector, error) {
	v := table.NewVector(t)
	if t == (table.Type{}) {
		v.AppendBytes([]byte(text))
		return v, nil
	}
	return v, reader.ParseValue(text, v)
}

func (j *Job) compileVariables(set map[string]string) error {
	j.variables = map[string]*table.Vector{}
	for _, v := range j.File.Variables {
		at := path{"variables", v.Name}
		t, err := v.typeOf()
		if err != nil {
			return j.fail(at, "%v", err)
		}
		text, replaced := set[v.Name]
		if !replaced {
			text = v.Value.Text
		}
		if j.variables[v.Name], err = Constant(text, t); err != nil {
			return j.fail(at, "%q is not of the variable's type, %s: %v", text, t, err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(set)) {
		if j.variables[name] == nil {
			return j.fail(nil, "--set names %q, which is not under `variables`. %s", name, Suggest(name, slices.Sorted(maps.Keys(j.variables))))
		}
	}
	return nil
}

// inOrder sorts names so that each comes after those that it needs. It returns a cycle, if there is one.
func inOrder(all []string, needs func(name string) []string) (sorted, cycle []string) {
	var visit func(name string, trail []string)
	visit = func(name string, trail []string) {
		if i := slices.Index(trail, name); i >= 0 && cycle == nil {
			cycle = append(slices.Clone(trail[i:]), name)
		}
		if cycle != nil || slices.Contains(sorted, name) || !slices.Contains(all, name) {
			return
		}
		for _, needed := range needs(name) {
			visit(needed, append(trail, name))
		}
		sorted = append(sorted, name)
	}
	for _, name := range all {
		visit(name, nil)
	}
	return sorted, cycle
}

func (j *Job) compileTables() error {
	dimensions := map[string]*DimensionFile{}
	for i := range j.File.Dimensions {
		dimensions[j.File.Dimensions[i].Name] = &j.File.Dimensions[i]
	}
	order, cycle := inOrder(names(j.File.Dimensions, func(d DimensionFile) string { return d.Name }), func(name string) []string {
		return names(dimensions[name].Lookups, func(l LookupFile) string { return l.Dimension })
	})
	if cycle != nil {
		return j.fail(path{"dimensions", cycle[0], "lookups"}, "the lookups form a cycle: %s", strings.Join(cycle, " -> "))
	}
	for _, name := range order {
		if err := j.addTable(path{"dimensions", name}, func(at path) (*Table, error) { return j.compileDimension(dimensions[name], at) }); err != nil {
			return err
		}
	}
	for i, f := range j.File.Facts {
		if err := j.addTable(path{"facts", f.Name}, func(at path) (*Table, error) { return j.compileFact(&j.File.Facts[i], at) }); err != nil {
			return err
		}
	}
	return nil
}

// Clash reports whether a database could take two tables, or one and the other's view, for the same.
func Clash(a, b string) bool {
	return strings.EqualFold(a, b) || strings.EqualFold(a+"_current", b) || strings.EqualFold(b+"_current", a)
}

func (j *Job) addTable(at path, compile func(path) (*Table, error)) error {
	t, err := compile(at)
	if err != nil {
		return err
	}
	for _, other := range j.Tables {
		if Clash(other.Name, t.Name) {
			return j.fail(at, "the name clashes with that of %s or its view. Rename one of them", other.Name)
		}
	}
	target := FactTable(t.Name, t.Columns)
	if t.Shape != nil {
		target = t.Shape.Table()
	}
	for i, c := range target.Columns {
		if strings.HasPrefix(c.Name, dimension.ReservedPrefix) || slices.ContainsFunc(target.Columns[:i], func(o writer.Column) bool { return o.Name == c.Name }) {
			return j.fail(at, "two of its columns would be named %q. Give yours another name, with `from` for the header, or rename starload's under `meta`", c.Name)
		}
	}
	if err := j.Target.CheckTable(target); err != nil {
		return j.fail(at, "%v", err)
	}
	j.Tables = append(j.Tables, t)
	return nil
}
