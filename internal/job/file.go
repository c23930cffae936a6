// Package job reads a job file, checks it, and compiles it into the tables to load.
package job

import "github.com/starload/starload/reader"

// File is a job file as written. A list of named things is a mapping in YAML, and a
// thing with a `short` field can be written as that field alone. The doc tags go into
// the JSON Schema.
type File struct {
	Target     string `json:"target,omitempty" doc:"The kind of database." enum:"sqlite postgres sqlserver mysql duckdb"`
	Schema     string `json:"schema,omitempty" doc:"The database schema of the tables."`
	BulkFormat string `json:"bulk_format,omitempty" doc:"Bulk files for other tools, in place of the target's own." enum:"csv parquet"`
	Database   string `json:"database,omitempty" doc:"The URL that apply connects to. Default sqlite:warehouse.db."`
	State      string `json:"state,omitempty" doc:"The state folder. Default .starload."`
	Out        string `json:"out,omitempty" doc:"The folder of batches. Default out."`

	Variables  []Variable      `json:"variables,omitempty" doc:"Values that expressions read as @[User::Name]."`
	Sources    []Source        `json:"sources,omitempty" doc:"The feeds of files."`
	Dimensions []DimensionFile `json:"dimensions,omitempty" doc:"The dimension tables."`
	Facts      []FactFile      `json:"facts,omitempty" doc:"The fact tables."`
}

// Variable is a constant for expressions, which --set can replace.
type Variable struct {
	Name  string `json:"name"`
	Value Scalar `json:"value" short:"" doc:"The default value."`
	Type  string `json:"type,omitempty" doc:"The type, if the value does not show it."`
}

// Scalar is a YAML value whose quoting matters.
type Scalar struct {
	Text   string `json:"text"`
	Quoted bool   `json:"quoted,omitempty"`
}

// Source is a feed of drops.
type Source struct {
	Name string `json:"name"`
	reader.Spec
	Files      string     `json:"files" doc:"A glob; {date} matches the drop's date."`
	Extract    string     `json:"extract,omitempty" doc:"Whether an absent key is deleted (full) or untouched (changes)." enum:"full changes"`
	ChangedAt  string     `json:"changed_at,omitempty" doc:"The column that dates each row."`
	Sequence   string     `json:"sequence,omitempty" doc:"The column that orders a key's rows of one time."`
	Operation  *Operation `json:"operation,omitempty" doc:"The column of a change feed that marks deletes."`
	Duplicates string     `json:"duplicates,omitempty" doc:"What to do with a key that comes twice with different values." enum:"fail first last"`
	MaxRejects Share      `json:"max_rejects,omitzero" doc:"Bad rows that a drop may have: a count, or a share such as 1%."`
	Parts      int        `json:"parts,omitempty" doc:"The files to a drop."`
	Ready      string     `json:"ready,omitempty" doc:"The pattern of a marker file that a drop waits for."`
	After      []string   `json:"after,omitempty" doc:"Sources whose drop of the same date, or a later one, must be loaded first."`
}

// Operation reads a change feed's codes.
type Operation struct {
	Column string   `json:"column" doc:"The column of codes."`
	Delete []string `json:"delete,omitempty" doc:"The codes of deletes."`
	Ignore []string `json:"ignore,omitempty" doc:"The codes of rows to pass over."`
}

// Setting is a name with one value.
type Setting struct {
	Name  string `json:"name"`
	Value string `json:"value" short:"only"`
}

// Comparison is how one column is compared.
type Comparison struct {
	Name    string   `json:"name"`
	Options []string `json:"options" short:"only" enum:"ignore_case ignore_spaces"`
}

// Steps are what dimensions and facts do to their source's rows.
type Steps struct {
	Derive  []Setting    `json:"derive,omitempty" doc:"New columns, as SSIS expressions."`
	Lookups []LookupFile `json:"lookups,omitempty" doc:"Columns found in a dimension or in another source."`
	Where   string       `json:"where,omitempty" doc:"The condition that rows must meet."`
}

