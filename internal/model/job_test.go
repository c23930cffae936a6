package model

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// The columns that steer a feed have the same names in every source.
const (
	changedAt = "changed"
	sequence  = "seq"
	operation = "op"     // D deletes, X is ignored
	weight    = "weight" // an int that `where` wants positive, and that a bad row spoils
	spoiled   = "heavy"
)

type column struct {
	name, typ                string
	role                     string // key, type1, type2, type3, type6, fixed, or none
	optional                 bool
	ignoreCase, ignoreSpaces bool
}

func (c column) loose() bool  { return c.ignoreCase || c.ignoreSpaces }
func (c column) isText() bool { return strings.HasPrefix(c.typ, "text") }

// compared returns what counts of a value.
func (c column) compared(value string) string {
	if c.ignoreCase {
		value = strings.ToLower(value)
	}
	if c.ignoreSpaces {
		value = strings.Join(strings.Fields(value), "")
	}
	return value
}

type source struct {
	name        string
	columns     []column
	extract     string
	duplicates  string
	rejects     bool
	quotedEmpty bool
}

func (s source) has(name string) bool {
	return slices.ContainsFunc(s.columns, func(c column) bool { return c.name == name })
}

func (s source) full() bool { return s.extract == "full" || s.extract == "" && !s.has(operation) }

// archive reports whether revisions are filed by their own time, however late they come.
func (s source) archive() bool { return !s.full() && s.has(changedAt) }

type lookup struct {
	name, dimension, source string
	key                     []string
	at, returns, missing    string
}

// dimension takes its columns, and their roles, from its own source.
type dimension struct {
	name string
	source
	lookups           []lookup // each is a type 2 column
	where             bool
	deletes           string
	overwrite         string
	onFixedChange     string
	grain, first      string
	open, end         string
	meta              map[string]string // "false" drops
	unknown           row               // nil without an unknown member
	unknownByLookedUp bool
}

type fact struct {
	name    string
	sources []string
	lookups []lookup
	where   bool
	columns []string // with groupBy, none
	key     []string
	groupBy []string
}

// The derived column and the aggregates of every fact table that has any.
const (
	doubled    = "doubled"
	aggregates = "{total: sum(weight), lines: count(*), least: min(weight), most: max(doubled)}"
)

type jobFile struct {
	target     string
	dimensions []dimension
	feeds      []source // those that feed no dimension
	facts      []fact
}

func (j jobFile) sources() []source {
	var sources []source
	for _, d := range j.dimensions {
		sources = append(sources, d.source)
	}
	return append(sources, j.feeds...)
}

func (j jobFile) source(name string) source {
	sources := j.sources()
	return sources[slices.IndexFunc(sources, func(s source) bool { return s.name == name })]
}

func (j jobFile) tables() (names []string) {
	for _, d := range j.dimensions {
		names = append(names, d.name)
	}
	for _, f := range j.facts {
		names = append(names, f.name)
	}
	return names
}

// with returns the key or the attributes of the given roles, in the source's order.
func (d dimension) with(roles ...string) (columns []column) {
	for _, c := range d.columns {
		if slices.Contains(roles, c.role) {
			columns = append(columns, c)
		}
	}
	for _, l := range d.lookups {
		if slices.Contains(roles, "type2") {
			columns = append(columns, column{name: l.name, typ: "int", role: "type2"})
		}
	}
	return columns
}

var attributeRoles = []string{"type1", "type2", "type3", "type6", "fixed"}

func names(columns []column) (names []string) {
	for _, c := range columns {
		names = append(names, c.name)
	}
	return names
}

// shown returns the name of one of starload's own columns, which is "false" if it is dropped.
func (d dimension) shown(meta string) string { return cmp.Or(d.meta[meta], meta) }

func (d dimension) shows(meta string) bool { return d.meta[meta] != "false" }

func (d dimension) shownAll(metas ...string) (names []string) {
	for _, meta := range metas {
		if d.shows(meta) {
			names = append(names, d.shown(meta))
		}
	}
	return names
}

// drop is one file. A row has no entry for a column that the header lacks.
type drop struct {
	source string
	at     time.Time
	timed  bool // the name has a time of day
	sheet
}

