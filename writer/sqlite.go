package writer

import (
	"cmp"
	"crypto/sha3"
	"fmt"
	"hash"
	"strings"

	"github.com/starload/starload/table"
)

var sqlite = &dialect{
	title: "SQLite",
	// The client knows no NULL, skips a line that starts with an empty field and can round
	// a float wrongly, so fields are staged as they are and decoded by sqliteReadStaged.
	formats: []*fileFormat{tabFormat(textLayout{special: "\t\n\r\\", empty: `\e`, exactFloats: true}, "tnrs")},

	maxColumns:       1990,
	reservedPrefixes: []string{"sqlite_"},
	reservedColumns:  []string{"_rowid_"},

	quote:      doubleQuoted,
	literal:    singleQuoted,
	columnType: sqliteType,
	bools:      [2]string{"0", "1"},
	now:        "datetime('now')",
	asText:     "CAST(%s AS TEXT)",
	firstRow:   "%s LIMIT 1",
	exists: func(_ *script, name string) string {
		return fmt.Sprintf("EXISTS (SELECT 1 FROM sqlite_master WHERE name = %s COLLATE NOCASE)", singleQuoted(name))
	},
	sameBytes:  func(a, b string) string { return fmt.Sprintf("CAST(%s AS BLOB) = CAST(%s AS BLOB)", a, b) },
	readStaged: sqliteReadStaged,

	begin: func(s *script) {
		s.tellClient(".bail on", ".echo off", ".changes off", ".headers off", ".mode list", ".timeout 3600000")
		s.add("PRAGMA cache_size = -65536")
		s.add("BEGIN IMMEDIATE")
	},
	commit:        recordAndCommit,
	createLedger:  createLedgerIfMissing,
	stopIfApplied: shellStopIfApplied,
	failIf: func(s *script, condition, message string) {
		name := s.workName("check")
		s.add("CREATE TEMPORARY TABLE %s (failed CONSTRAINT %s CHECK (NOT failed));\nINSERT INTO %[1]s SELECT %[3]s", name, doubleQuoted(message), condition)
	},
	createTemp: createTemporaryTable,
	newDigest:  func() hash.Hash { return sha3.New256() },
	checkDigest: func(s *script, l *stagedLoad) {
		s.failIfDamaged(l, fmt.Sprintf("lower(hex(sha3(readfile('%s')))) <> '%s'", l.File.Name, l.File.Digest))
	},
	stage:  sqliteStage,
	fill:   sqliteFill,
	update: updateFrom,
	delete: func(l *stagedLoad) string {
		key := doubleQuoted(cmp.Or(l.table.After.PrimaryKey, "_rowid_"))
		return fmt.Sprintf("DELETE FROM %s WHERE %s IN (SELECT t.%[2]s FROM %s)", l.table.name, key, l.join())
	},
	change: func(s *script, l *stagedLoad, statement string) {
		s.run("%s", statement)
		s.fail(fmt.Sprintf("changes() <> %d", l.Affects), "%s", l.unexpectedRows())
	},

	createTable: createTableWithKey,
	addColumn:   addColumn,
	widen:       sqliteWiden,
	createIndex: createIndex,
	dropIndex:   dropIndex,
	createView:  "CREATE VIEW",

	print: shellPrint("sqlite3 DATABASE < apply.sql"),
}

// sqliteType holds decimals as text, since SQLite would round them to 15 digits.
func sqliteType(t table.Type) string {
	switch t.Kind {
	case table.Int, table.Bool:
		return "INTEGER"
	case table.Float:
		return "REAL"
	}
	return "TEXT"
}

func sqliteReadStaged(column string, t table.Type) string {
	switch t.Kind {
	case table.Text:
		return fmt.Sprintf(`CASE WHEN instr(%s, '\') = 0 THEN %[1]s WHEN %[1]s = '\e' THEN '' ELSE `+
			`replace(replace(replace(replace(NULLIF(%[1]s, '\N'), '\t', char(9)), '\n', char(10)), '\r', char(13)), '\s', '\') END`, column)
	case table.Float:
		return fmt.Sprintf(`CASE WHEN %s <> '\N' THEN ieee754(CAST(%[1]s AS INTEGER), CAST(substr(%[1]s, instr(%[1]s, 'p') + 1) AS INTEGER)) END`, column)
	}
	return fmt.Sprintf(`NULLIF(%s, '\N')`, column)
}

// sqliteStage relies on the count: the client only warns of a row that it cannot insert.
func sqliteStage(s *script, l *stagedLoad) {
	columns := l.stageColumns(func(i int, t table.Type) string {
		if sqliteType(t) == "INTEGER" {
			return fmt.Sprintf(`INTEGER CHECK (typeof(%s) = 'integer' OR %[1]s = '\N')`, stageColumn(i))
		}
		return "TEXT"
	})
	l.source = s.createTemp(s, s.workName("load"), append(columns, "end_mark NOT NULL CHECK (end_mark = '"+endMark+"')"))
	s.steps = append(s.steps, Step{
		SQL:     fmt.Sprintf("INSERT INTO %s VALUES (%s'%s')", l.source, strings.Repeat("?, ", len(l.schema)), endMark),
		File:    l.File.Name,
		printed: fmt.Sprintf(".mode ascii\n.separator \"\\t\" \"\\n\"\n.import --schema temp %s %s\n.mode list", l.File.Name, l.source),
	})
	s.failIfDamaged(l, l.wrongCount(l.source))
}

// sqliteFill spares a program the temporary table, which only the client cannot do without.
func sqliteFill(s *script, l *stagedLoad) {
	values := make([]string, len(l.schema))
	for i, f := range l.schema {
		values[i] = sqliteReadStaged(fmt.Sprintf("?%d", i+1), f.Type)
	}
	s.steps = append(s.steps, Step{
		SQL:     fmt.Sprintf("INSERT INTO %s (%s) VALUES (%s)", l.table.name, strings.Join(l.names, ", "), strings.Join(values, ", ")),
		File:    l.File.Name,
		printed: "-- The table's first rows.",
	})
	s.forClientOnly(func() {
		s.stage(s, l)
		s.applyLoad(l)
	})
}

// sqliteWiden rewrites the values, as their text is what the table holds.
func sqliteWiden(s *script, t *tableChange, c Column, old table.Type) {
	column := doubleQuoted(c.Name)
	if old.Kind == table.Int {
		// An INTEGER column would turn a decimal's text back into a number.
		const spare = ownPrefix + "widened"
		s.run("ALTER TABLE %s ADD %s TEXT", t.name, spare)
		s.run("UPDATE %s SET %s = %s", t.name, spare, column)
		s.run("ALTER TABLE %s DROP COLUMN %s", t.name, column)
		s.run("ALTER TABLE %s RENAME COLUMN %s TO %s", t.name, spare, column)
	}
	suffix := strings.Repeat("0", c.Type.Scale-old.Scale)
	switch {
	case old.Kind == table.Date:
		suffix = " 00:00:00"
	case suffix == "":
		return
	case old.Scale == 0:
		suffix = "." + suffix
	}
	s.run("UPDATE %s SET %s = %[2]s || '%s' WHERE typeof(%[2]s) = 'text'", t.name, column, suffix)
}