// LookupFile is a lookup as written.
type LookupFile struct {
	Name      string   `json:"name"`
	Dimension string   `json:"dimension,omitempty" doc:"The dimension to look in."`
	Source    string   `json:"source,omitempty" doc:"The source whose latest drop to look in."`
	Key       []string `json:"key" doc:"This table's columns that hold the key."`
	On        []string `json:"on,omitempty" doc:"The other source's key columns, if their names differ."`
	At        string   `json:"at,omitempty" doc:"The column with the row's own time. Default: the batch time."`
	Returns   []string `json:"returns,omitempty" doc:"sk, durable_key or attributes."`
	Missing   string   `json:"missing,omitempty" doc:"What to do with a key that is not found." enum:"infer unknown reject fail null"`
}

// DimensionFile is a dimension as written.
type DimensionFile struct {
	Name     string    `json:"name"`
	Source   string    `json:"source,omitempty" doc:"The source of its rows."`
	Calendar *Calendar `json:"calendar,omitempty" doc:"Makes a date dimension, in place of a source."`
	Steps
	Key           []string     `json:"key,omitempty" doc:"The business key."`
	Type2         []string     `json:"type2,omitempty" doc:"Columns whose change starts a version."`
	Type1         []string     `json:"type1,omitempty" doc:"Columns that are overwritten."`
	Type3         []string     `json:"type3,omitempty" doc:"As type1, keeping the old value in previous_COLUMN."`
	Type6         []string     `json:"type6,omitempty" doc:"As type2, with the latest value in current_COLUMN."`
	Fixed         []string     `json:"fixed,omitempty" doc:"Columns that must not change."`
	OnFixedChange string       `json:"on_fixed_change,omitempty" doc:"What a change to a fixed column does." enum:"fail reject keep"`
	Deletes       string       `json:"deletes,omitempty" doc:"What happens to a deleted member." enum:"tombstone close flag ignore"`
	MaxDeletes    *Share       `json:"max_deletes,omitempty" doc:"The members that a full extract may delete. Default 10%."`
	Overwrite     string       `json:"overwrite,omitempty" doc:"The versions that type 1 changes reach." enum:"all current"`
	Compare       []Comparison `json:"compare,omitempty" doc:"Text columns to compare loosely."`
	Validity      Validity     `json:"validity,omitzero" doc:"How periods are written."`
	Meta          []Setting    `json:"meta,omitempty" doc:"Other names for starload's columns, or false to drop one."`
	Unknown       *Unknown     `json:"unknown,omitempty" doc:"Adds member -1: true, or its values."`
}

// Calendar is the range of a date dimension.
type Calendar struct {
	From string `json:"from" doc:"The first day."`
	To   string `json:"to" doc:"The last day."`
}

// Validity is how periods are written.
type Validity struct {
	Grain string `json:"grain,omitempty" doc:"The type of valid_from and valid_to." enum:"timestamp date"`
	First string `json:"first,omitempty" doc:"Where a first version starts: a date, or batch. Default 1900-01-01."`
	Open  string `json:"open,omitempty" doc:"Where a current version ends: a date, or null. Default 9999-12-31."`
	End   string `json:"end,omitempty" doc:"Whether valid_to belongs to the period." enum:"exclusive inclusive"`
}

// Unknown is the unknown member's values.
type Unknown struct {
	Wanted bool      `json:"wanted"`
	Values []Setting `json:"values,omitempty"`
}

// FactFile is a fact table as written.
type FactFile struct {
	Name   string   `json:"name"`
	Source []string `json:"source" doc:"The source of its rows, or several."`
	Steps
	Columns    []string  `json:"columns,omitempty" doc:"The table's columns. Default: all."`
	GroupBy    []string  `json:"group_by,omitempty" doc:"The columns to aggregate each drop by."`
	Aggregates []Setting `json:"aggregates,omitempty" doc:"sum, count, min, max or avg of a column."`
	Key        []string  `json:"key,omitempty" doc:"The columns by which a row replaces an earlier one."`
}
