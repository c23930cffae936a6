package writer

import (
	"fmt"
	"slices"
	"strings"

	"github.com/starload/starload/table"
)

// stagedLoad is a Load as its steps are written. In statements, t is the user's table
// and s holds the rows of the file.
type stagedLoad struct {
	Load
	table     *tableChange
	schema    table.Schema // the columns of the file
	source    string       // the temporary table; empty until the file is staged
	values    []string     // an expression for each column of the file
	condition string       // true where a row of t matches a row of s
	names     []string     // the Set columns, quoted
}

func stageColumn(i int) string { return fmt.Sprintf("c%d", i+1) }

// stageColumns declares the temporary table's columns.
func (l *stagedLoad) stageColumns(typeOf func(i int, t table.Type) string) []string {
	columns := make([]string, len(l.schema))
	for i, f := range l.schema {
		columns[i] = stageColumn(i) + " " + typeOf(i, f.Type)
	}
	return columns
}

// failIfDamaged checks a staged file.
func (s *script) failIfDamaged(l *stagedLoad, condition string) {
	s.fail(condition, "%s is missing, cut short or changed (rows written: %d, bytes: %d)", l.File.Name, l.File.Rows, l.File.Bytes)
}

func (l *stagedLoad) wrongCount(from string) string {
	return fmt.Sprintf("(SELECT COUNT(*) FROM %s) <> %d", from, l.File.Rows)
}

// unexpectedRows is the message for a statement that matched too few rows or too many.
func (l *stagedLoad) unexpectedRows() string {
	return fmt.Sprintf("the rows of %s are not as expected: %s should affect %d of them, so something else has changed the table",
		l.table.After.Name, l.File.Name, l.Affects)
}

func (s *script) stageLoads(t *tableChange) {
	for i, load := range t.Loads {
		l := &stagedLoad{Load: load, table: t, schema: load.fileSchema()}
		if l.Op == Insert {
			l.Affects = l.File.Rows
		}
		for c, f := range l.schema {
			value := "s." + stageColumn(c)
			if s.readStaged != nil {
				value = s.readStaged(value, f.Type)
			}
			l.values = append(l.values, value)
		}
		for _, f := range l.Set {
			l.names = append(l.names, s.quote(f.Name))
		}
		t.loads = append(t.loads, l)
		if l.File.Digest != "" {
			s.forClientOnly(func() { s.checkDigest(s, l) })
		}
		if direct := i == 0 && t.fresh && l.Op == Insert && s.fill != nil && s.plan.Target.BulkFormat == ""; !direct {
			s.stage(s, l)
		}
	}
}

func (s *script) applyLoads(t *tableChange) {
	loads := t.loads
	if t.fresh && s.startChanges == nil {
		for len(loads) > 0 && loads[0].Op == Insert {
			s.applyLoad(loads[0])
			loads = loads[1:]
		}
		s.complete(t)
	}
	for _, l := range loads {
		s.applyLoad(l)
	}
}

func (s *script) applyLoad(l *stagedLoad) {
	t := l.table
	if l.source == "" {
		s.fill(s, l)
		return
	}
	var conditions []string
	for i, f := range l.Match {
		column, value := "t."+s.quote(f.Name), l.values[i]
		switch {
		case f.Type.Kind == table.Bool && t.Adopted:
			conditions = append(conditions, fmt.Sprintf("(%s = %s AND %s OR %[1]s = %[4]s AND %s)",
				value, s.bools[0], s.flagEquals(column, 0), s.bools[1], s.flagEquals(column, 1)))
		case f.Type.Kind == table.Text:
			// The plain comparison can use the index, and the second has the last word.
			conditions = append(conditions, column+" = "+value, s.sameBytes(column, value))
		default:
			conditions = append(conditions, column+" = "+value)
		}
	}
	if l.Guard != nil {
		conditions = append(conditions, s.condition(t, "t.", *l.Guard))
	}
	l.condition = strings.Join(conditions, " AND ")
	for i, f := range l.Set {
		if value := &l.values[len(l.Match)+i]; f.Type.Kind == table.Bool && t.Adopted {
			*value = s.spellFlag(t, f.Name, *value)
		}
	}

	var statement string
	switch l.Op {
	case Update:
		statement = s.update(l)
	case Delete:
		statement = s.delete(l)
	default:
		statement = s.insert(l)
	}
	if s.change != nil {
		s.change(s, l, statement)
		return
	}
	if l.Op != Insert {
		s.fail(fmt.Sprintf("(SELECT COUNT(*) FROM %s) <> %d", l.join(), l.Affects), "%s", l.unexpectedRows())
	}
	s.run("%s", statement)
}

