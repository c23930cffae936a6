package reader

import "github.com/starload/starload/table"

// Spec says how a source's files are read. Its zero values are the defaults.
// The JSON names are the job file's keys.
type Spec struct {
	// Columns are the declared columns. With none, every column of the header is
	// read: as text, or with its own type where the format has types.
	Columns []Column `json:"columns,omitempty" doc:"The declared columns: a type, or a map of options."`

	Format    string `json:"format,omitempty" doc:"delimited, fixed, xlsx, xml, jsonl, parquet or arrow. Default: by extension."`
	Delimiter string `json:"delimiter,omitempty" doc:"The text between fields. Default: as the header shows."`
	Quote     string `json:"quote,omitempty" doc:"The quote character, or none."`
	Escape    string `json:"escape,omitempty" doc:"The escape character."`
	Header    *bool  `json:"header,omitempty" doc:"false if the file has no header."`
	SkipFirst int    `json:"skip_first,omitempty" doc:"Lines to drop at the top."`
	SkipLast  int    `json:"skip_last,omitempty" doc:"Lines to drop at the end."`
	Comment   string `json:"comment,omitempty" doc:"The text that starts a comment line."`
	Encoding  string `json:"encoding,omitempty" doc:"The character set or code page. Default UTF-8."`
	Sheet     string `json:"sheet,omitempty" doc:"The sheet of a workbook."`
	Record    string `json:"record,omitempty" doc:"The XML element that is a row."`
	Member    string `json:"member,omitempty" doc:"A glob for the files to read inside an archive."`

	Nulls       []string `json:"nulls,omitempty" doc:"More words that mean NULL."`
	Trim        *bool    `json:"trim,omitempty" doc:"false keeps spaces around values; true also trims inside quotes."`
	QuotedEmpty string   `json:"quoted_empty,omitempty" doc:"text keeps a quoted empty field apart from NULL."`
	Decimal     string   `json:"decimal,omitempty" doc:"The decimal mark."`
	Thousands   string   `json:"thousands,omitempty" doc:"The mark between groups of digits."`
	Timezone    string   `json:"timezone,omitempty" doc:"The zone of timestamps that have no offset."`
}

// Column is a declared column.
type Column struct {
	Name     string     `json:"name"`
	Type     table.Type `json:"type" doc:"text, text(n), int, decimal(p,s), float, bool, date, time, timestamp or uuid."`
	From     []string   `json:"from,omitempty" doc:"Header names to look for."`
	Format   string     `json:"format,omitempty" doc:"The format of a date or time, such as dd/MM/yyyy."`
	Nulls    []string   `json:"nulls,omitempty" doc:"More words that mean NULL."`
	Trim     *bool      `json:"trim,omitempty" doc:"false keeps spaces around values; true also trims inside quotes."`
	Required bool       `json:"required,omitempty" doc:"A NULL makes the row bad."`
	Optional bool       `json:"optional,omitempty" doc:"The file may lack the column."`
	Default  *string    `json:"default,omitempty" doc:"Replaces NULL."`
	At       string     `json:"at,omitempty" doc:"Fixed-width positions, such as 1-10."`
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
