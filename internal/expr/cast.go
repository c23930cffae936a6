package expr

import (
	"math"
	"strconv"

	"github.com/apache/arrow/go/v15/arrow/decimal128"

	"github.com/starload/starload/table"
)

// serialEpoch is day 0 of DT_DATE.
var serialEpoch = table.Days(1899, 12, 30)

// convert is a cast that the expression does not spell out.
func convert(x *node, to table.Type) *node {
	if x.typ == to || to.Kind == table.Text && to.Holds(x.typ) {
		return x
	}
	return cast(x, target{Type: to, name: to.String()}, x.at)
}

func retype(x *node, to table.Type) *node {
	return apply(to, func(f *frame) {
		value := f.evalArg(x)
		f.copyRows(value, value, nil)
	}, x)
}

func cast(x *node, to target, offset int) *node {
	from := x.typ
	switch {
	case to.Kind == table.Text:
		return toText(x, to)
	case from.Kind == table.Text:
		return cast(fromText(x, to), to, offset)
	case isNumber(to.Type) && isNumber(from):
		return toNumber(x, to)
	case isNumber(to.Type) && from.Kind == table.Bool:
		return toNumber(apply(intType, mapInts(func(f *frame, i int) int64 { return -f.args[0].int(i) }), x), to)
	case isNumber(to.Type) && hasDate(from):
		return toNumber(apply(floatType, mapFloats(toSerial), x), to)
	case to.Kind == table.Bool && isNumber(from):
		return apply(boolType, mapInts(func(f *frame, i int) int64 { return f.args[0].int(i) & 1 }), sign([]*node{x}))
	case to.serial && isNumber(from):
		return apply(timestampType, mapInts(fromSerial), convert(x, floatType))
	case hasDate(from) && (hasDate(to.Type) || to.Kind == table.Time), from.Kind == table.Time && to.Kind == table.Time:
		return toMoment(x, to)
	case from == to.Type:
		return retype(x, from)
	}
	refuse(offset, "cannot cast %s to %s: go through text, as in (DT_DBDATE)(DT_WSTR,8)20270102", from, to.name)
	return nil
}

func toNumber(x *node, to target) *node {
	switch to.Kind {
	case table.Float:
		return apply(floatType, mapFloats(func(f *frame, i int) float64 {
			value := f.args[0].asFloat(i)
			if to.single && math.Abs(value) > math.MaxFloat32 {
				return float64(f.fail(i, "%s is too large for DT_R4: cast to DT_R8", f.args[0].show(i)))
			}
			return value
		}), x)
	case table.Decimal:
		most := int64(math.MaxInt64)
		if !to.IsBytes() {
			most = powersOfTen[to.Precision] - 1
		}
		return applyDecimal(to.Type, func(f *frame, i int) decimal128.Num {
			n := f.args[0].rescaled(i, to.Scale)
			if to.most != 0 && !isSmall(n) {
				return overflow
			}
			return n
		}, x).withLoop(rescaleLoop(to.Scale, -most, most))
	}
	if to.most == 0 {
		to.least, to.most = math.MinInt64, math.MaxInt64
	}
	return apply(intType, mapInts(func(f *frame, i int) int64 {
		n := f.args[0].rescaled(i, 0)
		if value := int64(n.LowBits()); isSmall(n) && value >= to.least && value <= to.most {
			return value
		}
		return f.fail(i, "%s does not fit in %s, which holds %d to %d: cast to a wider type", f.args[0].show(i), to.name, to.least, to.most)
	}), x).withLoop(rescaleLoop(0, to.least, to.most))
}

// asFloat returns the float nearest to row i of any number.
func (f *frame) asFloat(i int) float64 {
	const exactInteger, exactPowerOfTen = 1 << 53, 22
	if f.Type.Kind == table.Float {
		return f.float(i)
	}
	if x, ok := f.small(i); ok && magnitude(x) <= exactInteger && f.Type.Scale <= exactPowerOfTen {
		return float64(x) / math.Pow10(f.Type.Scale)
	}
	f.scratch.text = f.appendText(f.scratch.text[:0], i)
	nearest, _ := strconv.ParseFloat(view(f.scratch.text), 64)
	return nearest
}

func toMoment(x *node, to target) *node {
	return apply(to.Type, mapInts(func(f *frame, i int) int64 {
		micros := f.args[0].micros(i)
		days, timeOfDay := table.SplitTimestamp(micros)
		switch {
		case to.tick > 1 && timeOfDay%to.tick != 0:
			return f.fail(i, "%s has more digits after the seconds than %s keeps: allow 6", f.args[0].show(i), to.name)
		case to.Kind == table.Date:
			return days
		case to.Kind == table.Time:
			return timeOfDay
		}
		return micros
	}), x)
}

// In a DT_DATE before day 0 the fraction still counts forward: -1.25 is 06:00 on day -1.
func toSerial(f *frame, i int) float64 {
	days, timeOfDay := table.SplitTimestamp(f.args[0].micros(i))
	whole := float64(days - serialEpoch)
	return whole + math.Copysign(float64(timeOfDay)/table.MicrosPerDay, whole)
}

// fromSerial rounds to milliseconds, as a float cannot carry a time more finely.
func fromSerial(f *frame, i int) int64 {
	const beyondAnyDate = 1e7
	if whole, fraction := math.Modf(f.args[0].float(i)); math.Abs(whole) < beyondAnyDate {
		micros := (int64(whole)+serialEpoch)*table.MicrosPerDay + int64(math.Round(math.Abs(fraction)*(table.MicrosPerDay/1000)))*1000
		if micros >= firstTimestamp && micros <= lastTimestamp {
			return micros
		}
	}
	return f.fail(i, "%s days from 1899-12-30 is outside the years 1 to 9999: cast a number like 20270102 to (DT_WSTR,8) first", f.args[0].show(i))
}