// insert is the statement of an Insert or a Copy.
func (s *script) insert(l *stagedLoad) string {
	names, values := slices.Clone(l.names), slices.Clone(l.values[len(l.Match):])
	from, clause := l.source+" AS s", ""
	if l.Op == Copy {
		from = l.join()
		for _, c := range l.table.After.Columns {
			if l.Set.Index(c.Name) < 0 {
				names, values = append(names, s.quote(c.Name)), append(values, "t."+s.quote(c.Name))
			}
		}
	}
	if l.table.Adopted {
		clause = s.insertClause
	}
	return fmt.Sprintf("INSERT INTO %s (%s)%s\nSELECT %s\nFROM %s", l.table.name, strings.Join(names, ", "), clause, strings.Join(values, ", "), from)
}

func (l *stagedLoad) join() string {
	return fmt.Sprintf("%s AS s JOIN %s AS t ON %s", l.source, l.table.name, l.condition)
}

func (l *stagedLoad) assignments(alias string) string {
	parts := make([]string, len(l.names))
	for i, name := range l.names {
		parts[i] = alias + name + " = " + l.values[len(l.Match)+i]
	}
	return strings.Join(parts, ", ")
}

// flagSpellings are the ways in which an adopted table may write false and true.
var flagSpellings = [][2]string{
	{"0", "1"}, {"n", "y"}, {"f", "t"}, {"no", "yes"}, {"false", "true"},
	{"N", "Y"}, {"F", "T"}, {"NO", "YES"}, {"FALSE", "TRUE"}, {"No", "Yes"}, {"False", "True"},
}

func (s *script) flagText(column string) string {
	return "RTRIM(" + fmt.Sprintf(s.asText, column) + ")"
}

// flagEquals compares a column of an adopted table with a bool, whatever its type.
func (s *script) flagEquals(column string, value int64) string {
	return fmt.Sprintf("%s IN (%s)", s.flagText(column), joinMapped(flagSpellings, func(pair [2]string) string { return singleQuoted(pair[value]) }))
}

// spellFlag turns a bool into what a column of an adopted table holds for it, going
// by a value that the column has already, or else into 0 or 1.
func (s *script) spellFlag(t *tableChange, name, value string) string {
	words := t.flags[name]
	if words == "" {
		text := s.columnType(table.Type{Length: 5})
		words = s.createTemp(s, s.workName("flag"), []string{"if_false " + text, "if_true " + text})
		var pairs []string
		for _, pair := range flagSpellings {
			pairs = append(pairs, fmt.Sprintf("SELECT '%s' AS if_false, '%s' AS if_true", pair[0], pair[1]))
		}
		column := s.quote(name)
		sample := fmt.Sprintf(s.firstRow, fmt.Sprintf("%s AS word FROM %s WHERE %s IS NOT NULL", s.flagText(column), t.name, column))
		s.run("INSERT INTO %s SELECT COALESCE(MAX(if_false), '0'), COALESCE(MAX(if_true), '1')\nFROM (%s) AS known\nJOIN (SELECT %s) AS seen ON %s OR %s",
			words, strings.Join(pairs, " UNION ALL "), sample, s.sameBytes("word", "if_false"), s.sameBytes("word", "if_true"))
		if t.flags == nil {
			t.flags = map[string]string{}
		}
		t.flags[name] = words
	}
	spelled := fmt.Sprintf("(SELECT CASE %s WHEN %s THEN if_false WHEN %s THEN if_true END FROM %s)", value, s.bools[0], s.bools[1], words)
	if s.asColumn != nil {
		return s.asColumn(spelled, t.name, name)
	}
	return spelled
}
