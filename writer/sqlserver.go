package writer

import (
	"crypto/sha256"
	"fmt"
	"math"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/starload/starload/table"
)

// sqlserver writes one T-SQL batch, so that no client can carry on after a failure.
// Statements on the user's tables go through EXEC, as they must not be compiled before
// the ledger is read and the tables are altered.
var sqlserver = &dialect{
	title:   "SQL Server",
	formats: []*fileFormat{bcpFormat},

	maxColumns:       1024,
	maxIndexColumns:  32,
	reservedPrefixes: []string{"#"},
	holdsNUL:         true,
	nameProblem: func(name string) string {
		switch {
		case utf16Length(name) > 128:
			return "is longer than 128 characters"
		case strings.HasSuffix(name, " "):
			return "ends with a space"
		case strings.Contains(name, "$("):
			return "has $(, the start of a variable in sqlcmd"
		}
		return ""
	},
	checkTable:  sqlserverCheckTable,
	checkValues: sqlserverCheckValues,

	quote:      quoteWith("[", "]"),
	literal:    sqlserverLiteral,
	columnType: sqlserverType,
	bools:      [2]string{"0", "1"},
	now:        "SYSUTCDATETIME()",
	asText:     "CAST(%s AS nvarchar(10))",
	firstRow:   "TOP (1) %s",
	exists: func(s *script, name string) string {
		return fmt.Sprintf("OBJECT_ID(%s) IS NOT NULL", sqlserverLiteral(s.qualify(name)))
	},
	// Even binary values are padded when compared, so each gets a last character.
	sameBytes: func(a, b string) string {
		return fmt.Sprintf("CAST(CAST(%s AS nvarchar(max)) + N'.' AS varbinary(max)) = CAST(CAST(%s AS nvarchar(max)) + N'.' AS varbinary(max))", a, b)
	},
	readStaged: func(column string, t table.Type) string {
		switch {
		case t.Kind == table.Text:
			// Left implicit, the collation could conflict with that of an adopted column.
			return fmt.Sprintf("CAST(%s AS %s) COLLATE DATABASE_DEFAULT", column, sqlserverType(t))
		case bcpFieldOf(t).hostType != "SQLNCHAR":
			return column
		}
		return fmt.Sprintf("CAST(%s AS %s)", column, sqlserverType(t))
	},

	begin: func(s *script) {
		s.add("BEGIN TRANSACTION")
		s.add("DECLARE @lock int")
		s.add("EXEC @lock = sp_getapplock @Resource = N'%s', @LockMode = 'Exclusive', @LockOwner = 'Transaction', @LockTimeout = 3600000", Ledger)
		s.add("IF @lock < 0 THROW 50000, N'%sanother batch has held the lock for an hour', 1", FailurePrefix)
	},
	commit: recordAndCommit,
	createSchema: func(s *script) {
		schema := s.plan.Target.Schema
		s.add("IF SCHEMA_ID(%s) IS NULL EXEC (%s)", sqlserverLiteral(schema), sqlserverLiteral("CREATE SCHEMA "+s.quote(schema)))
	},
	createLedger: func(s *script, definition string) {
		s.run("IF NOT (%s) CREATE TABLE %s", s.exists(s, Ledger), definition)
	},
	stopIfApplied: func(s *script) {
		s.add("DECLARE @applied int = 0")
		s.add("EXEC sp_executesql %s, N'@applied int OUTPUT', @applied OUTPUT", sqlserverLiteral("IF "+s.isApplied()+" SET @applied = 1;"))
		s.add("IF @applied = 1 BEGIN ROLLBACK; PRINT %s; RETURN; END", sqlserverLiteral(s.appliedNote()))
	},
	run:    func(s *script, statement string) { s.add("EXEC (%s)", sqlserverLiteral(statement+";")) },
	failIf: func(s *script, condition, message string) { s.run("%s", sqlserverThrow(condition, message)) },
	createTemp: func(s *script, name string, columns []string) string {
		s.add("CREATE TABLE #%s (%s)", name, strings.Join(columns, ", "))
		return "#" + name
	},
	newDigest: sha256.New,
	checkDigest: func(s *script, l *stagedLoad) {
		s.failIfDamaged(l, fmt.Sprintf("(SELECT HASHBYTES('SHA2_256', BulkColumn) FROM OPENROWSET(BULK %s, SINGLE_BLOB) AS f) <> 0x%s", sqlserverPath(s, l.File.Name), l.File.Digest))
	},
	stage:  sqlserverStage,
	update: func(l *stagedLoad) string { return "UPDATE t SET " + l.assignments("") + "\nFROM " + l.join() },
	delete: deleteJoined,
	change: sqlserverChange,

	createTable: createTableWithKey,
	addColumn: func(s *script, t *tableChange, c Column) {
		s.run("ALTER TABLE %s ADD %s %s NULL", t.name, s.quote(c.Name), sqlserverType(c.Type))
	},
	widen: func(s *script, t *tableChange, c Column, _ table.Type) {
		s.run("ALTER TABLE %s ALTER COLUMN %s %s NULL", t.name, s.quote(c.Name), sqlserverType(c.Type))
	},
	createIndex: createIndex,
	dropIndex: func(s *script, t *tableChange, name string) {
		s.run("DROP INDEX IF EXISTS %s ON %s", s.quote(name), t.name)
	},
	createView:  "CREATE OR ALTER VIEW",
	replaceView: true,

	print: sqlserverPrint,
}

const longestNvarchar = 4000

