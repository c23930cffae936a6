// Package table holds the values that every other package passes around: column
// types, vectors in Arrow's memory layout, packed rows and sort keys.
//
// Each type has one of two physical forms, so generic code has two cases:
//
//	int64  int; bool (0 or 1); date (days since 1970); time (microseconds since
//	       midnight); timestamp (microseconds since 1970, UTC); float (IEEE bits,
//	       never NaN, infinite or -0); decimal of up to 18 digits (unscaled)
//	bytes  text (UTF-8); uuid (16 bytes); wider decimals (16 bytes, big-endian
//	       two's complement, unscaled)
package table

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Kind is a type without its length, precision or scale.
type Kind uint8

// The kinds of column.
const (
	Text Kind = iota
	Int
	Decimal
	Float
	Bool
	Date
	Time
	Timestamp
	UUID
)

var kindNames = []string{"text", "int", "decimal", "float", "bool", "date", "time", "timestamp", "uuid"}

func (k Kind) String() string { return kindNames[k] }

const (
	// MaxPrecision is the most digits that a decimal can have.
	MaxPrecision = 38
	// NarrowPrecision is the most digits of a decimal that is held as an int64.
	NarrowPrecision = 18
)

// Type is a column's type. The zero value is unlimited text.
type Type struct {
	Kind      Kind
	Precision int // digits of a decimal
	Scale     int // digits of a decimal after the point
	Length    int // most characters of a text; 0 for no limit
}

// Of returns the type of a kind that takes no parameters.
func Of(k Kind) Type { return Type{Kind: k} }

// DecimalOf returns decimal(precision,scale).
func DecimalOf(precision, scale int) Type {
	return Type{Kind: Decimal, Precision: precision, Scale: scale}
}

// IsBytes reports whether values are held as bytes and not as int64.
func (t Type) IsBytes() bool {
	return t.Kind == Text || t.Kind == UUID || t.Kind == Decimal && t.Precision > NarrowPrecision
}

// String spells the type as a job file does.
func (t Type) String() string {
	switch {
	case t.Kind == Decimal:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	case t.Kind == Text && t.Length > 0:
		return fmt.Sprintf("text(%d)", t.Length)
	}
	return t.Kind.String()
}

// Holds reports whether t is old or a widening of it, so that every old value fits.
func (t Type) Holds(old Type) bool {
	const intDigits = 19
	switch {
	case t.Kind == Text && old.Kind == Text:
		return t.Length == 0 || old.Length > 0 && old.Length <= t.Length
	case t.Kind == Decimal && old.Kind == Decimal:
		return t.Scale >= old.Scale && t.Precision-t.Scale >= old.Precision-old.Scale
	case t.Kind == Decimal && old.Kind == Int:
		return t.Precision-t.Scale >= intDigits
	}
	return t == old || t.Kind == Timestamp && old.Kind == Date
}

var typeSyntax = regexp.MustCompile(`^([a-z]+)(?:\((\d{1,9})(?:,(\d{1,9}))?\))?$`)

// ParseType reads a type as a job file spells it.
func ParseType(s string) (Type, error) {
	m := typeSyntax.FindStringSubmatch(strings.ToLower(strings.ReplaceAll(s, " ", "")))
	if m == nil || !slices.Contains(kindNames, m[1]) {
		return Type{}, fmt.Errorf("%q is not a type: use text, text(n), int, decimal(p,s), float, bool, date, time, timestamp or uuid", s)
	}
	t := Of(Kind(slices.Index(kindNames, m[1])))
	first, _ := strconv.Atoi(m[2])
	second, _ := strconv.Atoi(m[3])
	switch {
	case t.Kind == Decimal:
		if first < 1 || first > MaxPrecision || second > first {
			return Type{}, fmt.Errorf("%q is not a type: write decimal(p,s), with 1 to %d digits in all and s of them after the point", s, MaxPrecision)
		}
		return DecimalOf(first, second), nil
	case t.Kind == Text && first > 0 && m[3] == "":
		t.Length = first
	case m[2] != "":
		return Type{}, fmt.Errorf("%q is not a type: did you mean %s?", s, t)
	}
	return t, nil
}

// MarshalText implements encoding.TextMarshaler.
func (t Type) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (t *Type) UnmarshalText(text []byte) (err error) {
	*t, err = ParseType(string(text))
	return err
}

// Field is a named column.
type Field struct {
	Name string `json:"name"`
	Type Type   `json:"type"`
}

// Schema is the columns of a batch, in order.
type Schema []Field

// Index returns the position of the named column, or -1.
func (s Schema) Index(name string) int {
	return slices.IndexFunc(s, func(f Field) bool { return f.Name == name })
}

// Names lists the column names.
func (s Schema) Names() []string {
	names := make([]string, len(s))
	for i, f := range s {
		names[i] = f.Name
	}
	return names
}

// Pick returns the columns at the given positions.
func (s Schema) Pick(positions []int) Schema { return Pick(s, positions) }

// Pick returns the elements of a list at the given positions.
func Pick[S ~[]E, E any](list S, positions []int) S {
	picked := make(S, len(positions))
	for i, p := range positions {
		picked[i] = list[p]
	}
	return picked
}
