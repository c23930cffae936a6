// Package diff holds the rules of slowly changing dimensions, once, for every command.
// It knows nothing of files or SQL.
//
// A Fold takes one member's stored history and its new revisions in time order, and
// ends with the Changes that turn the old history into the new one. Member.Apply does
// to a stored history what those changes do to a table. A Timeline answers lookups.
//
// Most members change in simple ways, for which their Head is enough: the current
// version's keys, period and hashes. A Fold starts from that, with the old values
// Unknown, and asks for the whole history only when a rule needs it.
package diff

import (
	"bytes"
	"math"
	"slices"
	"unicode"

	"github.com/zeebo/xxh3"
	"golang.org/x/text/cases"

	"github.com/starload/starload/table"
)

// Role is what a change to a column does. A row holds its columns in this order.
type Role uint8

// The roles. Those up to Fixed come from the source, and make up a revision.
const (
	Key         Role = iota
	Historic         // types 2 and 6: starts a version
	Overwritten      // types 1 and 3
	Mirror           // type 6's current_ column: overwritten on all versions
	Fixed
	Previous // type 3's previous_ column
	Retired  // no longer in the job
)

// Column is a key or an attribute.
type Column struct {
	table.Field
	Role         Role `json:"role"`
	IgnoreCase   bool `json:"ignore_case,omitempty"`
	IgnoreSpaces bool `json:"ignore_spaces,omitempty"`
	// Of names the column that a Mirror or Previous column follows.
	Of string `json:"of,omitempty"`
}

// Deletes is what happens to a deleted member.
type Deletes string

// The modes of deleting.
const (
	Tombstone Deletes = "tombstone"
	Close     Deletes = "close"
	Flag      Deletes = "flag"
	Ignore    Deletes = "ignore"
)

// Open is the end of a current version.
const Open = math.MaxInt64

// Rules are a dimension's settings. Call Prepare after setting them.
type Rules struct {
	Columns          []Column `json:"columns"` // in order of role
	Deletes          Deletes  `json:"deletes"`
	OverwriteCurrent bool     `json:"overwrite_current,omitempty"`
	KeepFixed        bool     `json:"keep_fixed,omitempty"`
	Days             bool     `json:"days,omitempty"` // periods start at midnight
	// First is where a member's first version starts, unless FirstAtChange is set.
	First         int64 `json:"first"`
	FirstAtChange bool  `json:"first_at_change,omitempty"`

	// Epoch counts the changes to the columns. Hashes from another epoch say nothing.
	Epoch int64 `json:"epoch,omitempty"`

	starts        [Retired + 2]int
	previous      []int // for each column, its Previous column or 0
	shared        []int // the columns that are the same on all of a member's versions
	keysAndShared []int
	unknown       table.Row // of Unknown cells
	loose         bool      // some column is compared other than exactly
	needsHistory  bool      // a Head is never enough
}

// Prepare works out what follows from the settings.
func (r *Rules) Prepare() {
	r.starts, r.previous, r.shared, r.loose = [Retired + 2]int{}, make([]int, len(r.Columns)), nil, false
	r.keysAndShared, r.unknown = nil, bytes.Repeat(table.Unknown, len(r.Columns))
	schema := r.Schema()
	for i, c := range r.Columns {
		if c.Role == Key {
			r.keysAndShared = append(r.keysAndShared, i)
		}
		for role := c.Role + 1; role <= Retired+1; role++ {
			r.starts[role] = i + 1
		}
		if c.Role == Previous {
			r.previous[schema.Index(c.Of)] = i
		}
		if c.Role == Mirror || !r.OverwriteCurrent && (c.Role == Overwritten || c.Role == Previous) {
			r.shared = append(r.shared, i)
		}
		r.loose = r.loose || c.Loose()
	}
	r.keysAndShared = append(r.keysAndShared, r.shared...)
	r.needsHistory = r.loose || r.Count(Previous) > 0 || r.OverwriteCurrent && r.Count(Mirror) > 0
}

// Schema returns the columns of a stored row.
func (r *Rules) Schema() table.Schema {
	schema := make(table.Schema, len(r.Columns))
	for i, c := range r.Columns {
		schema[i] = c.Field
	}
	return schema
}

// Start returns the number of columns before those of a role.
func (r *Rules) Start(role Role) int { return r.starts[role] }

// Count returns the number of columns of a role.
func (r *Rules) Count(role Role) int { return r.starts[role+1] - r.starts[role] }

// Shared returns the columns that an Overwrite sets.
func (r *Rules) Shared() []int { return r.shared }

// Grain returns the start of the period that a change at the given time begins.
func (r *Rules) Grain(at int64) int64 {
	if !r.Days {
		return at
	}
	days, _ := table.SplitTimestamp(at)
	return days * table.MicrosPerDay
}

