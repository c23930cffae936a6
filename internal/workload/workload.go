// Package workload generates made-up drops, and the job files that load them, for
// timing starload. The same options always give the same bytes.
//
// Every workload is built on two nights of a customer extract, each in its own row
// order. By default 2% of the members change a type 2 column on the second night,
// 1% change a type 1 column, 0.5% leave and 0.5% are new.
package workload

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
)

// Keys lists the kinds of business key: an integer, 21 characters of scattered text,
// text whose first 50 characters are all alike, and a text and an integer together.
var Keys = []string{"int", "text", "prefix", "composite"}

const (
	baseColumns = 12
	maxColumns  = 1000
	maxRows     = 2_000_000_000
)

// Options shape a workload. Any but Rows that is zero takes its default.
type Options struct {
	Rows       int     // members on the first night
	Columns    int     // 12 (the default) to 1,000; a composite key adds one
	Key        string  // one of Keys; int by default
	ChangeRate float64 // share of the members that change, leave or are new; 0.04 by default
	Sorted     bool    // rows come in key order
	Quoted     bool    // every field is in quotes
	Gzip       bool
	Seed       uint64 // 1 by default
}

func (o Options) withDefaults() Options {
	o.Columns, o.Key = cmp.Or(o.Columns, baseColumns), cmp.Or(o.Key, Keys[0])
	o.ChangeRate, o.Seed = cmp.Or(o.ChangeRate, 0.04), cmp.Or(o.Seed, 1)
	return o
}

// Check returns the first mistake in the options.
func (o Options) Check() error {
	o = o.withDefaults()
	switch {
	case o.Rows < 1 || o.Rows > maxRows:
		return fmt.Errorf("cannot generate %d rows: choose from 1 to %d", o.Rows, maxRows)
	case o.Columns < baseColumns || o.Columns > maxColumns:
		return fmt.Errorf("cannot generate %d columns: choose from %d to %d", o.Columns, baseColumns, maxColumns)
	case !slices.Contains(Keys, o.Key):
		return fmt.Errorf("%q is not a kind of key: use one of %s", o.Key, strings.Join(Keys, ", "))
	case math.IsNaN(o.ChangeRate) || o.ChangeRate < 0 || o.ChangeRate > 1:
		return fmt.Errorf("%v is not a change rate: give a share from 0 to 1, such as 0.04", o.ChangeRate)
	}
	return nil
}

// Column is a column of the customer extract.
type Column struct {
	Name string `json:"name"`
	Type string `json:"type"` // as a job file spells it
	Role string `json:"role"` // key, type1 or type2
}

var extraTypes = []string{"int", "text", "decimal(12,2)", "text", "date"}

// Schema lists the columns of the customer extract.
func (o Options) Schema() []Column {
	o = o.withDefaults()
	columns := []Column{{"id", "text", "key"}}
	switch o.Key {
	case "int":
		columns = []Column{{"id", "int", "key"}}
	case "composite":
		columns = []Column{{"branch", "text", "key"}, {"id", "int", "key"}}
	}
	columns = append(columns, []Column{
		{"first_name", "text", "type1"}, {"last_name", "text", "type1"}, {"email", "text", "type1"},
		{"street", "text", "type2"}, {"city", "text", "type2"}, {"country", "text", "type2"}, {"segment", "text", "type2"},
		{"credit_limit", "decimal(12,2)", "type1"}, {"born", "date", "type1"},
		{"signed_up", "timestamp", "type1"}, {"active", "bool", "type1"},
	}...)
	for i := range o.Columns - baseColumns {
		columns = append(columns, Column{fmt.Sprint("extra_", i+1), extraTypes[i%len(extraTypes)], fmt.Sprint("type", 1+i%2)})
	}
	return columns
}

// Counts is what a later night does to the dimension.
type Counts struct {
	New         int `json:"new"`
	Versioned   int `json:"versioned"`
	Overwritten int `json:"overwritten"`
	Deleted     int `json:"deleted"`
}

// Write makes dir/starload.yaml and both nights of a full extract in dir/drops.
func Write(dir string, o Options) error {
	_, err := Extract.Write(dir, o, 1, 2)
	return err
}

// Delivery is a way for the customers to arrive.
type Delivery int

const (
	// Extract has every live member on both nights.
	Extract Delivery = iota
	// Feed has, on the second night, only up to FeedRows members that changed or are new.
	Feed
	// Archive dates its rows by changed_at, and on the second night repeats the first
	// night's along with the new ones.
	Archive
)

// FeedRows is the size of a Feed's second night, if so many members change.
const FeedRows = 10_000

// Write makes dir/starload.yaml and the given nights, from 1 to 31, in dir/drops. Only an
// Extract has more than two. It returns what the last night changes.
func (d Delivery) Write(dir string, o Options, nights ...int) (Counts, error) {
	o = o.withDefaults()
	if err := o.Check(); err != nil {
		return Counts{}, err
	}
	c := newCustomers(o, d)
	if err := writeJob(dir, "target: postgres\nsources:\n"+c.source()+"dimensions:\n"+c.dimension()); err != nil {
		return Counts{}, err
	}
	for _, night := range nights {
		if err := c.writeNight(dir, night); err != nil {
			return Counts{}, err
		}
	}
	return c.counts, nil
}
