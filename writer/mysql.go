package writer

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/starload/starload/table"
)

// mysql covers MySQL and MariaDB. Outside stored programs they have no "if", so each
// statement is prepared only while @pending holds. Their DDL commits, so it is done first
// and can be repeated. A new table is filled under another name and renamed after the
// commit; until then its batch is in the ledger with no applied_at.
var mysql = &dialect{
	title:   "MySQL",
	formats: []*fileFormat{tabFormat(textLayout{special: "\t\n\r\\\x00"}, `tnr\0`)},

	maxColumns:      1016,
	maxIndexColumns: 16,
	reservedColumns: []string{"db_row_id", "db_trx_id", "db_roll_ptr", "fts_doc_id"},
	holdsNUL:        true,
	nameProblem: func(name string) string {
		switch {
		case utf8.RuneCountInString(name) > 64:
			return "is longer than 64 characters"
		case strings.HasSuffix(name, " "):
			return "ends with a space"
		case utf16Length(name) > utf8.RuneCountInString(name):
			return "has an emoji or another character beyond U+FFFF"
		}
		return ""
	},
	checkTable: mysqlCheckTable,

	quote:      quoteWith("`", "`"),
	literal:    mysqlLiteral,
	columnType: mysqlType,
	bools:      [2]string{"0", "1"},
	now:        "UTC_TIMESTAMP(6)",
	asText:     "CAST(%s AS CHAR)",
	firstRow:   "%s LIMIT 1",
	exists:     func(s *script, name string) string { return mysqlHas(s, "tables", name, "") },
	sameBytes: func(a, b string) string {
		return fmt.Sprintf("CAST(CONVERT(%s USING utf8mb4) AS BINARY) = CAST(%s AS BINARY)", a, b)
	},

	begin: func(s *script) {
		s.add("SET NAMES utf8mb4")
		s.add("SET SESSION sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION', sql_safe_updates = 0, autocommit = 1, time_zone = '+00:00'")
		s.add("SET @pending = 1")
		s.fail(fmt.Sprintf("COALESCE(GET_LOCK(CONCAT('%s', HEX(CRC32(COALESCE(%s, '')))), 3600), 0) = 0", ownPrefix, mysqlSchema(s)),
			"another batch has held the lock for an hour")
	},
	commit: mysqlCommit,
	createSchema: func(s *script) {
		mysqlRunIf(s, "NOT EXISTS (SELECT 1 FROM information_schema.schemata WHERE schema_name = "+mysqlSchema(s)+")", "CREATE DATABASE "+s.quote(s.plan.Target.Schema))
	},
	createLedger: func(s *script, definition string) {
		mysqlRunIf(s, "NOT "+s.exists(s, Ledger), "CREATE TABLE "+definition+mysqlOptions)
	},
	stopIfApplied: func(s *script) {
		s.steps = append(s.steps, Step{SQL: "SELECT 1 FROM DUAL WHERE " + s.isApplied(), Stop: true,
			printed: fmt.Sprintf("SELECT %s AS note FROM DUAL WHERE %s;", mysqlLiteral(s.appliedNote()), s.isApplied())})
		s.add("SET @pending = NOT %s", s.inLedger(s.thisBatch()))
	},
	run: func(s *script, statement string) { mysqlRunIf(s, "", statement) },
	failIf: func(s *script, condition, message string) {
		s.add("SET @failed = 0")
		s.run("SET @failed = (%s)", condition)
		mysqlRaise(s, message)
	},
	createTemp: func(s *script, name string, columns []string) string {
		s.add("CREATE TEMPORARY TABLE %s (%s)%s", s.qualify(name), strings.Join(columns, ", "), mysqlOptions)
		return s.qualify(name)
	},
	newDigest: sha256.New,
	checkDigest: func(s *script, l *stagedLoad) {
		// The file has no NUL, so this reads it as one value.
		whole := s.createTemp(s, s.workName("file"), []string{"content LONGBLOB"})
		s.add("LOAD DATA LOCAL INFILE '%s' INTO TABLE %s CHARACTER SET binary FIELDS TERMINATED BY X'0001' ESCAPED BY '' LINES TERMINATED BY X'0002'", l.File.Name, whole)
		s.failIfDamaged(l, fmt.Sprintf("NOT EXISTS (SELECT 1 FROM %s WHERE SHA2(content, 256) = '%s')", whole, l.File.Digest))
	},
	stage:  mysqlStage,
	update: func(l *stagedLoad) string { return "UPDATE " + l.join() + "\nSET " + l.assignments("t.") },
	delete: deleteJoined,

	createTable: func(s *script, t *tableChange) {
		t.name = s.qualify(mysqlSpare(t, "new"))
		s.run("DROP TABLE IF EXISTS %s", t.name)
		s.run("CREATE TABLE %s %s%s", t.name, s.columnList(&t.After, t.After.PrimaryKey), mysqlOptions)
		for _, index := range t.After.Indexes {
			s.run("%s", mysqlIndex(s, t, t.indexName(index), index))
		}
	},
	addColumn: func(s *script, t *tableChange, c Column) {
		mysqlRunIf(s, "NOT "+mysqlHas(s, "columns", t.After.Name, " AND column_name = "+mysqlLiteral(c.Name)),
			fmt.Sprintf("ALTER TABLE %s ADD %s %s%s", t.name, s.quote(c.Name), mysqlType(c.Type), mysqlCharset(c.Type)))
	},
	widen: func(s *script, t *tableChange, c Column, _ table.Type) {
		s.run("ALTER TABLE %s MODIFY %s %s%s", t.name, s.quote(c.Name), mysqlType(c.Type), mysqlCharset(c.Type))
	},
	createIndex: func(s *script, t *tableChange, name string, columns []string) {
		mysqlRunIf(s, "NOT "+mysqlHasIndex(s, t, name), mysqlIndex(s, t, name, columns))
	},
	dropIndex: func(s *script, t *tableChange, name string) {
		mysqlRunIf(s, mysqlHasIndex(s, t, name), fmt.Sprintf("DROP INDEX %s ON %s", s.quote(name), t.name))
	},
	createView:   "CREATE OR REPLACE VIEW",
	replaceView:  true,
	startChanges: func(s *script) { s.add("START TRANSACTION") },

	print: func(s *script) map[string][]byte {
		return map[string][]byte{"apply.sql": []byte(s.heading("mariadb --local-infile DATABASE < apply.sql") + printSteps(s.steps))}
	},
}

