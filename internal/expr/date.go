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

	firstCommonDay = -25_567 // 1900-01-01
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

	shift, mask int32 // of the field in a packed date, if it is one
}

func packedPart(p datePart, shift, width int32) *datePart {
	p.shift, p.mask = shift, 1<<width-1
	p.field = func(days, _ int64) int64 { return packDate(days) >> p.shift & int64(p.mask) }
	return &p
}

var (
	yearPart  = packedPart(datePart{names: "year yy yyyy", months: 12}, 9, 14)
	monthPart = packedPart(datePart{names: "month mm m", months: 1}, 5, 4)
	dayPart   = packedPart(datePart{names: "day dd d", micros: table.MicrosPerDay}, 0, 5)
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
	return apply(intType, func(f *frame) {
		f.evalArgs()
		f.Ints = table.Resize(f.Ints, f.in.Rows)
		out, moments := f.Ints, f.args[0]
		for i := 0; i < len(out); i++ {
			if part.mask != 0 && moments.rowMask != 0 {
				if i += part.lookUp(moments.Ints[i:], moment.typ.Kind, out[i:]); i == len(out) {
					break
				}
			}
			out[i] = part.field(table.SplitTimestamp(moments.micros(i)))
		}
		f.zeroNulls()
	}, moment)
}

// lookUp takes the year, month or day of values for as long as they have common dates, and
// returns how many it took.
func (p *datePart) lookUp(moments []int64, kind table.Kind, out []int64) int {
	shift, mask, unit := p.shift&31, p.mask, int64(1)
	if kind == table.Date {
		unit = table.MicrosPerDay
	}
	for i, moment := range moments {
		day := uint64(moment*unit-firstCommonDay*table.MicrosPerDay) / table.MicrosPerDay
		if day >= uint64(len(commonDates)) {
			return i
		}
		out[i] = int64(commonDates[day] >> shift & mask)
	}
	return len(moments)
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