// FirstStart returns the start of the first version of a member that appears at the given time.
func (r *Rules) FirstStart(at int64) int64 {
	if r.FirstAtChange {
		return r.Grain(at)
	}
	return min(r.Grain(at), r.First)
}

// Normalize appends text in the form in which the column compares it.
func (c *Column) Normalize(dst, text []byte) []byte {
	if c.IgnoreSpaces && bytes.IndexFunc(text, unicode.IsSpace) >= 0 {
		text = bytes.Join(bytes.Fields(text), nil)
	}
	if !c.IgnoreCase {
		return append(dst, text...)
	}
	start := len(dst)
	for _, b := range text {
		if b >= 0x80 {
			return append(dst[:start], cases.Fold().Bytes(text)...)
		}
		dst = append(dst, byte(unicode.ToLower(rune(b))))
	}
	return dst
}

// Loose reports whether the column is compared other than exactly.
func (c *Column) Loose() bool { return c.IgnoreCase || c.IgnoreSpaces }

func (c *Column) same(a, b table.Cell) bool {
	if bytes.Equal(a, b) {
		return true
	}
	return c.Loose() && a.HasValue() && b.HasValue() && bytes.Equal(c.Normalize(nil, a.Bytes()), c.Normalize(nil, b.Bytes()))
}

// Same reports whether two revisions agree on every column that both have.
func (r *Rules) Same(a, b table.Row) bool {
	return bytes.Equal(a, b) || r.sameColumns(a, b, 0, r.Start(Previous))
}

func (r *Rules) sameColumns(a, b table.Row, from, to int) bool {
	for i := range to {
		var x, y table.Cell
		x, a = a.Next()
		y, b = b.Next()
		if i >= from && !x.IsAbsent() && !y.IsAbsent() && !r.Columns[i].same(x, y) {
			return false
		}
	}
	return true
}

// Fingerprint returns the hash of a revision, or of the part of a stored row that is one.
// Rows that compare equal have the same. The scratch buffer is reused.
func (r *Rules) Fingerprint(row table.Row, scratch *table.Row) xxh3.Uint128 {
	if r.loose {
		row = r.normalized(row, scratch)
	}
	print := xxh3.Hash128(row)
	print.Lo += uint64(r.Epoch)
	return print
}

func (r *Rules) normalized(row table.Row, scratch *table.Row) table.Row {
	normal := (*scratch)[:0]
	for i := range r.Start(Previous) {
		var cell table.Cell
		if cell, row = row.Next(); r.Columns[i].Loose() && cell.HasValue() {
			var text [64]byte
			normal = normal.AppendBytes(r.Columns[i].Normalize(text[:0], cell.Bytes()))
		} else {
			normal = append(normal, cell...)
		}
	}
	*scratch = normal
	return normal
}

// AppendKey appends the sort key of row i, given the vectors of the key columns.
func (r *Rules) AppendKey(dst []byte, keys []*table.Vector, i int) []byte {
	for k, v := range keys[:r.Count(Key)] {
		if c := &r.Columns[k]; c.Loose() {
			var text [64]byte
			dst = table.AppendTextKey(dst, c.Normalize(text[:0], v.At(i)))
		} else {
			dst = v.AppendKey(dst, i)
		}
	}
	return dst
}

// SortKeys fills a text vector with the sort keys of n rows from start. A row with a NULL
// in its key gets an empty one.
func (r *Rules) SortKeys(dst *table.Vector, keys []*table.Vector, start, n int) {
	dst.Reset()
	if v := keys[0]; len(keys) == 1 && v.Type.Kind == table.Int && len(v.Nulls) == 0 {
		data, ends := table.Resize(dst.Bytes, 8*n), table.Resize(dst.Offsets, n+1)
		for i, x := range v.Ints[start : start+n] {
			ends[i+1] = int32(len(table.AppendIntKey(data[:8*i], x)))
		}
		dst.Bytes, dst.Offsets = data, ends
		return
	}
	nullable := slices.ContainsFunc(keys, func(v *table.Vector) bool { return len(v.Nulls) > 0 })
	for i := start; i < start+n; i++ {
		if !nullable || !slices.ContainsFunc(keys, func(v *table.Vector) bool { return v.IsNull(i) }) {
			dst.Bytes = r.AppendKey(dst.Bytes, keys, i)
		}
		dst.EndValue()
	}
}

// AppendKeyCells appends the values of a sort key; where compared loosely, normalised.
func (r *Rules) AppendKeyCells(dst table.Row, key []byte) table.Row {
	for _, c := range r.Columns[:r.Count(Key)] {
		dst, key = dst.AppendFromKey(c.Type, key)
	}
	return dst
}

// DescribeKey spells the key of a row for a message.
func (r *Rules) DescribeKey(row table.Row) string {
	return table.Describe(r.Schema()[:r.Count(Key)], row)
}
