package report

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

// markup would add an element wherever it was not escaped.
const markup = `"></title></svg><b id="injected">x</b><script>document.title='ran'</script>`

var firstNight = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func shop(nights int) *Data {
	d := &Data{
		Job: "shop.yaml", Target: "postgres",
		Sources: []Source{{"cities", "drops/cities.xlsx"}, {"customers", "drops/customers_{date}.csv"}, {"orders", "drops/orders_{date}.csv.gz"}, {"lines", "drops/lines_{date}.csv.gz"}},
		Tables: []Table{
			{Name: "dim_city", Kind: Dimension, Sources: []string{"cities"}},
			{Name: "dim_customer", Kind: Dimension, Sources: []string{"customers"}, Lookups: []string{"dim_city"}},
			{Name: "dim_date", Kind: Calendar},
			{Name: "fact_line", Kind: Fact, Sources: []string{"lines"}, Joins: []string{"orders"}, Lookups: []string{"dim_customer", "dim_date"}},
		},
	}
	random := rand.New(rand.NewPCG(1, 2))
	for i := range nights {
		b := Batch{Number: int64(i + 1), Command: "run", Night: firstNight.AddDate(0, 0, i), Elapsed: time.Duration(900+random.IntN(200)) * time.Millisecond}
		b.Counts = Counts{2_000_000, 300 + random.Int64N(200), 900 + random.Int64N(700), random.Int64N(400), random.Int64N(90), 50_000 + random.Int64N(30_000), 0}
		if i == 0 {
			b.Counts = Counts{Read: 2_000_000, New: 1_900_000, Facts: 60_000}
		} else if i%2 == 0 {
			b.Rejected, b.Rejects = 1, []Reject{{"drops/lines.csv", 1207, "quantity", "two", "it is not a whole number"}}
			d.Failures = append(d.Failures, Failure{b.Night, "run", "the key 7 comes twice\nwith different values"})
		}
		d.Batches, d.Tables[1].Versions = append(d.Batches, b), map[string]int64{"city": 400 * int64(i), "segment": 700 * int64(i), "name": 0}
	}
	return d
}

func render(t *testing.T, d *Data) string {
	t.Helper()
	var page bytes.Buffer
	if err := Write(&page, d); err != nil {
		t.Fatal(err)
	}
	return page.String()
}

func TestPageSays(t *testing.T) {
	for nights, phrases := range map[int][]string{
		0:   {"No drop has been loaded yet", "No run has failed", "No row has been rejected", "fact_line looks up orders"},
		1:   {"2026-01-01 · target postgres", "No column has started a version"},
		3:   {"2026-01-01 to 2026-01-03", "<dd>6,000,000</dd>", "the key 7 comes twice", "is not a whole number", "1,900,000 new"},
		365: {"2026-01-01 to 2026-12-31", "the latest 20", "100 of 182", "the latest 10 of 365", "off the scale"},
	} {
		page := render(t, shop(nights))
		for _, phrase := range phrases {
			if !strings.Contains(page, phrase) {
				t.Errorf("the page of %d nights lacks %q", nights, phrase)
			}
		}
		for _, fault := range []string{"NaN", "Inf", "ZgotmplZ", "http:", "https:"} {
			if strings.Contains(page, fault) {
				t.Errorf("the page of %d nights has %q", nights, fault)
			}
		}
		if page != render(t, shop(nights)) {
			t.Errorf("the page of %d nights differs from one time to the next", nights)
		}
	}
}

func TestBatchesOfOneDateAreOneNight(t *testing.T) {
	nights := byNight([]Batch{
		{Night: firstNight.AddDate(0, 0, 1), Counts: Counts{Read: 5}},
		{Night: firstNight.Add(time.Hour), Elapsed: time.Second, Counts: Counts{Read: 100}},
		{Command: "replay", Counts: Counts{Read: 999}},
		{Night: firstNight.Add(3 * time.Hour), Elapsed: 3 * time.Second, Counts: Counts{Read: 300}},
	})
	var got []string
	for _, n := range nights {
		got = append(got, fmt.Sprint(n.Date.Day(), n.Read, n.rowsPerSecond()))
	}
	if want := []string{"1 400 100", "2 5 0"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestScaleSuitsOrdinaryNights(t *testing.T) {
	for _, c := range []struct {
		totals []int64
		top    int64
	}{
		{[]int64{0}, 1},
		{[]int64{1000, 7}, 1000},
		{[]int64{1000, 7, 3}, 8},
		{[]int64{1000, 0, 0}, 1000},
		{[]int64{1000, 420, 130}, 1000},
		{[]int64{12, 2301, 2200}, 2500},
	} {
		if top, _ := scale(tallestOrdinary(c.totals)); top != c.top {
			t.Errorf("the top for %v is %d, want %d", c.totals, top, c.top)
		}
	}
}

func TestBusiestColumnsComeFirst(t *testing.T) {
	want := []column{{"dim_customer", "segment", 1400, 100}, {"dim_customer", "city", 800, share(4, 7)}}
	if got := busiestColumns(shop(3).Tables); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
