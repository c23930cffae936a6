package report

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// The most rows that the page's lists have.
const (
	listedColumns  = 10
	listedFailures = 20
	listedRejects  = 100
	listedBatches  = 10
)

// page is the data, worked into what the template prints.
type page struct {
	*Data
	Nights []night
	Total  Counts
	Flow   flow
	Charts []chart

	Columns        []column
	LatestFailures []Failure
	LatestRejects  []rejectedRow
	LatestBatches  []Batch
}

// night is the batches of one date.
type night struct {
	Date time.Time
	Counts
	elapsed time.Duration
}

type column struct {
	Table, Name string
	Versions    int64
	Width       percent
}

type rejectedRow struct {
	Batch int64
	Reject
}

func newPage(d *Data) *page {
	p := &page{Data: d, Nights: byNight(d.Batches), Flow: layOutFlow(d), Columns: busiestColumns(d.Tables)}
	p.LatestFailures, p.LatestBatches = latest(d.Failures, listedFailures), latest(d.Batches, listedBatches)
	for _, b := range slices.Backward(d.Batches) {
		p.Total.add(b.Counts)
		for _, r := range b.Rejects[:min(len(b.Rejects), listedRejects-len(p.LatestRejects))] {
			p.LatestRejects = append(p.LatestRejects, rejectedRow{b.Number, r})
		}
	}
	if len(p.Nights) == 0 {
		return p
	}
	p.Charts = []chart{drawChart("Changes to dimensions", "members a night", p.Nights, []series{
		{"new", func(n night) int64 { return n.New }},
		{"versioned", func(n night) int64 { return n.Versioned }},
		{"overwritten", func(n night) int64 { return n.Overwritten }},
		{"deleted", func(n night) int64 { return n.Deleted }},
	})}
	if slices.ContainsFunc(d.Tables, func(t Table) bool { return t.Kind == Fact }) {
		p.Charts = append(p.Charts, drawChart("Facts", "rows a night", p.Nights, []series{{"loaded", func(n night) int64 { return n.Facts }}}))
	}
	p.Charts = append(p.Charts, drawChart("Throughput", "rows a second", p.Nights, []series{{"read", night.rowsPerSecond}}))
	return p
}

// Last returns the latest night.
func (p *page) Last() night { return p.Nights[len(p.Nights)-1] }

func (c *Counts) add(other Counts) {
	*c = Counts{
		c.Read + other.Read, c.New + other.New, c.Versioned + other.Versioned, c.Overwritten + other.Overwritten,
		c.Deleted + other.Deleted, c.Facts + other.Facts, c.Rejected + other.Rejected,
	}
}

func (n night) rowsPerSecond() int64 {
	if n.elapsed <= 0 {
		return 0
	}
	return int64(float64(n.Read) / n.elapsed.Seconds())
}

func byNight(batches []Batch) []night {
	nights := map[time.Time]night{}
	for _, b := range batches {
		if b.Night.IsZero() {
			continue
		}
		date := b.Night.UTC().Truncate(24 * time.Hour)
		n := nights[date]
		n.Date, n.elapsed = date, n.elapsed+b.Elapsed
		n.add(b.Counts)
		nights[date] = n
	}
	return slices.SortedFunc(maps.Values(nights), func(a, b night) int { return a.Date.Compare(b.Date) })
}

func busiestColumns(tables []Table) (columns []column) {
	for _, t := range tables {
		for name, versions := range t.Versions {
			if versions > 0 {
				columns = append(columns, column{Table: t.Name, Name: name, Versions: versions})
			}
		}
	}
	slices.SortFunc(columns, func(a, b column) int {
		return cmp.Or(cmp.Compare(b.Versions, a.Versions), cmp.Compare(a.Table, b.Table), cmp.Compare(a.Name, b.Name))
	})
	for i := range columns {
		columns[i].Width = share(columns[i].Versions, columns[0].Versions)
	}
	return columns[:min(len(columns), listedColumns)]
}

// latest returns the last n of a list, the last first.
func latest[T any](list []T, n int) []T {
	list = slices.Clone(list[max(0, len(list)-n):])
	slices.Reverse(list)
	return list
}
