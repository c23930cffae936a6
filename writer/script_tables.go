package writer

import (
	"fmt"
	"slices"
	"strings"

	"github.com/starload/starload/table"
)

func (s *script) newTableChange(change TableChange) *tableChange {
	if change.Adopted && change.Before == nil {
		before := change.After
		before.View = nil
		change.Before = &before
	}
	t := &tableChange{TableChange: change, name: s.qualify(change.After.Name), fresh: change.Before == nil || change.Recreate}
	t.Adopted = t.Adopted && !t.fresh
	return t
}

func (t *tableChange) hadView() bool { return t.Before != nil && t.Before.View != nil }

// checkPresence makes sure that the target has the table if, and only if, it should.
func (s *script) checkPresence(t *tableChange) {
	const taken = "%s exists already, and not from this job: drop it, use another name or schema, or see `starload adopt`"
	name := t.After.Name
	if t.Before == nil {
		s.fail(s.exists(s, name), taken, name)
	} else if !t.Recreate {
		s.fail("NOT ("+s.exists(s, name)+")", "the table %s is missing", name)
	}
	if t.After.View != nil && !t.hadView() {
		foreign := s.exists(s, t.After.viewName())
		// Where another job has been, a table that needs no new column is taken to be its work, view and all.
		if t.Adopted && len(t.Before.Columns) == len(t.After.Columns) {
			foreign = fmt.Sprintf("(%s) AND NOT EXISTS (SELECT 1 FROM %s WHERE job <> %s)", foreign, s.ledger, s.literal(s.plan.Job))
			t.inheritsView = true
		}
		s.fail(foreign, "%s exists already, and starload needs that name for a view: rename or drop it", t.After.viewName())
	}
	if t.RowsBefore != nil && t.Before != nil {
		s.fail(fmt.Sprintf("(SELECT COUNT(*) FROM %s) <> %d", t.name, *t.RowsBefore),
			"%s should have %d rows before this batch: something else has changed it", name, *t.RowsBefore)
	}
}

// define creates or alters the table. A new table's indexes and view wait for its rows.
func (s *script) define(t *tableChange) {
	switch {
	case !t.fresh:
		s.alter(t)
		return
	case t.Before != nil && s.startChanges == nil:
		s.dropView(t)
		s.run("DROP TABLE IF EXISTS %s", t.name)
	}
	s.createTable(s, t)
}

func (s *script) alter(t *tableChange) {
	var added, widened []Column
	for _, c := range t.After.Columns {
		if old := t.Before.column(c.Name); old == nil {
			added = append(added, c)
		} else if old.Type != c.Type {
			widened = append(widened, c)
		}
	}
	// kept reports whether an index can stay, given the list of the other side.
	kept := func(index []string, others [][]string) bool {
		return slices.ContainsFunc(others, func(other []string) bool { return slices.Equal(index, other) }) &&
			!slices.ContainsFunc(widened, func(c Column) bool { return slices.Contains(index, c.Name) })
	}
	ownIndexes := s.createIndex != nil && !t.Adopted
	sameView := t.hadView() && t.After.View != nil && slices.Equal(t.Before.View.Where, t.After.View.Where) && len(added)+len(widened) == 0

	// Replacing a view keeps its grants and the views built on it, but it must not be
	// in the way of a change of type.
	inTheWay := len(widened) > 0 && s.startChanges == nil
	if !sameView && (t.After.View == nil || inTheWay || !s.replaceView) {
		s.dropView(t)
	}
	for _, index := range t.Before.Indexes {
		if ownIndexes && !kept(index, t.After.Indexes) {
			s.dropIndex(s, t, t.indexName(index))
		}
	}
	for _, c := range widened {
		s.widen(s, t, c, t.Before.column(c.Name).Type)
	}
	for _, c := range added {
		s.addColumn(s, t, c)
	}
	for _, index := range t.After.Indexes {
		if ownIndexes && !kept(index, t.Before.Indexes) {
			s.createIndex(s, t, t.indexName(index), index)
		}
	}
	if !sameView {
		s.defineView(t)
	}
}

// complete gives a new table what was left until it had its first rows.
func (s *script) complete(t *tableChange) {
	if s.finishTable != nil {
		s.finishTable(s, t)
	}
	s.createIndexes(t)
	s.defineView(t)
}

func (s *script) createIndexes(t *tableChange) {
	for _, index := range t.After.Indexes {
		if s.createIndex != nil {
			s.createIndex(s, t, t.indexName(index), index)
		}
	}
}

// indexName is short enough for any dialect, and the same in every batch.
func (t *tableChange) indexName(columns []string) string {
	const longest = 50
	full := strings.Join(append([]string{t.After.Name}, columns...), "_")
	sum := Sum(fmt.Appendf(nil, "%q %q", t.After.Name, columns))
	return strings.ToValidUTF8(full[:min(len(full), longest)], "") + "_" + sum[:8]
}

func (s *script) dropView(t *tableChange) {
	if t.hadView() || t.inheritsView {
		s.run("DROP VIEW IF EXISTS %s", s.qualify(t.After.viewName()))
	}
}

func (s *script) defineView(t *tableChange) {
	if t.After.View == nil {
		return
	}
	query := "SELECT * FROM " + s.qualify(t.After.Name)
	word := " WHERE "
	for _, c := range t.After.View.Where {
		query += word + s.condition(t, "", c)
		word = " AND "
	}
	s.run("%s %s AS %s", s.createView, s.qualify(t.After.viewName()), query)
}

// columnList is the part of CREATE TABLE in parentheses.
func (s *script) columnList(tb *Table, primaryKey string) string {
	var lines []string
	for _, c := range tb.Columns {
		line := s.quote(c.Name) + " " + s.columnType(c.Type)
		if c.NotNull || c.Name == tb.PrimaryKey {
			line += " NOT"
		}
		lines = append(lines, line+" NULL")
	}
	if primaryKey != "" {
		lines = append(lines, "PRIMARY KEY ("+s.quote(primaryKey)+")")
	}
	return "(\n  " + strings.Join(lines, ",\n  ") + "\n)"
}

func (s *script) condition(t *tableChange, alias string, c Condition) string {
	column := alias + s.quote(c.Column)
	value := table.Vector{Type: t.After.column(c.Column).Type, Ints: []int64{c.Equals}}
	switch {
	case c.Null:
		return column + " IS NULL"
	case value.Type.Kind == table.Bool && t.Adopted:
		return s.flagEquals(column, c.Equals)
	case value.Type.Kind == table.Bool:
		return column + " = " + s.bools[c.Equals]
	}
	return fmt.Sprintf("%s = CAST(%s AS %s)", column, s.literal(value.String(0)), s.columnType(value.Type))
}