func (d drop) file() string {
	layout := dateLayout
	if d.timed {
		layout = "20060102_150405"
	}
	return fmt.Sprintf("drops/%s_%s.csv", d.source, d.at.Format(layout))
}

// yaml collects lines of a job file, leaving out options that have no value.
type yaml struct{ strings.Builder }

func (y *yaml) option(name, value string) {
	if value != "" && value != "[]" && value != "{}" {
		fmt.Fprintf(y, "    %s: %s\n", name, value)
	}
}

func when(condition bool, value string) string {
	if condition {
		return value
	}
	return ""
}

func list(items []string) string { return "[" + strings.Join(items, ", ") + "]" }

func mapping(entries map[string]string) string {
	var items []string
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		if value := entries[name]; value != "" && value != "[]" {
			items = append(items, name+": "+value)
		}
	}
	return "{" + strings.Join(items, ", ") + "}"
}

func (j jobFile) String() string {
	y := &yaml{}
	fmt.Fprintf(y, "target: %s\nsources:\n", cmp.Or(j.target, "sqlite"))
	for _, s := range j.sources() {
		y.source(s)
	}
	y.WriteString("dimensions:\n")
	for _, d := range j.dimensions {
		y.dimension(d)
	}
	y.WriteString(when(len(j.facts) > 0, "facts:\n"))
	for _, f := range j.facts {
		fmt.Fprintf(y, "  %s:\n", f.name)
		y.option("source", list(f.sources))
		y.option("derive", mapping(row{doubled: weight + " * 2"}))
		y.steps(f.lookups, f.where)
		y.option("columns", list(f.columns))
		y.option("key", list(f.key))
		y.option("group_by", list(f.groupBy))
		y.option("aggregates", when(f.groupBy != nil, aggregates))
	}
	return y.String()
}

func (y *yaml) source(s source) {
	fmt.Fprintf(y, "  %s:\n    files: drops/%[1]s_{date}.csv\n    columns:\n", s.name)
	for _, c := range s.columns {
		y.option("  "+c.name, mapping(row{"type": `"` + c.typ + `"`, "optional": when(c.optional, "true")}))
	}
	y.option("extract", s.extract)
	y.option("changed_at", when(s.has(changedAt), changedAt))
	y.option("sequence", when(s.has(sequence), sequence))
	y.option("operation", when(s.has(operation), "{column: op, delete: [D], ignore: [X]}"))
	y.option("duplicates", s.duplicates)
	y.option("max_rejects", when(s.rejects, "100000"))
	y.option("quoted_empty", when(s.quotedEmpty, "text"))
}

func (y *yaml) steps(lookups []lookup, where bool) {
	y.WriteString(when(len(lookups) > 0, "    lookups:\n"))
	for _, l := range lookups {
		y.option("  "+l.name, mapping(row{
			"dimension": l.dimension, "source": l.source, "key": list(l.key), "at": l.at, "returns": l.returns,
			"missing": when(l.missing != "", `"`+l.missing+`"`),
		}))
	}
	y.option("where", when(where, weight+" > 0"))
}

func (y *yaml) dimension(d dimension) {
	fmt.Fprintf(y, "  %s:\n    source: %s\n    max_deletes: 100%%\n", d.name, d.source.name)
	for _, role := range append([]string{"key"}, attributeRoles...) {
		y.option(role, list(names(d.with(role))))
	}
	comparisons, unknown := row{}, row{}
	for _, c := range d.columns {
		if c.role != "" {
			comparisons[c.name] = list(strings.Fields(when(c.ignoreCase, "ignore_case ") + when(c.ignoreSpaces, "ignore_spaces")))
		}
	}
	for name, value := range d.unknown {
		unknown[name] = fmt.Sprintf("%q", value)
	}
	y.option("compare", mapping(comparisons))
	y.option("unknown", mapping(unknown))
	y.option("unknown", when(d.unknown != nil && len(d.unknown) == 0, "true"))
	y.option("deletes", d.deletes)
	y.option("overwrite", d.overwrite)
	y.option("on_fixed_change", d.onFixedChange)
	y.option("validity", mapping(row{"grain": d.grain, "first": d.first, "open": d.open, "end": d.end}))
	y.option("meta", mapping(d.meta))
	y.steps(d.lookups, d.where)
}
