package workload

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/starload/starload/table"
)

var (
	firstNames = []string{"Anna", "Björn", "Chen", "Dmitri", "Élodie", "Fatima", "Giovanni", "Hiro", "Ingrid", "José", "Kwame", "Li", "Margaret", "Nils", "Olumide", "Priya"}
	countries  = []string{"DK", "DE", "US", "GB", "FR", "JP", "BR", "IN", "NA", "SE"}
	segments   = []string{"retail", "wholesale", "enterprise", "public sector", "partner", ""}
	streets    = []string{"Street", "Road", "Avenue", "Lane"}
	// What makes one street in ten need quotes; the line break is the rarest.
	streetEndings = []string{`, Apt 4`, `, ""Old Mill""`, ",\nRear door"}
)

const (
	million  = 1_000_000
	branches = 50
)

// fate is what a later night does to a member.
type fate int

const (
	leaves     fate = iota
	moves           // a type 2 change
	isRepriced      // a type 1 change
	stays
	arrives
)

type customers struct {
	Options
	delivery Delivery
	limits   [stays]int // a member has the first fate whose limit is above its lot
	night    int        // the one being written
	counts   Counts     // of that night
}

func newCustomers(o Options, d Delivery) *customers {
	// Leavers stay at 0.5% or under, as many more would get the drop refused.
	changing := int(math.Round(o.ChangeRate * million))
	leaving := min(changing/8, million/200)
	return &customers{Options: o, delivery: d, limits: [stays]int{leaving, leaving + (changing-2*leaving)*2/3, changing - leaving}}
}

func (c *customers) arrivals() int { return int(int64(c.Rows) * int64(c.limits[leaves]) / million) }

// start seeds the line for a member, whose values then follow from its number alone. It
// returns tonight's fate, and how often the member has had each.
func (c *customers) start(l *line, member int) (tonight fate, times [arrives + 1]int) {
	l.seed(c.Seed, member)
	lot, first := l.IntN(1000)*1000+member%1000, 1
	if tonight = arrives; member >= c.Rows {
		first = 2 + (member-c.Rows)/c.arrivals()
	}
	for night := first + 1; night <= c.night; night++ {
		turned := (lot + (night-2)*(million-c.limits[stays-1])) % million // so that each night picks others
		for tonight = leaves; tonight < stays && turned >= c.limits[tonight]; {
			tonight++
		}
		if times[leaves] > 0 {
			tonight = stays
		}
		times[tonight]++
	}
	return tonight, times
}

// rows lists a night's rows in order: a member's number for its first row, and the
// complement of that for its changed one.
func (c *customers) rows(night int) []int32 {
	c.night = night
	members := make([]int32, c.Rows+(night-1)*c.arrivals())
	for i := range members {
		members[i] = int32(i)
	}
	if c.Sorted {
		slices.SortFunc(members, func(a, b int32) int { return cmp.Compare(c.keyOrder(int(a)), c.keyOrder(int(b))) })
	} else {
		rand.New(rand.NewPCG(c.Seed, uint64(night-1))).Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	}
	if night == 1 {
		return members
	}
	rows, l := members[:0], newLine(false)
	var revisions []int32
	var counts [arrives + 1]int
	for _, member := range members {
		if c.delivery == Feed && len(rows) == FeedRows {
			break
		}
		f, times := c.start(l, int(member))
		if f == leaves && c.delivery != Extract {
			f, times[leaves] = stays, 0
		}
		counts[f]++
		switch {
		case times[leaves] > 0, f == stays && c.delivery == Feed:
		case f == stays && c.delivery != Extract:
			rows = append(rows, member)
		case c.delivery == Archive && f != arrives:
			rows, revisions = append(rows, member), append(revisions, ^member)
		default:
			rows = append(rows, ^member)
		}
	}
	c.counts = Counts{New: counts[arrives], Versioned: counts[moves], Overwritten: counts[isRepriced], Deleted: counts[leaves]}
	return append(rows, revisions...)
}

