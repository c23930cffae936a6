package writer

import (
	"fmt"
	"hash"
	"strings"

	"github.com/starload/starload/table"
)

// dialect is what differs between databases. Fields marked optional may be left out.
type dialect struct {
	title   string
	formats []*fileFormat // those that its client can load, its own first

	// What it can hold. All but maxColumns are optional.
	maxColumns, maxIndexColumns       int
	reservedPrefixes, reservedColumns []string
	holdsNUL                          bool
	nameProblem                       func(name string) string
	checkTable                        func(Table) error
	checkValues                       func(t Target, v *table.Vector, refuse func(int, string))

	// Words and expressions.
	quote      func(name string) string
	literal    func(text string) string
	columnType func(table.Type) string
	bools      [2]string // false and true
	now        string    // the time in UTC
	asText     string    // a format that casts any value to text
	firstRow   string    // a format that takes the first row of a query, given all that follows SELECT
	exists     func(s *script, name string) string
	sameBytes  func(a, b string) string
	readStaged func(column string, t table.Type) string // optional
	// Optional: asColumn converts text to the type of a column, where assignment does not.
	asColumn func(text, tableName, column string) string

	// Optional: useSchema makes the schema the default, and names then go without it.
	useSchema func(s *script)

	// Parts of a script.
	begin, commit func(s *script)
	createSchema  func(s *script) // nil if it has no schemas
	createLedger  func(s *script, definition string)
	stopIfApplied func(s *script)
	run           func(s *script, statement string) // optional: a statement on the user's tables
	failIf        func(s *script, condition, message string)
	createTemp    func(s *script, name string, columns []string) (reference string)
	newDigest     func() hash.Hash
	checkDigest   func(s *script, l *stagedLoad)
	stage         func(s *script, l *stagedLoad)
	// Optional: fill loads a new table straight from a file in its own format.
	fill           func(s *script, l *stagedLoad)
	update, delete func(l *stagedLoad) string
	// Optional: change runs a load's statement and checks the count that the database
	// reports. Without it, the matching rows are counted first.
	change func(s *script, l *stagedLoad, statement string)
	// Optional: insertClause goes before the SELECT of an insert into an adopted table.
	insertClause string

	// Definitions.
	createTable func(s *script, t *tableChange)
	addColumn   func(s *script, t *tableChange, c Column)
	widen       func(s *script, t *tableChange, c Column, old table.Type)
	createIndex func(s *script, t *tableChange, name string, columns []string) // nil if it needs none
	dropIndex   func(s *script, t *tableChange, name string)
	createView  string                          // the words before a view's name
	replaceView bool                            // createView also replaces one
	finishTable func(s *script, t *tableChange) // optional: after a new table's first load
	// Optional: where DDL commits, startChanges opens the transaction after it.
	startChanges func(s *script)

	// print returns apply.sql and any other small files.
	print func(s *script) map[string][]byte
}

func quoteWith(opening, closing string) func(string) string {
	return func(name string) string {
		return opening + strings.ReplaceAll(name, closing, closing+closing) + closing
	}
}

var doubleQuoted, singleQuoted = quoteWith(`"`, `"`), quoteWith("'", "'")

// typeNames gives a dialect's name for each kind, in the order of table.Kind.
type typeNames [table.UUID + 1]string

// withSizes adds a decimal's precision and scale, and spells text of up to longest
// characters with the type limited.
func (names typeNames) withSizes(limited string, longest int) func(table.Type) string {
	return func(t table.Type) string {
		switch {
		case t.Kind == table.Decimal:
			return fmt.Sprintf("%s(%d,%d)", names[t.Kind], t.Precision, t.Scale)
		case t.Length > 0 && t.Length <= longest:
			return fmt.Sprintf("%s(%d)", limited, t.Length)
		}
		return names[t.Kind]
	}
}

// What follows is standard SQL, which several dialects share.

func createTemporaryTable(s *script, name string, columns []string) string {
	s.add("CREATE TEMPORARY TABLE %s (%s)", name, strings.Join(columns, ", "))
	return name
}

func createLedgerIfMissing(s *script, definition string) {
	s.add("CREATE TABLE IF NOT EXISTS %s", definition)
}

func createTableWithKey(s *script, t *tableChange) {
	s.run("CREATE TABLE %s %s", t.name, s.columnList(&t.After, t.After.PrimaryKey))
}

func addColumn(s *script, t *tableChange, c Column) {
	s.run("ALTER TABLE %s ADD %s %s", t.name, s.quote(c.Name), s.columnType(c.Type))
}

func alterColumnType(s *script, t *tableChange, c Column, _ table.Type) {
	s.run("ALTER TABLE %s ALTER COLUMN %s TYPE %s", t.name, s.quote(c.Name), s.columnType(c.Type))
}

func createIndex(s *script, t *tableChange, name string, columns []string) {
	s.run("CREATE INDEX %s ON %s (%s)", s.quote(name), t.name, joinMapped(columns, s.quote))
}

func dropIndex(s *script, _ *tableChange, name string) {
	s.run("DROP INDEX IF EXISTS %s", s.qualify(name))
}

func updateFrom(l *stagedLoad) string {
	return fmt.Sprintf("UPDATE %s AS t SET %s\nFROM %s AS s WHERE %s", l.table.name, l.assignments(""), l.source, l.condition)
}

func deleteUsing(l *stagedLoad) string {
	return fmt.Sprintf("DELETE FROM %s AS t USING %s AS s WHERE %s", l.table.name, l.source, l.condition)
}

func deleteJoined(l *stagedLoad) string { return "DELETE t FROM " + l.join() }

func joinMapped[T any](items []T, spell func(T) string) string {
	words := make([]string, len(items))
	for i, item := range items {
		words[i] = spell(item)
	}
	return strings.Join(words, ", ")
}
