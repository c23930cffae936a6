package diff_test

import (
	"fmt"
	"slices"

	"github.com/starload/starload/diff"
	"github.com/starload/starload/table"
)

// dimension is a table of one member, with a type 2 city and a type 1 name.
type dimension struct {
	diff.Rules
	member  diff.Member
	head    *diff.Head
	lastKey int64
}

func newDimension(deletes diff.Deletes) *dimension {
	d := &dimension{Rules: diff.Rules{Deletes: deletes, Columns: []diff.Column{
		{Field: table.Field{Name: "id", Type: table.Of(table.Int)}, Role: diff.Key},
		{Field: table.Field{Name: "city"}, Role: diff.Historic},
		{Field: table.Field{Name: "name"}, Role: diff.Overwritten},
	}}}
	d.Prepare()
	return d
}

func (d *dimension) Version(int64) int64 {
	d.lastKey++
	return d.lastKey
}

func (d *dimension) Durable(first int64) int64 { return first }

// load takes revisions through the rules as one batch, and stores the changes.
func (d *dimension) load(revisions ...diff.Revision) {
	var arena table.Arena
	var changes []diff.Change
	fold := diff.Fold{
		Differ:  diff.Differ{Rules: &d.Rules, Keys: d, Arena: &arena, Emit: func(c *diff.Change) { changes = append(changes, *c) }},
		History: func() (*diff.Member, error) { return &diff.Member{Versions: slices.Clone(d.member.Versions)}, nil },
	}
	err := fold.Start(table.AppendIntKey(nil, 7), d.head)
	for i := 0; err == nil && i < len(revisions); i++ {
		err = fold.Apply(revisions[i])
	}
	if err != nil {
		panic(err)
	}
	d.head = &diff.Head{}
	fold.Finish(d.head)
	for i := range changes {
		d.member.Apply(&changes[i], &arena)
	}
}

func upsert(at int64, city, name string) diff.Revision {
	return diff.Revision{At: at, Row: table.Row(nil).AppendInt(7).AppendBytes([]byte(city)).AppendBytes([]byte(name))}
}

func Example() {
	d := newDimension(diff.Tombstone)
	d.load(upsert(1, "Leeds", "Bea"))
	d.load(upsert(2, "Bristol", "Beatrice"))
	d.load(diff.Revision{Kind: diff.Delete, At: 3})
	for _, v := range d.member.Versions {
		fmt.Printf("sk=%d from=%d deleted=%v %s\n", v.SK, v.From, v.Deleted, table.Describe(d.Schema(), v.Row))
	}
	// Output:
	// sk=1 from=0 deleted=false id=7, city="Leeds", name="Beatrice"
	// sk=2 from=2 deleted=false id=7, city="Bristol", name="Beatrice"
	// sk=3 from=3 deleted=true id=7, city="Bristol", name="Beatrice"
}