const (
	mysqlCollation = " CHARACTER SET utf8mb4 COLLATE utf8mb4_bin"
	mysqlOptions   = " ENGINE = InnoDB" + mysqlCollation
	longestVarchar = 1000
)

var mysqlType = typeNames{"LONGTEXT", "BIGINT", "DECIMAL", "DOUBLE", "BOOLEAN", "DATE", "TIME(6)", "DATETIME(6)", "CHAR(36)"}.
	withSizes("VARCHAR", longestVarchar)

// mysqlCharset keeps a text column from taking the character set of an adopted table.
func mysqlCharset(t table.Type) string {
	if t.Kind == table.Text {
		return mysqlCollation
	}
	return ""
}

func mysqlLiteral(text string) string { return singleQuoted(strings.ReplaceAll(text, `\`, `\\`)) }

func mysqlSchema(s *script) string {
	if schema := s.plan.Target.Schema; schema != "" {
		return mysqlLiteral(schema)
	}
	return "DATABASE()"
}

func mysqlHas(s *script, catalog, tableName, more string) string {
	return fmt.Sprintf("EXISTS (SELECT 1 FROM information_schema.%s WHERE table_schema = %s AND table_name = %s%s)", catalog, mysqlSchema(s), mysqlLiteral(tableName), more)
}

func mysqlHasIndex(s *script, t *tableChange, name string) string {
	return mysqlHas(s, "statistics", t.After.Name, " AND index_name = "+mysqlLiteral(name))
}

func mysqlRunIf(s *script, condition, statement string) {
	if condition != "" {
		condition = " AND " + condition
	}
	s.add("SET @step = IF(@pending%s, %s, 'DO 0');\n  PREPARE step FROM @step; EXECUTE step", condition, mysqlLiteral(statement))
}

// mysqlRaise fails if @failed is set. MySQL cannot prepare SIGNAL, but it quotes a
// value that a setting does not take.
func mysqlRaise(s *script, message string) {
	s.add("SET SESSION sql_warnings = IF(@failed, %s, 'OFF')", mysqlLiteral(message))
}

func mysqlSpare(t *tableChange, role string) string {
	return ownPrefix + role + "_" + Sum([]byte(t.After.Name))
}

// mysqlKeyParts indexes only the start of long text, to stay within 3,072 bytes a key.
func mysqlKeyParts(columns table.Schema) string {
	prefix := min(191, 700/len(columns))
	return joinMapped(columns, func(f table.Field) string {
		if f.Type.Kind == table.Text && (f.Type.Length == 0 || f.Type.Length > prefix) {
			return fmt.Sprintf("%s(%d)", f.Name, prefix)
		}
		return f.Name
	})
}

func mysqlIndex(s *script, t *tableChange, name string, columns []string) string {
	var parts table.Schema
	for _, column := range columns {
		parts = append(parts, table.Field{Name: s.quote(column), Type: t.After.column(column).Type})
	}
	return fmt.Sprintf("CREATE INDEX %s ON %s (%s)", s.quote(name), t.name, mysqlKeyParts(parts))
}

// mysqlStage treats warnings as failures: LOAD DATA LOCAL turns every error into one.
func mysqlStage(s *script, l *stagedLoad) {
	columns := append(l.stageColumns(func(_ int, t table.Type) string { return mysqlType(t) }), "end_mark CHAR(1)")
	// An adopted table may have no index that fits, and there may be no hash join.
	if l.table.Adopted && len(l.Match) > 0 {
		key := slices.Clone(l.Match[:min(len(l.Match), s.maxIndexColumns)])
		for i := range key {
			key[i].Name = stageColumn(i)
		}
		columns = append(columns, "INDEX ("+mysqlKeyParts(key)+")")
	}
	l.source = s.createTemp(s, s.workName("load"), columns)
	s.steps = append(s.steps, Step{SQL: fmt.Sprintf("LOAD DATA LOCAL INFILE '%s' INTO TABLE %s CHARACTER SET utf8mb4", l.File.Name, l.source), File: l.File.Name})
	s.add("SET @warnings = @@warning_count")
	s.failIfDamaged(l, "@warnings > 0 OR "+l.wrongCount(l.source+" WHERE end_mark = '"+endMark+"'"))
}

func mysqlCommit(s *script) {
	fresh := slices.DeleteFunc(slices.Clone(s.tables), func(t *tableChange) bool { return !t.fresh })
	if len(fresh) == 0 {
		recordAndCommit(s)
	} else {
		s.record("NULL")
		s.add("COMMIT")
		s.add("SET @pending = %s", s.inLedger(s.thisBatch()+" AND applied_at IS NULL"))
		for _, t := range fresh {
			name, old := s.qualify(t.After.Name), s.qualify(mysqlSpare(t, "old"))
			isWaiting := s.exists(s, mysqlSpare(t, "new"))
			if t.Before != nil {
				mysqlRunIf(s, isWaiting+" AND "+s.exists(s, t.After.Name), fmt.Sprintf("RENAME TABLE %s TO %s, %s TO %[1]s", name, old, t.name))
				s.run("DROP TABLE IF EXISTS %s", old)
			}
			mysqlRunIf(s, isWaiting, fmt.Sprintf("RENAME TABLE %s TO %s", t.name, name))
			if t.After.View == nil {
				s.dropView(t)
			}
			s.defineView(t)
		}
		s.run("UPDATE %s SET applied_at = %s WHERE job = %s AND %s", s.ledger, s.now, mysqlLiteral(s.plan.Job), s.thisBatch())
	}
	// A client that reconnects loses @pending, and would pass over every statement.
	s.add("SET @failed = NOT %s", s.isApplied())
	mysqlRaise(s, FailurePrefix+"the connection was lost: run the script again")
}

func mysqlCheckTable(tb Table) error {
	for _, c := range tb.Columns {
		if c.Type.Scale > 30 {
			return fmt.Errorf("%s.%s is %s, and MySQL keeps at most 30 digits after the point", tb.Name, c.Name, c.Type)
		}
	}
	// size counts a value in full if it has at most inline bytes, and else a pointer to it.
	size := func(inline int) func(table.Type) int {
		return func(t table.Type) int {
			switch {
			case t.Kind == table.UUID:
				return 4*36 + 1
			case t.Kind == table.Decimal:
				return t.Precision/2 + 2
			case t.Kind != table.Text:
				return 8
			case t.Length > 0 && 4*t.Length <= inline:
				return 4*t.Length + 2
			}
			return 22
		}
	}
	if err := checkRowSize(tb, "MySQL", 65_400, size(4*longestVarchar)); err != nil {
		return err
	}
	return checkRowSize(tb, "MySQL", 7_950, size(255))
}
