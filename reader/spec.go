package reader

import "github.com/starload/starload/table"

// Spec says how a source's files are read. Its zero values are the defaults.
// The JSON names are the job file's keys.
type Spec struct {
	// Columns are the declared columns. With none, every column of the header is
	// read: as text, or with its own type where the format has types.
	Columns []Column `json:"columns,omitempty"`

	Format    string `json:"format,omitempty"`    // delimited, fixed, xlsx, xml, jsonl, parquet or arrow; "" for by extension
	Delimiter string `json:"delimiter,omitempty"` // "" for the one that the header shows
	Quote     string `json:"quote,omitempty"`     // one character, or "none"
	Escape    string `json:"escape,omitempty"`
	Header    *bool  `json:"header,omitempty"`
	SkipFirst int    `json:"skip_first,omitempty"`
	SkipLast  int    `json:"skip_last,omitempty"`
	Comment   string `json:"comment,omitempty"`
	Encoding  string `json:"encoding,omitempty"`
	Sheet     string `json:"sheet,omitempty"`
	Record    string `json:"record,omitempty"`
	Member    string `json:"member,omitempty"`

	Nulls       []string `json:"nulls,omitempty"`
	Trim        *bool    `json:"trim,omitempty"`
	QuotedEmpty string   `json:"quoted_empty,omitempty"` // "text" keeps "" apart from NULL
	Decimal     string   `json:"decimal,omitempty"`
	Thousands   string   `json:"thousands,omitempty"`
	Timezone    string   `json:"timezone,omitempty"`
}

// Column is a declared column.
type Column struct {
	Name     string     `json:"name"`
	Type     table.Type `json:"type"`
	From     []string   `json:"from,omitempty"`
	Format   string     `json:"format,omitempty"`
	Nulls    []string   `json:"nulls,omitempty"`
	Trim     *bool      `json:"trim,omitempty"`
	Required bool       `json:"required,omitempty"`
	Optional bool       `json:"optional,omitempty"`
	Default  *string    `json:"default,omitempty"`
	At       string     `json:"at,omitempty"` // fixed-width positions, such as 1-10
}

// Schema returns the declared columns.
func (s *Spec) Schema() table.Schema {
	schema := make(table.Schema, len(s.Columns))
	for i, c := range s.Columns {
		schema[i] = table.Field{Name: c.Name, Type: c.Type}
	}
	return schema
}

// OptionError is a mistake in a Spec.
type OptionError struct {
	Column  string // "" for an option of the whole source
	Option  string // its key in the job file
	Message string
}

func (e *OptionError) Error() string { return e.Option + ": " + e.Message }
