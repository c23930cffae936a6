package writer

import "github.com/starload/starload/table"

// Target is where a job's batches go.
type Target struct {
	Dialect    string `json:"dialect"` // sqlite, postgres, sqlserver, mysql or duckdb
	Schema     string `json:"schema,omitempty"`
	BulkFormat string `json:"bulk_format,omitempty"` // csv or parquet; "" for the dialect's own
}

// Column is a column of a table in the target.
type Column struct {
	table.Field
	NotNull bool `json:"not_null,omitempty"`
}

// Table is a table in the target.
type Table struct {
	Name    string   `json:"name"`
	Columns []Column `json:"columns"`
	// PrimaryKey is the surrogate key, or empty. The text of business keys is compared
	// as bytes, which few collations do, so no unique constraint is put on them.
	PrimaryKey string `json:"primary_key,omitempty"`
	// Indexes lists the columns of each index that updates and as-of queries need.
	Indexes [][]string `json:"indexes,omitempty"`
	// View, if not nil, is the filter of the view NAME_current.
	View *View `json:"view,omitempty"`
}

// View selects the rows that meet all of its conditions.
type View struct {
	Where []Condition `json:"where,omitempty"`
}

// Condition compares a column with a constant that comes from the job file.
type Condition struct {
	Column string `json:"column"`
	Null   bool   `json:"null,omitempty"`   // the column IS NULL
	Equals int64  `json:"equals,omitempty"` // otherwise: a bool, date or timestamp, as a Vector holds it
}

// Op is what a bulk file's rows do to a table.
type Op string

// The operations. A bulk file holds a Load's Match columns, then its Set columns.
const (
	Insert Op = "insert" // add the rows; there are no Match columns
	Update Op = "update" // give the matching rows the Set values
	Delete Op = "delete" // remove the matching rows; there are no Set columns
	Copy   Op = "copy"   // add a copy of each matching row, with the Set values in place of its own
)

// Load is one bulk file and the statement that applies it.
type Load struct {
	Name  string       `json:"name"` // the file is TABLE.NAME.EXTENSION
	Op    Op           `json:"op"`
	Match table.Schema `json:"match,omitempty"` // never NULL; text is compared as bytes. A Copy may also Set them
	Set   table.Schema `json:"set,omitempty"`
	// Guard, if not nil, must also hold for a row to match.
	Guard *Condition `json:"guard,omitempty"`
	// Affects is the exact number of table rows that must match, or the batch fails.
	// Each file row matches one table row or more, and no table row matches twice.
	Affects int64 `json:"affects"`
	File    File  `json:"file"`
}

// File describes a finished bulk file.
type File struct {
	Name  string `json:"name"`
	Rows  int64  `json:"rows"`
	Bytes int64  `json:"bytes"`
	Sum   string `json:"xxh3"`
	// Digest is a checksum that the target's client can work out too: SHA3-256 for SQLite
	// and SHA-256 for the others. Only files of up to MaxDigestBytes have one.
	Digest string `json:"digest,omitempty"`
	// Ascending, set for SQL Server, means that the first column is an int in order.
	Ascending bool `json:"ascending,omitempty"`
	// LastColumn, set for CSV, is the number of values in the last column plus their
	// bytes. It shows a file cut inside its last field, which a row count does not.
	LastColumn int64 `json:"last_column,omitempty"`
}

// TableChange is what one batch does to one table.
type TableChange struct {
	// Before is the table as the target has it, or nil if the batch creates it.
	// Otherwise After may add columns (NULL at first, whatever NotNull says), widen
	// types, and differ in its indexes and view. Columns are never dropped.
	Before *Table `json:"before,omitempty"`
	After  Table  `json:"after"`
	// Recreate replaces the table and its rows with an empty After before the loads.
	Recreate bool `json:"recreate,omitempty"`
	// Adopted means that someone else created the table: its surrogate key may be an
	// identity column, and its types, indexes and other columns are theirs.
	Adopted bool `json:"adopted,omitempty"`
	// RowsBefore, if not nil, is the number of rows that the table must hold first.
	RowsBefore *int64 `json:"rows_before,omitempty"`
	Loads      []Load `json:"loads,omitempty"` // applied in order
}

// Plan is one batch as the target sees it.
type Plan struct {
	Target Target `json:"target"`
	Job    string `json:"job"`   // 32 hex digits; jobs can share a database and its ledger
	Batch  int    `json:"batch"` // the number of the folder
	ID     string `json:"id"`    // 32 hex digits, different for any other batch
	// After is the ID of the batch that must be this job's latest in the ledger. It is
	// empty for a job's first batch, and for the first after a change of Target.
	After  string        `json:"after,omitempty"`
	Time   int64         `json:"time"` // the batch time, as a timestamp
	Tables []TableChange `json:"tables"`
}
