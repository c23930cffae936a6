package writer

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/starload/starload/table"
)

// duckdb has no indexes but the primary key: its joins and range scans do not use them.
var duckdb = &dialect{
	title:   "DuckDB",
	formats: []*fileFormat{parquetFormat, csvFormat},

	maxColumns: 10_000,
	holdsNUL:   true,

	quote:      doubleQuoted,
	literal:    singleQuoted,
	columnType: typeNames{"VARCHAR", "BIGINT", "DECIMAL", "DOUBLE", "BOOLEAN", "DATE", "TIME", "TIMESTAMP", "UUID"}.withSizes("", 0),
	bools:      [2]string{"false", "true"},
	now:        "make_timestamp(epoch_us(now()))",
	asText:     "CAST(%s AS VARCHAR)",
	firstRow:   "%s LIMIT 1",
	exists: func(s *script, name string) string {
		return fmt.Sprintf("EXISTS (SELECT 1 FROM information_schema.tables WHERE table_catalog = current_database() AND lower(table_schema) = lower(%s) AND lower(table_name) = lower(%s))",
			singleQuoted(cmp.Or(s.plan.Target.Schema, "main")), singleQuoted(name))
	},
	sameBytes: func(a, b string) string { return fmt.Sprintf("encode(CAST(%s AS VARCHAR)) = encode(%s)", a, b) },
	// SCHEMA.TABLE is ambiguous if the database's file has the schema's name.
	useSchema: func(s *script) {
		s.add(`SET search_path = '"' || replace(current_database(), '"', '""') || %s`, singleQuoted(`".`+doubleQuoted(s.plan.Target.Schema)))
	},

	begin: func(s *script) {
		s.tellClient(".bail on", ".mode list", ".headers off")
		s.add("BEGIN")
	},
	commit:        recordAndCommit,
	createSchema:  func(s *script) { s.add("CREATE SCHEMA IF NOT EXISTS %s", doubleQuoted(s.plan.Target.Schema)) },
	createLedger:  createLedgerIfMissing,
	stopIfApplied: shellStopIfApplied,
	failIf: func(s *script, condition, message string) {
		s.add("SELECT error(%s)\n  WHERE %s", singleQuoted(message), condition)
	},
	createTemp: createTemporaryTable,
	newDigest:  sha256.New,
	checkDigest: func(s *script, l *stagedLoad) {
		s.failIfDamaged(l, fmt.Sprintf("NOT EXISTS (SELECT 1 FROM read_blob('%s') WHERE sha256(content) = '%s')", l.File.Name, l.File.Digest))
	},
	stage:  duckdbStage,
	update: updateFrom,
	delete: deleteUsing,

	createTable: createTableWithKey,
	addColumn:   addColumn,
	widen:       alterColumnType,
	createView:  "CREATE OR REPLACE VIEW",
	replaceView: true,

	print: shellPrint("duckdb DATABASE < apply.sql"),
}

// duckdbStage makes a view of the file, which is faster to read again than to copy.
func duckdbStage(s *script, l *stagedLoad) {
	file := singleQuoted(l.File.Name)
	s.failIfDamaged(l, fmt.Sprintf("(SELECT COALESCE(SUM(size), 0) FROM read_blob(%s)) <> %d", file, l.File.Bytes))
	reader := fmt.Sprintf("read_parquet(%s, hive_partitioning = false)", file)
	if s.plan.Target.BulkFormat == "csv" {
		const shortestLimit = 2 << 20
		columns := l.stageColumns(func(_ int, t table.Type) string { return ":= " + singleQuoted(s.columnType(t)) })
		reader = fmt.Sprintf(`read_csv(%s, columns = struct_pack(%s), auto_detect = false, header = true, delim = ',', quote = '"', escape = '"', `+
			`new_line = '\n', allow_quoted_nulls = false, hive_partitioning = false, parallel = false, max_line_size = %d)`,
			file, strings.Join(columns, ", "), min(max(l.File.Bytes, shortestLimit), 16*shortestLimit))
	}
	l.source = s.workName("load")
	names := l.stageColumns(func(int, table.Type) string { return "" })
	s.add("CREATE TEMPORARY VIEW %s (%s) AS SELECT * FROM %s", l.source, joinMapped(names, strings.TrimSpace), reader)
	s.failIfDamaged(l, l.wrongCount(l.source))
}
