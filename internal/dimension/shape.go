// Package dimension joins the rules of package diff to the files of package stage and
// the bulk loads of package writer. A fact table with a key is kept here too, as a
// dimension without history.
package dimension

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/starload/starload/diff"
	"github.com/starload/starload/table"
	"github.com/starload/starload/writer"
)

// The columns that starload adds to a dimension, as positions in Shape.Meta.
const (
	SK = iota
	DurableKey
	PreviousSK
	ValidFrom
	ValidTo
	IsCurrent
	IsDeleted
	IsInferred
	InsertedAt
	UpdatedAt
	metaColumns
)

// Meta names those columns. A dropped one has no name.
type Meta [metaColumns]string

// DefaultMeta is their usual names.
var DefaultMeta = Meta{"sk", "durable_key", "previous_sk", "valid_from", "valid_to", "is_current", "is_deleted", "is_inferred", "inserted_at", "updated_at"}

// UnknownKey is the surrogate key of the unknown member, whose sort key is empty.
const UnknownKey = -1

// Shape is a table's rules and how it looks to users.
type Shape struct {
	Name  string     `json:"name"`
	Rules diff.Rules `json:"rules"`
	Order []string   `json:"order"` // of the key and attribute columns
	Meta  Meta       `json:"meta"`
	// OpenEnd is the valid_to of a current version; nil for NULL.
	OpenEnd   *int64 `json:"open_end,omitempty"`
	Inclusive bool   `json:"inclusive,omitempty"`
	// Fact marks a fact table, whose updated_at holds a batch number.
	Fact bool `json:"fact,omitempty"`
	// Logged keeps every revision, so that late ones can be filed.
	Logged bool `json:"logged,omitempty"`
}

// UnmarshalJSON prepares the rules that it reads.
func (s *Shape) UnmarshalJSON(data []byte) error {
	type plain Shape
	err := json.Unmarshal(data, (*plain)(s))
	s.Rules.Prepare()
	return err
}

// A place is a column that users see: one of Meta, or metaColumns plus one of Rules.Columns.

func (s *Shape) field(place int) table.Field {
	if place >= metaColumns {
		return s.Rules.Columns[place-metaColumns].Field
	}
	kind := table.Timestamp
	switch {
	case place <= PreviousSK || s.Fact:
		kind = table.Int
	case place <= ValidTo && s.Rules.Days:
		kind = table.Date
	case place >= IsCurrent && place <= IsInferred:
		kind = table.Bool
	}
	return table.Field{Name: s.Meta[place], Type: table.Of(kind)}
}

func (s *Shape) fields(places []int) table.Schema {
	schema := make(table.Schema, len(places))
	for i, place := range places {
		schema[i] = s.field(place)
	}
	return schema
}

// meta returns those of the places that are not dropped.
func (s *Shape) meta(places ...int) []int {
	return slices.DeleteFunc(places, func(place int) bool { return s.Meta[place] == "" })
}

// ofRoles returns the places of the columns with roles from first to last.
func (s *Shape) ofRoles(first, last diff.Role) (places []int) {
	for i := s.Rules.Start(first); i < s.Rules.Start(last+1); i++ {
		places = append(places, metaColumns+i)
	}
	return places
}

// places returns all the columns in the order that users see.
func (s *Shape) places() []int {
	places, schema := s.meta(SK, DurableKey, PreviousSK), s.Rules.Schema()
	for _, name := range s.Order {
		places = append(places, metaColumns+schema.Index(name))
	}
	return append(places, s.meta(ValidFrom, ValidTo, IsCurrent, IsDeleted, IsInferred, InsertedAt, UpdatedAt)...)
}

// Schema returns the table's columns as users see them.
func (s *Shape) Schema() table.Schema { return s.fields(s.places()) }

// versionMatch returns the columns by which a script finds one version.
func (s *Shape) versionMatch() []int {
	if s.Meta[SK] != "" {
		return []int{SK}
	}
	return append(s.ofRoles(diff.Key, diff.Key), s.meta(ValidFrom)...)
}

// memberMatch returns the columns by which a script finds all of a member's versions.
func (s *Shape) memberMatch() []int {
	if s.Meta[DurableKey] != "" {
		return []int{DurableKey}
	}
	return s.ofRoles(diff.Key, diff.Key)
}

