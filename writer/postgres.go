package writer

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"github.com/starload/starload/table"
)

var postgres = &dialect{
	title:   "PostgreSQL",
	formats: []*fileFormat{pgcopyFormat, csvFormat},

	maxColumns:      1600,
	maxIndexColumns: 32,
	reservedColumns: []string{"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"},
	// The system's catalog comes first in every search path.
	reservedPrefixes: []string{"pg_"},
	nameProblem: func(name string) string {
		if len(name) > 63 {
			return "is longer than 63 bytes"
		}
		return ""
	},
	checkTable: func(tb Table) error {
		// Longer values can be moved out of the row, leaving a pointer of 18 bytes.
		return checkRowSize(tb, "PostgreSQL", 7_900, func(t table.Type) int {
			return [...]int{18, 8, 4 + t.Precision/2, 8, 1, 4, 8, 8, 16}[t.Kind]
		})
	},
	checkValues: postgresCheckValues,

	quote:   doubleQuoted,
	literal: postgresLiteral,
	columnType: typeNames{"text", "bigint", "numeric", "double precision", "boolean", "date", "time", "timestamp", "uuid"}.
		withSizes("varchar", 10_485_760),
	bools:    [2]string{"false", "true"},
	now:      "now() AT TIME ZONE 'UTC'",
	asText:   "CAST(%s AS text)",
	firstRow: "%s LIMIT 1",
	exists:   postgresExists,
	sameBytes: func(a, b string) string {
		// Spelled so that the planner does not take it for a second, independent filter.
		return fmt.Sprintf(`NULLIF(CAST(%s AS text) COLLATE "C", %s) IS NULL`, a, b)
	},
	asColumn: func(text, tableName, column string) string {
		return fmt.Sprintf("(jsonb_populate_record(NULL::%s, jsonb_build_object(%s, %s))).%s", tableName, postgresLiteral(column), text, doubleQuoted(column))
	},

	begin: func(s *script) {
		s.tellClient(`\set ON_ERROR_STOP on`, `\set QUIET on`, `\encoding UTF8`)
		s.add("BEGIN ISOLATION LEVEL READ COMMITTED")
		s.add("SET LOCAL client_min_messages = warning; SET LOCAL jit = off; SET LOCAL work_mem = '64MB'; SET LOCAL maintenance_work_mem = '256MB'")
		// Files come in key order, so their rows are cheap to find by index. At the usual
		// cost of 4, the planner scans a table of millions to change one row in fifty.
		s.add("SET LOCAL random_page_cost = 1.1")
		postgresDo(s, "PERFORM pg_advisory_xact_lock(hashtext('%s'));", Ledger)
	},
	commit: recordAndCommit,
	// IF NOT EXISTS would need the right to create, even with nothing to do.
	createSchema: func(s *script) {
		schema := doubleQuoted(s.plan.Target.Schema)
		postgresDo(s, "IF to_regnamespace(%s) IS NULL THEN CREATE SCHEMA %s; END IF;", postgresLiteral(schema), schema)
	},
	createLedger: func(s *script, definition string) {
		postgresDo(s, "IF NOT (%s) THEN CREATE TABLE %s; END IF;", postgresExists(s, Ledger), definition)
	},
	stopIfApplied: func(s *script) {
		s.steps = append(s.steps, Step{SQL: "SELECT 1 WHERE " + s.isApplied(), Stop: true, printed: fmt.Sprintf(
			"SELECT %s AS applied \\gset\n\\if :applied\n  ROLLBACK;\n  \\echo %s\n  \\quit\n\\endif", s.isApplied(), singleQuoted(s.appliedNote()))})
	},
	failIf: func(s *script, condition, message string) { postgresDo(s, "%s", postgresRaise(condition, message)) },
	createTemp: func(s *script, name string, columns []string) string {
		s.add("CREATE TEMPORARY TABLE %s (%s) ON COMMIT DROP", name, strings.Join(columns, ", "))
		return name
	},
	newDigest: sha256.New,
	checkDigest: func(s *script, l *stagedLoad) {
		s.tellClient(`\lo_import '`+l.File.Name+"'",
			fmt.Sprintf(`SELECT encode(sha256(lo_get(:LASTOID)), 'hex') <> '%s' AS damaged \gset`, l.File.Digest), `\lo_unlink :LASTOID`, `\if :damaged`)
		s.failIfDamaged(l, "true")
		s.tellClient(`\endif`)
	},
	stage: postgresStage,
	fill: func(s *script, l *stagedLoad) {
		postgresCopy(s, l, l.table.name+" ("+strings.Join(l.names, ", ")+")", "FORMAT binary, FREEZE")
		s.failIfDamaged(l, l.wrongCount(l.table.name))
	},
	update: updateFrom,
	delete: deleteUsing,
	change: func(s *script, l *stagedLoad, statement string) {
		postgresDo(s, "DECLARE %saffected bigint; BEGIN\n%s;\nGET DIAGNOSTICS %[1]saffected = ROW_COUNT;\n%[3]s END;", ownPrefix, statement,
			postgresRaise(fmt.Sprintf("%saffected <> %d", ownPrefix, l.Affects), FailurePrefix+l.unexpectedRows()))
		s.steps[len(s.steps)-1].Failure = l.unexpectedRows()
	},
	insertClause: " OVERRIDING SYSTEM VALUE",

	createTable: func(s *script, t *tableChange) {
		// Room on each page lets a dimension's updates leave its indexes alone.
		storage := ""
		if t.After.View != nil {
			storage = " WITH (fillfactor = 90)"
		}
		s.run("CREATE TABLE %s %s%s", t.name, s.columnList(&t.After, ""), storage)
	},
	addColumn:   addColumn,
	widen:       alterColumnType,
	createIndex: createIndex,
	dropIndex:   dropIndex,
	createView:  "CREATE OR REPLACE VIEW",
	replaceView: true,
	finishTable: func(s *script, t *tableChange) {
		if key := t.After.PrimaryKey; key != "" {
			s.run("ALTER TABLE %s ADD PRIMARY KEY (%s)", t.name, doubleQuoted(key))
		}
		if len(t.Loads) > 0 {
			s.run("ANALYZE %s", t.name)
		}
	},

	print: func(s *script) map[string][]byte {
		return map[string][]byte{"apply.sql": []byte(s.heading("psql -f apply.sql") + printSteps(s.steps))}
	},
}