func (c *customers) keyOrder(member int) uint64 {
	switch c.Key {
	case "text":
		return scatter(member)
	case "composite":
		return uint64(member%branches)<<32 | uint64(member)
	}
	return uint64(member)
}

func intKey(member int) int { return member*7 + 1000 }

func (c *customers) writeKey(l *line, member int) {
	switch c.Key {
	case "int":
		l.int(intKey(member))
	case "text":
		l.text("CUST-").padded(scatter(member), 16, 16)
	case "prefix":
		l.text("urn:example:crm:customers:europe:retail-accounts:0").padded(uint64(member), 10, 10)
	case "composite":
		l.text("BR-").padded(uint64(member%branches), 10, 2).next().int(intKey(member / branches))
	}
	l.next()
}

func (c *customers) writeRow(l *line, row int) {
	member := max(row, ^row)
	_, times := c.start(l, member)
	if row >= 0 {
		clear(times[:])
	}
	c.writeKey(l, member)
	l.oneOf(firstNames).next()
	l.word(2 + l.IntN(2)).next()
	l.bytes = strconv.AppendUint(l.text("u").bytes, l.Uint64()>>20, 36)
	l.text("@example.com").next()
	writeStreet(l, times[moves])
	l.word(2).next().oneOf(countries).next().oneOf(segments).next()
	l.cents(l.IntN(5_000_000) + 1234*times[isRepriced]).next()
	l.date(l.Int64N(2e9) - 1e9).next()
	l.timestamp(1.2e9 + l.Int64N(5e8)).next()
	l.text(strconv.FormatBool(l.IntN(5) > 0))
	for i := range c.Columns - baseColumns {
		switch l.next(); extraTypes[i%len(extraTypes)] {
		case "int":
			l.int(l.IntN(100_000))
		case "text":
			l.word(1 + l.IntN(3))
		case "date":
			l.date(l.Int64N(2e9))
		default:
			l.cents(l.IntN(million))
		}
	}
	if c.delivery == Archive {
		const year = 365 * secondsPerDay
		if row >= 0 {
			l.next().timestamp(firstNight - year + l.Int64N(year))
		} else {
			l.next().timestamp(firstNight + 1 + l.Int64N(secondsPerDay-1))
		}
	}
}

func writeStreet(l *line, moves int) {
	awkward := l.IntN(10) == 0
	number := 1 + l.IntN(900) + 1000*moves
	quote := ""
	if awkward && !l.quoted {
		quote = `"`
	}
	l.text(quote).int(number).text(" ").word(2).text(" ").oneOf(streets)
	if awkward {
		l.text(streetEndings[l.IntN(21)/10])
	}
	l.text(quote).next()
}

var firstNight = table.Days(2027, 1, 1) * secondsPerDay

func (c *customers) columns() []Column {
	if c.delivery == Archive {
		return append(c.Schema(), Column{Name: "changed_at", Type: "timestamp"})
	}
	return c.Schema()
}

func (c *customers) writeNight(dir string, night int) error {
	rows := c.rows(night)
	return c.writeDrop(dir, "customers", night, c.columns(), len(rows), func(l *line, i int) { c.writeRow(l, int(rows[i])) })
}

func (c *customers) source() string {
	return c.Options.source("customers", c.columns()) + map[Delivery]string{
		Feed:    "    extract: changes\n",
		Archive: "    extract: changes\n    changed_at: changed_at\n",
	}[c.delivery]
}

func (c *customers) dimension() string { return dimension("dim_customer", "customers", c.Schema()) }

func dimension(name, source string, columns []Column) string {
	text := fmt.Sprintf("  %s:\n    source: %s\n", name, source)
	for _, role := range []string{"key", "type2", "type1"} {
		others := func(c Column) bool { return c.Role != role }
		text += fmt.Sprintf("    %s: [%s]\n", role, strings.Join(names(slices.DeleteFunc(slices.Clone(columns), others)), ", "))
	}
	return text
}

func names(columns []Column) []string {
	list := make([]string, len(columns))
	for i, c := range columns {
		list[i] = c.Name
	}
	return list
}