// tick is the step between an inclusive end and the next start.
func (s *Shape) tick() int64 {
	switch {
	case !s.Inclusive:
		return 0
	case s.Rules.Days:
		return table.MicrosPerDay
	}
	return 1
}

// inGrain turns a timestamp into a value of valid_from's type.
func (s *Shape) inGrain(at int64) int64 {
	if s.Rules.Days {
		at, _ = table.SplitTimestamp(at)
	}
	return at
}

// current returns the condition that current rows meet, or nil if no column shows it.
func (s *Shape) current() *writer.Condition {
	switch {
	case s.Meta[IsCurrent] != "":
		return &writer.Condition{Column: s.Meta[IsCurrent], Equals: 1}
	case s.Meta[ValidTo] == "":
		return nil
	case s.OpenEnd == nil:
		return &writer.Condition{Column: s.Meta[ValidTo], Null: true}
	}
	return &writer.Condition{Column: s.Meta[ValidTo], Equals: s.inGrain(*s.OpenEnd)}
}

// Table returns the table in the target.
func (s *Shape) Table() writer.Table {
	t := writer.Table{Name: s.Name, PrimaryKey: s.Meta[SK]}
	for _, place := range s.places() {
		notNull := place < metaColumns && (place != ValidTo || s.OpenEnd != nil)
		t.Columns = append(t.Columns, writer.Column{Field: s.field(place), NotNull: notNull})
	}
	t.Indexes = [][]string{s.fields(append(s.ofRoles(diff.Key, diff.Key), s.meta(ValidFrom)...)).Names()}
	if s.Meta[DurableKey] != "" && len(s.Rules.Shared()) > 0 {
		t.Indexes = append(t.Indexes, []string{s.Meta[DurableKey]})
	}
	if s.Fact {
		return t
	}
	t.View = &writer.View{}
	if current := s.current(); current != nil {
		t.View.Where = append(t.View.Where, *current)
	}
	if s.Meta[IsDeleted] != "" {
		t.View.Where = append(t.View.Where, writer.Condition{Column: s.Meta[IsDeleted]})
	}
	return t
}

// Incompatible says why rows stored under an old shape cannot go on under this one
// without recomputing them, or is empty.
func (s *Shape) Incompatible(old *Shape) string {
	r, was := &s.Rules, &old.Rules
	switch {
	case s.Fact != old.Fact:
		return "it has moved between facts and dimensions"
	case !slices.EqualFunc(r.Columns[:r.Count(diff.Key)], was.Columns[:was.Count(diff.Key)], sortsAlike):
		return "its key has changed"
	case r.Days != was.Days || r.First != was.First || r.FirstAtChange != was.FirstAtChange || !s.sameEnds(old):
		return "its validity has changed"
	}
	return Narrowed(was.Schema(), r.Schema())
}

// Narrowed names a column whose new type does not hold its old values, or is empty.
func Narrowed(old, next table.Schema) string {
	for _, was := range old {
		if i := next.Index(was.Name); i >= 0 && !next[i].Type.Holds(was.Type) {
			return fmt.Sprintf("its column %s has changed from %s to %s", was.Name, was.Type, next[i].Type)
		}
	}
	return ""
}

func sortsAlike(a, b diff.Column) bool {
	a.Type.Length, b.Type.Length = 0, 0
	return a == b
}

func (s *Shape) sameEnds(old *Shape) bool {
	return s.Inclusive == old.Inclusive && (s.OpenEnd == nil) == (old.OpenEnd == nil) && (s.OpenEnd == nil || *s.OpenEnd == *old.OpenEnd)
}

// following returns this shape as the successor of a compatible one, whose columns that
// the job no longer has are kept as retired.
func (s *Shape) following(old *Shape) *Shape {
	next := *s
	next.Rules.Columns, next.Order = slices.Clone(s.Rules.Columns), slices.Clone(s.Order)
	for _, c := range old.Rules.Columns {
		if !slices.Contains(next.Order, c.Name) {
			next.Rules.Columns = append(next.Rules.Columns, diff.Column{Field: c.Field, Role: diff.Retired})
			next.Order = append(next.Order, c.Name)
		}
	}
	if next.Rules.Epoch = old.Rules.Epoch; !slices.Equal(next.Rules.Columns, old.Rules.Columns) || next.Logged != old.Logged {
		next.Rules.Epoch++
	}
	next.Rules.Prepare()
	return &next
}
