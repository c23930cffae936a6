package reader

import (
	"bytes"
	"errors"
	"slices"
	"sync"
	"time"
	_ "time/tzdata" // for machines that have no zone files
	"unicode/utf8"

	"github.com/starload/starload/reader/value"
	"github.com/starload/starload/table"
)

// rule is a column's options, ready for turning cells into values.
type rule struct {
	table.Field
	parser       value.Parser
	nulls        []string
	keepsPadding bool
	trimsQuoted  bool
	keepsEmpty   bool
	required     bool
	fallback     *table.Vector // holds the default, if there is one
	serialEpoch  int64         // day 0 of a workbook's dates; 0 in other formats
}

var errRequired = errors.New("no value in a `required` column: supply one, or give the column a `default`")

// ParseValue appends the value that text spells, by the default rules for into's type.
func ParseValue(text string, into *table.Vector) error {
	if !utf8.ValidString(text) {
		return errors.New("not valid UTF-8")
	}
	return new(value.Parser).Append(into, []byte(text))
}

var zones sync.Map

// zone returns nil for UTC.
func (s *Spec) zone() (*time.Location, error) {
	if s.Timezone == "" || s.Timezone == "UTC" {
		return nil, nil
	}
	if zone, ok := zones.Load(s.Timezone); ok {
		return zone.(*time.Location), nil
	}
	zone, err := time.LoadLocation(s.Timezone)
	if t, offsetErr := time.Parse("-07:00", s.Timezone); offsetErr == nil {
		_, offset := t.Zone()
		zone, err = time.FixedZone(s.Timezone, offset), nil
	}
	if err != nil || zone == time.Local {
		return nil, optionError("", "timezone", "%q is not a time zone: use a name such as Europe/Oslo, or an offset such as +01:00", s.Timezone)
	}
	zones.Store(s.Timezone, zone)
	return zone, nil
}

func (s *Spec) numberParser() (p value.Parser) {
	if s.Decimal != "" {
		p.Decimal = s.Decimal[0]
	}
	if s.Thousands != "" {
		p.Thousands, _ = utf8.DecodeRuneInString(s.Thousands)
	}
	return p
}

func isTemporal(k table.Kind) bool { return k == table.Date || k == table.Time || k == table.Timestamp }
func isNumeric(k table.Kind) bool  { return k == table.Int || k == table.Decimal || k == table.Float }

func newRule(s *Spec, c Column) (*rule, error) {
	r := &rule{
		Field:      table.Field{Name: c.Name, Type: c.Type},
		parser:     s.numberParser(),
		nulls:      s.Nulls,
		keepsEmpty: s.QuotedEmpty == "text" && c.Type.Kind == table.Text,
		required:   c.Required,
	}
	if len(c.Nulls) > 0 {
		r.nulls = c.Nulls
	}
	for _, trim := range []*bool{s.Trim, c.Trim} {
		if trim != nil {
			r.keepsPadding, r.trimsQuoted = !*trim, *trim
		}
	}
	var err error
	if c.Type.Kind == table.Timestamp {
		if r.parser.Zone, err = s.zone(); err != nil {
			return nil, err
		}
	}
	if c.Format != "" {
		if !isTemporal(c.Type.Kind) {
			return nil, optionError(c.Name, "format", "only a date, time or timestamp has a format, and this is %s", c.Type)
		}
		if r.parser.Layout, err = value.NewLayout(c.Format, c.Type.Kind); err != nil {
			return nil, optionError(c.Name, "format", "%v", err)
		}
	}
	if c.Default != nil {
		// A default is spelled as the job file spells values, or else as the source does.
		r.fallback = table.NewVector(c.Type)
		standard, text := value.Parser{Zone: r.parser.Zone}, []byte(*c.Default)
		if err := standard.Append(r.fallback, text); err != nil && r.parser.Append(r.fallback, text) != nil {
			return nil, optionError(c.Name, "default", "%q: %v", text, err)
		}
	}
	return r, nil
}

// read appends a cell's value to v. It appends nothing for a NULL or an error.
func (r *rule) read(v *table.Vector, c cell) (null bool, err error) {
	text := c.text
	switch {
	case r.Type.Kind != table.Text:
		text = bytes.TrimSpace(text)
		null = len(text) == 0 || string(text) == "NULL" || string(text) == "null" || string(text) == `\N`
	case c.form == quoted:
		if r.trimsQuoted {
			text = trimPadding(text)
		}
		null = len(text) == 0 && !r.keepsEmpty
	default:
		if !r.keepsPadding {
			text = trimPadding(text)
		}
		null = len(text) == 0
	}
	null = null || len(text) > 0 && isListed(text, r.nulls)
	switch {
	case null && r.fallback != nil:
		v.AppendFrom(r.fallback, 0)
		return false, nil
	case null && r.required:
		return true, errRequired
	case null:
		return true, nil
	case c.form == native || c.form == instant:
		err = r.readNative(v, text, c.form)
	default:
		err = r.parser.Append(v, text)
	}
	return err != nil, err
}

// readNative reads a value that had a type in its file, so that the options which
// describe spellings do not apply. A number can still stand for a date.
func (r *rule) readNative(v *table.Vector, text []byte, f form) error {
	standard := value.Parser{Decimal: '.'}
	if f != instant {
		standard.Zone = r.parser.Zone
	}
	if isTemporal(r.Type.Kind) && len(bytes.Trim(text, "0123456789.")) == 0 {
		if r.parser.Layout != nil && r.parser.Append(v, text) == nil {
			return nil
		}
		if r.serialEpoch != 0 {
			text = appendSerial(nil, text, r.serialEpoch, r.Type.Kind == table.Time)
		}
	}
	err := standard.Append(v, text)
	if err != nil && r.serialEpoch != 0 && isNumeric(r.Type.Kind) && bytes.IndexByte(text, '.') >= 0 {
		// A formula's 0.30000000000000004 is 0.3 to the spreadsheet and to its user.
		return standard.Append(v, appendRespelled(nil, text, 'e', spreadsheetDigits-1))
	}
	return err
}

// point returns the decimal mark of the column's usual spelling.
func (r *rule) point(f form) byte {
	if f == plain {
		return r.parser.Point()
	}
	return '.'
}

func isListed(text []byte, words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return word == string(text) })
}

func trimPadding(text []byte) []byte {
	for len(text) > 0 && text[0] == ' ' {
		text = text[1:]
	}
	for len(text) > 0 && text[len(text)-1] == ' ' {
		text = text[:len(text)-1]
	}
	return text
}

func isPadded(text []byte) bool {
	return len(text) > 0 && (text[0] == ' ' || text[len(text)-1] == ' ')
}
