package expr

import (
	"slices"
	"strings"
	"sync"

	"github.com/starload/starload/table"
)

const (
	microsPerMinute = 60 * table.MicrosPerSecond
	microsPerHour   = 60 * microsPerMinute
	// Day 0, 1970-01-01, came this many days after a Sunday.
	epochWeekday = 4
)

var (
	firstTimestamp = table.Days(1, 1, 1) * table.MicrosPerDay
	lastTimestamp  = (table.Days(9999, 12, 31)+1)*table.MicrosPerDay - 1
)

// datePart is a unit of DATEADD and DATEDIFF, and a field of DATEPART.
type datePart struct {
	names  string
	months int64 // its length is in months, or else in micros
	micros int64
	field  func(days, timeOfDay int64) int64
}

var (
	yearPart  = &datePart{names: "year yy yyyy", months: 12, field: func(days, _ int64) int64 { return civil(days) >> 9 }}
	monthPart = &datePart{names: "month mm m", months: 1, field: func(days, _ int64) int64 { return civil(days) >> 5 & 15 }}
	dayPart   = &datePart{names: "day dd d", micros: table.MicrosPerDay, field: func(days, _ int64) int64 { return civil(days) & 31 }}
	dateParts = []*datePart{
		yearPart,
		{names: "quarter qq q", months: 3, field: func(days, _ int64) int64 { return monthNumber(days)%12/3 + 1 }},
		monthPart,
		{names: "dayofyear dy y", micros: table.MicrosPerDay, field: func(days, _ int64) int64 { return days - newYear(days) + 1 }},
		dayPart,
		{names: "week wk ww", micros: 7 * table.MicrosPerDay, field: func(days, _ int64) int64 { return weekNumber(days) - weekNumber(newYear(days)) + 1 }},
		{names: "weekday dw w", micros: table.MicrosPerDay, field: func(days, _ int64) int64 { return days + epochWeekday - 7*weekNumber(days) + 1 }},
		{names: "hour hh", micros: microsPerHour, field: func(_, t int64) int64 { return t / microsPerHour }},
		{names: "minute mi n", micros: microsPerMinute, field: func(_, t int64) int64 { return t / microsPerMinute % 60 }},
		{names: "second ss s", micros: table.MicrosPerSecond, field: func(_, t int64) int64 { return t / table.MicrosPerSecond % 60 }},
		{names: "millisecond ms", micros: 1000, field: func(_, t int64) int64 { return t / 1000 % 1000 }},
	}
)

// The dates of 1900 to 2079 are looked up, which halves the cost of YEAR, MONTH and DAY.
// The table is filled when the first of them is compiled.
var (
	firstCommonDay  = table.Days(1900, 1, 1)
	commonDates     [1 << 16]int32
	fillCommonDates = sync.OnceFunc(func() {
		for i := range commonDates {
			commonDates[i] = int32(packDate(firstCommonDay + int64(i)))
		}
	})
)

func packDate(days int64) int64 {
	year, month, day := table.Civil(days)
	return int64(year<<9 | month<<5 | day)
}

func civil(days int64) int64 {
	if i := uint64(days - firstCommonDay); i < uint64(len(commonDates)) {
		return int64(commonDates[i])
	}
	return packDate(days)
}

func floorDivide(a, b int64) int64 { return a/b - truth(a%b < 0) }

// weekNumber counts the Sundays since the epoch.
func weekNumber(days int64) int64 { return floorDivide(days+epochWeekday, 7) }

// monthNumber counts the months since the start of year 0.
func monthNumber(days int64) int64 {
	year, month, _ := table.Civil(days)
	return int64(year*12 + month - 1)
}

func monthStart(number int64) int64 { return table.Days(int(number/12), int(number%12)+1, 1) }

func newYear(days int64) int64 { return monthStart(monthNumber(days) / 12 * 12) }

func findPart(n *node) *datePart {
	if n.constant != nil && n.typ.Kind == table.Text {
		name := strings.ToLower(string(n.constant.At(0)))
		for _, part := range dateParts {
			if slices.Contains(strings.Fields(part.names), name) {
				return part
			}
		}
	}
	refuse(n.at, `the date part must be a constant: "year", "quarter", "month", "dayofyear", "day", "week", "weekday", "hour", "minute", "second", "millisecond" or a short form such as "dd"`)
	return nil
}

// needDateFor refuses a time of day where the part is a day or longer.
func (p *datePart) needDateFor(n *node) {
	need(hasDate(n.typ) || p.months == 0 && p.micros < table.MicrosPerDay, n, "the "+strings.Fields(p.names)[0], aDate)
}

// micros returns row i of a date, time or timestamp in microseconds.
func (f *frame) micros(i int) int64 {
	if f.Type.Kind == table.Date {
		return f.int(i) * table.MicrosPerDay
	}
	return f.int(i)
}

func extract(part *datePart, moment *node) *node {
	part.needDateFor(moment)
	fillCommonDates()
	return apply(intType, mapInts(func(f *frame, i int) int64 {
		return part.field(table.SplitTimestamp(f.args[0].micros(i)))
	}), moment)
}

func dateAdd(args []*node) *node {
	part := findPart(args[0])
	return apply(timestampType, mapInts(func(f *frame, i int) int64 {
		if sum, ok := part.add(f.args[1].micros(i), f.args[0].int(i)); ok {
			return sum
		}
		return f.fail(i, "adding %s to %s leaves the years 1 to 9999: test the date first with ? :", f.args[0].show(i), f.args[1].show(i))
	}), args[1:]...)
}

// add moves a timestamp by count parts. A day that the new month lacks becomes its last.
func (p *datePart) add(micros, count int64) (int64, bool) {
	distance, ok := multiply(count, p.months+p.micros)
	if !ok || magnitude(distance) > uint64(lastTimestamp-firstTimestamp) {
		return 0, false
	}
	if p.months == 0 {
		sum := micros + distance
		return sum, sum >= firstTimestamp && sum <= lastTimestamp
	}
	days, timeOfDay := table.SplitTimestamp(micros)
	from := monthNumber(days)
	to := from + distance
	if to < 12 || to >= 10000*12 {
		return 0, false
	}
	return min(monthStart(to)+days-monthStart(from), monthStart(to+1)-1)*table.MicrosPerDay + timeOfDay, true
}

func dateDiff(args []*node) *node {
	part := findPart(args[0])
	part.needDateFor(args[1])
	if hasDate(args[1].typ) != hasDate(args[2].typ) {
		refuse(args[2].at, "DATEDIFF cannot mix %s with %s: cast the one that has a date to (DT_DBTIME)", args[1].typ, args[2].typ)
	}
	return apply(intType, mapInts(func(f *frame, i int) int64 {
		return part.boundaries(f.args[1].micros(i)) - part.boundaries(f.args[0].micros(i))
	}), args[1:]...)
}

// boundaries counts the starts of the part between a fixed Sunday and a timestamp.
func (p *datePart) boundaries(micros int64) int64 {
	if p.months > 0 {
		return monthNumber(floorDivide(micros, table.MicrosPerDay)) / p.months
	}
	return floorDivide(micros+epochWeekday*table.MicrosPerDay, p.micros)
}