var sqlserverType = typeNames{"nvarchar(max)", "bigint", "decimal", "float", "bit", "date", "time(6)", "datetime2(6)", "uniqueidentifier"}.
	withSizes("nvarchar", longestNvarchar)

var sqlserverLiteral = quoteWith("N'", "'")

func sqlserverThrow(condition, message string) string {
	return fmt.Sprintf("IF %s THROW 50000, %s, 1", condition, sqlserverLiteral(strings.ReplaceAll(message, "%", "%%")))
}

func formatFileName(l Load) string {
	return strings.TrimSuffix(l.File.Name, bcpFormat.extension) + "fmt"
}

func sqlserverPath(s *script, file string) string {
	return fmt.Sprintf("'$(STARLOAD_OUT)/%06d/%s'", s.plan.Batch, file)
}

func sqlserverStage(s *script, l *stagedLoad) {
	columns := l.stageColumns(func(_ int, t table.Type) string { return bcpFieldOf(t).stageType + " NULL" })
	order := ""
	if l.File.Ascending {
		columns = append(columns, fmt.Sprintf("INDEX ordered CLUSTERED (%s)", stageColumn(0)))
		order = fmt.Sprintf(", ORDER (%s ASC)", stageColumn(0))
	}
	l.source = s.createTemp(s, s.workName("load"), columns)
	s.run("BULK INSERT %s FROM %s WITH (FORMATFILE = %s, TABLOCK, KEEPNULLS, MAXERRORS = 0%s)",
		l.source, sqlserverPath(s, l.File.Name), sqlserverPath(s, formatFileName(l.Load)), order)
	s.failIfDamaged(l, l.wrongCount(l.source))
}

func sqlserverChange(s *script, l *stagedLoad, statement string) {
	if t := l.table; t.Adopted && t.After.PrimaryKey != "" && (l.Op == Insert || l.Op == Copy) {
		// The setting ends with the EXEC. It is an error on a table with no identity column.
		s.add("IF COLUMNPROPERTY(OBJECT_ID(%s), %s, 'IsIdentity') = 1", sqlserverLiteral(t.name), sqlserverLiteral(t.After.PrimaryKey))
		test := &s.steps[len(s.steps)-1]
		checked := sqlserverChecked(l, statement)
		test.SQL += fmt.Sprintf("\nEXEC (%s)\nELSE EXEC (%s)", sqlserverLiteral("SET IDENTITY_INSERT "+t.name+" ON;\n"+checked+";"), sqlserverLiteral(checked+";"))
		return
	}
	s.run("%s", sqlserverChecked(l, statement))
}

func sqlserverChecked(l *stagedLoad, statement string) string {
	return statement + ";\n" + sqlserverThrow(fmt.Sprintf("ROWCOUNT_BIG() <> %d", l.Affects), FailurePrefix+l.unexpectedRows())
}

func sqlserverPrint(s *script) map[string][]byte {
	text := s.heading("sqlcmd -i apply.sql") +
		"-- First set the environment variable STARLOAD_OUT to the folder above this one, as the server sees it.\n" +
		":on error exit\nSET XACT_ABORT, NOCOUNT, QUOTED_IDENTIFIER, ANSI_NULLS, ANSI_WARNINGS, ANSI_PADDING ON;\nBEGIN TRY\n" +
		printSteps(s.steps) +
		"END TRY\nBEGIN CATCH\nIF @@TRANCOUNT > 0 ROLLBACK;\nTHROW;\nEND CATCH;\nGO\n"
	if len(text) > utf8.RuneCountInString(text) {
		text = "\uFEFF" + text // or sqlcmd reads it in the machine's code page
	}
	files := map[string][]byte{"apply.sql": []byte(text)}
	for _, t := range s.tables {
		for _, l := range t.loads {
			files[formatFileName(l.Load)] = bcpFormatFile(l.schema)
		}
	}
	return files
}

func utf16Length(text string) int { return len(utf16.Encode([]rune(text))) }

// sqlserverSize is the most bytes of a value, or 0 for nvarchar(max).
func sqlserverSize(t table.Type) int {
	switch {
	case t.Kind == table.Decimal || t.Kind == table.UUID:
		return 17
	case t.Kind != table.Text:
		return 8
	case t.Length > longestNvarchar:
		return 0
	}
	return 2 * t.Length
}

func sqlserverCheckTable(tb Table) error {
	const longestKey = 1700
	for _, index := range tb.Indexes {
		total := 0
		for _, name := range index {
			size := sqlserverSize(tb.column(name).Type)
			if total += size; size == 0 || total > longestKey {
				return fmt.Errorf("SQL Server cannot index %s.%s, as a key has at most %d characters in all: give the column a length, such as text(100)",
					tb.Name, name, longestKey/2)
			}
		}
	}
	return nil
}

func sqlserverCheckValues(_ Target, v *table.Vector, refuse func(int, string)) {
	const smallestNormal = 0x1p-1022
	switch t := v.Type; {
	case t.Kind == table.Float:
		for row := range v.Ints {
			if x := math.Abs(v.Float(row)); x < smallestNormal && x != 0 {
				refuse(row, "SQL Server cannot hold a float nearer to zero than 2.23e-308")
			}
		}
	case t.Length > 0 && t.Length <= longestNvarchar:
		for row := range v.Len() {
			if text := v.At(row); len(text) > t.Length && utf16Length(string(text)) > t.Length {
				refuse(row, fmt.Sprintf("it is too long for nvarchar(%d), where an emoji counts as two characters: declare a longer text(n)", t.Length))
			}
		}
	}
}