func postgresLiteral(text string) string {
	if strings.Contains(text, `\`) {
		return "E" + singleQuoted(strings.ReplaceAll(text, `\`, `\\`))
	}
	return singleQuoted(text)
}

func postgresExists(s *script, name string) string {
	return fmt.Sprintf("to_regclass(%s) IS NOT NULL", postgresLiteral(s.qualify(name)))
}

func postgresDo(s *script, format string, args ...any) {
	body, tag := fmt.Sprintf(format, args...), "$$"
	for i := 0; strings.Contains(body, tag); i++ {
		tag = fmt.Sprintf("$body%d$", i)
	}
	s.add("DO %s BEGIN %s END %[1]s", tag, body)
}

func postgresRaise(condition, message string) string {
	return fmt.Sprintf("IF %s THEN\n  RAISE EXCEPTION USING MESSAGE = %s; END IF;", condition, postgresLiteral(message))
}

func postgresCopy(s *script, l *stagedLoad, into, options string) {
	s.steps = append(s.steps, Step{
		SQL:     fmt.Sprintf("COPY %s FROM STDIN (%s)", into, options),
		File:    l.File.Name,
		printed: fmt.Sprintf(`\copy %s FROM '%s' (%s)`, into, l.File.Name, options),
	})
}

func postgresStage(s *script, l *stagedLoad) {
	isCSV, last := s.plan.Target.BulkFormat == "csv", len(l.schema)-1
	l.source = s.createTemp(s, s.workName("load"), l.stageColumns(func(i int, t table.Type) string {
		if isCSV && i == last {
			return "text"
		}
		return s.columnType(t)
	}))
	damaged := l.wrongCount(l.source)
	if isCSV {
		postgresCopy(s, l, l.source, "FORMAT csv, HEADER, ENCODING 'UTF8'")
		damaged += fmt.Sprintf(" OR (SELECT COALESCE(SUM(1 + octet_length(convert_to(%s, 'UTF8'))), 0) FROM %s) <> %d", stageColumn(last), l.source, l.File.LastColumn)
		l.values[last] = fmt.Sprintf("CAST(%s AS %s)", l.values[last], s.columnType(l.schema[last].Type))
	} else {
		postgresCopy(s, l, l.source, "FORMAT binary")
	}
	s.failIfDamaged(l, damaged)
	if len(l.Match) > 0 {
		columns := make([]string, len(l.Match))
		for i := range columns {
			columns[i] = stageColumn(i)
		}
		s.add("ANALYZE %s (%s)", l.source, strings.Join(columns, ", "))
	}
}

// endOfCopy is a line that psql before version 18 takes for the end of a CSV file.
var endOfCopy = regexp.MustCompile(`^\\\.$|\n\\\.\r?\n`)

func postgresCheckValues(t Target, v *table.Vector, refuse func(int, string)) {
	if t.BulkFormat != "csv" || v.Type.Kind != table.Text || !bytes.Contains(v.Bytes, []byte(`\.`)) {
		return
	}
	for row := range v.Len() {
		if endOfCopy.Match(v.At(row)) {
			refuse(row, `psql takes a line of just \. for the end of a CSV file: take bulk_format out of the job file`)
		}
	}
}
