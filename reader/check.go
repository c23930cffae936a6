package reader

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// The values of Spec.Format and Part.Format.
const (
	Delimited = "delimited"
	Fixed     = "fixed"
	XLSX      = "xlsx"
	XML       = "xml"
	JSONLines = "jsonl"
	Parquet   = "parquet"
	Arrow     = "arrow"
)

var formats = []string{Delimited, Fixed, XLSX, XML, JSONLines, Parquet, Arrow}

// formatOf returns the format of a file with the given name, less any compression suffix.
func (s *Spec) formatOf(name string) string {
	switch {
	case s.Format != "":
		return s.Format
	case s.hasPositions():
		return Fixed
	}
	switch strings.ToLower(path.Ext(name)) {
	case ".xlsx", ".xlsm":
		return XLSX
	case ".xml":
		return XML
	case ".jsonl", ".ndjson", ".json":
		return JSONLines
	case ".parquet", ".pq":
		return Parquet
	case ".arrow", ".arrows", ".feather", ".ipc":
		return Arrow
	}
	return Delimited
}

func (s *Spec) hasPositions() bool {
	return slices.ContainsFunc(s.Columns, func(c Column) bool { return c.At != "" })
}

func (s *Spec) headerless() bool { return s.Header != nil && !*s.Header }

func optionError(column, option, format string, args ...any) error {
	return &OptionError{Column: column, Option: option, Message: fmt.Sprintf(format, args...)}
}

// Check returns an *OptionError for the first mistake in the Spec.
func (s *Spec) Check() error {
	if err := s.checkLayout(); err != nil {
		return err
	}
	if err := s.checkValues(); err != nil {
		return err
	}
	if len(s.Columns) > maxColumns {
		return optionError("", "columns", "a source can have at most %d columns", maxColumns)
	}
	fixed := s.formatOf("") == Fixed
	if fixed && len(s.Columns) == 0 {
		return optionError("", "columns", "a fixed-width file needs its columns, each with `at`")
	}
	seen := map[string]bool{}
	for _, c := range s.Columns {
		_, err := parsePositions(c.At)
		switch {
		case c.Name == "" || seen[c.Name]:
			return optionError(c.Name, "columns", "each column needs a name of its own")
		case fixed && err != nil:
			return optionError(c.Name, "at", "%v", err)
		case !fixed && c.At != "":
			return optionError(c.Name, "at", "positions belong to `format: fixed`, not %s", s.Format)
		case slices.Contains(c.From, ""):
			return optionError(c.Name, "from", "a header name cannot be empty")
		}
		seen[c.Name] = true
		if _, err := newRule(s, c); err != nil {
			return err
		}
	}
	return nil
}

func (s *Spec) checkLayout() error {
	d := s.dialect("")
	_, patternErr := path.Match(s.Member, "")
	switch {
	case s.Format != "" && !slices.Contains(formats, s.Format):
		return optionError("", "format", "%q is not a format: use %s", s.Format, strings.Join(formats, ", "))
	case s.Quote != "" && s.Quote != "none" && !isMark(s.Quote):
		return optionError("", "quote", "%q is not a quote: use one ASCII punctuation mark, or none", s.Quote)
	case s.Escape != "" && !isMark(s.Escape):
		return optionError("", "escape", "%q is not an escape: use one ASCII punctuation mark, such as '\\'", s.Escape)
	case strings.ContainsAny(s.Delimiter, "\r\n") || !utf8.ValidString(s.Delimiter) ||
		slices.Contains(d.separator, d.quote) || slices.Contains(d.separator, d.escape):
		return optionError("", "delimiter", "%q cannot hold a line end, the quote or the escape", s.Delimiter)
	case strings.ContainsAny(s.Comment, "\r\n"):
		return optionError("", "comment", "%q cannot hold a line end", s.Comment)
	case s.SkipFirst < 0:
		return optionError("", "skip_first", "the number of lines cannot be negative")
	case s.SkipLast < 0 || s.SkipLast > maxSkipLast:
		return optionError("", "skip_last", "the number of lines must be 0 to %d", maxSkipLast)
	case errors.Is(patternErr, path.ErrBadPattern):
		return optionError("", "member", "%q is not a valid glob", s.Member)
	}
	if _, err := findEncoding(s.Encoding); err != nil {
		return optionError("", "encoding", "%v", err)
	}
	return nil
}

func isMark(s string) bool {
	return len(s) == 1 && s[0] < utf8.RuneSelf && (unicode.IsPunct(rune(s[0])) || unicode.IsSymbol(rune(s[0])))
}

func (s *Spec) checkValues() error {
	switch {
	case s.QuotedEmpty != "" && s.QuotedEmpty != "text" && s.QuotedEmpty != "null":
		return optionError("", "quoted_empty", "%q is not a choice: use text, or leave it out for NULL", s.QuotedEmpty)
	case s.Decimal != "" && s.Decimal != "." && s.Decimal != ",":
		return optionError("", "decimal", `%q is not a decimal mark: use "." or ","`, s.Decimal)
	case utf8.RuneCountInString(s.Thousands) > 1 || strings.ContainsAny(s.Thousands, "0123456789+-eE"):
		return optionError("", "thousands", `%q is not a thousands mark: use one character, such as "," "." or " "`, s.Thousands)
	case s.Thousands != "" && s.Thousands == s.Decimal:
		return optionError("", "thousands", "%q is already the `decimal` mark", s.Thousands)
	}
	_, err := s.zone()
	return err
}
