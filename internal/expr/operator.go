package expr

import (
	"bytes"
	"cmp"
	"math"
	"math/bits"
	"strings"

	"github.com/starload/starload/table"
)

func isExact(t table.Type) bool  { return t.Kind == table.Int || t.Kind == table.Decimal }
func isNumber(t table.Type) bool { return isExact(t) || t.Kind == table.Float }
func hasDate(t table.Type) bool  { return t.Kind == table.Date || t.Kind == table.Timestamp }

// need refuses an operand of the wrong type.
func need(ok bool, n *node, user, wanted string) {
	if !ok {
		refuse(n.at, "%s needs %s, but %s is %s", user, wanted, shorten(n.source, 60), n.typ)
	}
}

const (
	aNumber    = "a number, or a cast to one such as (DT_NUMERIC,18,2)"
	anInteger  = "an int, or a cast to one such as (DT_I8)"
	aText      = "text, or a cast to it such as (DT_WSTR,50)"
	aDate      = "a date or timestamp, or a cast to one such as (DT_DBTIMESTAMP)"
	aCondition = "a condition, such as a comparison"
)

func unary(t *term, x *node) *node {
	switch t.name {
	case "!":
		need(x.typ == boolType, x, "!", aCondition)
		return apply(boolType, mapInts(func(f *frame, i int) int64 { return f.args[0].int(i) ^ 1 }), x)
	case "~":
		need(x.typ == intType, x, "~", anInteger)
		return apply(intType, mapInts(func(f *frame, i int) int64 { return ^f.args[0].int(i) }), x)
	}
	need(isNumber(x.typ), x, "-", aNumber)
	return negate(x, false)
}

func binaryOperator(t *term, a, b *node) *node {
	if outcomes, found := comparisons[t.name]; found {
		return comparison(t, a, b, outcomes)
	}
	if t.name == "+" && (a.typ.Kind == table.Text || b.typ.Kind == table.Text) {
		return concatenation(a, b)
	}
	for _, x := range []*node{a, b} {
		switch {
		case strings.Contains("%&^|", t.name):
			need(x.typ == intType, x, t.name, anInteger)
		case hasDate(x.typ):
			refuse(x.at, "%s does not work on dates: use DATEADD or DATEDIFF, or YEAR, MONTH and DAY", t.name)
		default:
			need(isNumber(x.typ), x, t.name, aNumber)
		}
	}
	switch {
	case a.typ == intType && b.typ == intType:
		return apply(intType, mapInts(intOperators[t.name]), a, b).withLoop(intLoops[t.name])
	case a.typ == floatType || b.typ == floatType:
		return apply(floatType, mapFloats(floatOperators[t.name]), convert(a, floatType), convert(b, floatType))
	case t.name == "*":
		return decimalProduct(a, b)
	case t.name == "/":
		return decimalQuotient(a, b)
	}
	return decimalSum(a, b, t.name == "-")
}

func add(a, b int64) (int64, bool) {
	sum := a + b
	return sum, (a^sum)&(b^sum) >= 0
}

func subtract(a, b int64) (int64, bool) {
	difference := a - b
	return difference, (a^b)&(a^difference) >= 0
}

func multiply(a, b int64) (int64, bool) {
	high, low := bits.Mul64(uint64(a), uint64(b))
	return int64(low), int64(high)-a>>63&b-b>>63&a == int64(low)>>63
}

func (f *frame) intOverflow(i int) int64 {
	return f.fail(i, "the result for %s does not fit in an int: cast to (DT_NUMERIC,38,0) first", f.showArgs(i))
}

func (f *frame) zeroDivisor(i int) int64 {
	return f.fail(i, "%s is divided by zero: test the divisor first with ? :", f.args[0].show(i))
}

var intOperators = map[string]func(f *frame, i int) int64{
	"+": func(f *frame, i int) int64 {
		if x, ok := add(f.args[0].int(i), f.args[1].int(i)); ok {
			return x
		}
		return f.intOverflow(i)
	},
	"-": func(f *frame, i int) int64 {
		if x, ok := subtract(f.args[0].int(i), f.args[1].int(i)); ok {
			return x
		}
		return f.intOverflow(i)
	},
	"*": func(f *frame, i int) int64 {
		if x, ok := multiply(f.args[0].int(i), f.args[1].int(i)); ok {
			return x
		}
		return f.intOverflow(i)
	},
	"/": func(f *frame, i int) int64 {
		a, b := f.args[0].int(i), f.args[1].int(i)
		switch {
		case b == 0:
			return f.zeroDivisor(i)
		case a == math.MinInt64 && b == -1:
			return f.intOverflow(i)
		}
		return a / b
	},
	"%": func(f *frame, i int) int64 {
		if b := f.args[1].int(i); b != 0 {
			return f.args[0].int(i) % b
		}
		return f.zeroDivisor(i)
	},
	"&": func(f *frame, i int) int64 { return f.args[0].int(i) & f.args[1].int(i) },
	"^": func(f *frame, i int) int64 { return f.args[0].int(i) ^ f.args[1].int(i) },
	"|": func(f *frame, i int) int64 { return f.args[0].int(i) | f.args[1].int(i) },
}

var floatOperators = map[string]func(f *frame, i int) float64{
	"+": func(f *frame, i int) float64 { return f.args[0].float(i) + f.args[1].float(i) },
	"-": func(f *frame, i int) float64 { return f.args[0].float(i) - f.args[1].float(i) },
	"*": func(f *frame, i int) float64 { return f.args[0].float(i) * f.args[1].float(i) },
	"/": func(f *frame, i int) float64 {
		if b := f.args[1].float(i); b != 0 {
			return f.args[0].float(i) / b
		}
		return float64(f.zeroDivisor(i))
	},
}

var comparisons = map[string]outcomes{
	"<": {1, 0, 0}, "<=": {1, 1, 0}, "==": {0, 1, 0}, "!=": {1, 0, 1}, ">=": {0, 1, 1}, ">": {0, 0, 1},
}

func comparison(t *term, a, b *node, outcomes outcomes) *node {
	common, ok := commonType(a, b)
	if !ok {
		refuse(t.at, "cannot compare %s with %s: cast one side to the type of the other", a.typ, b.typ)
	}
	if common.Kind != table.Decimal {
		a, b = convert(a, common), convert(b, common)
	}
	row := func(f *frame, i int) int64 { return outcomes[1+cmp.Compare(f.args[0].int(i), f.args[1].int(i))] }
	switch {
	case common.Kind == table.Decimal:
		row = func(f *frame, i int) int64 { return outcomes[1+f.compareDecimals(i)] }
	case common.Kind == table.Float:
		row = func(f *frame, i int) int64 { return outcomes[1+cmp.Compare(f.args[0].float(i), f.args[1].float(i))] }
	case common.IsBytes() && outcomes[0] == outcomes[2]:
		row = func(f *frame, i int) int64 {
			return outcomes[0] ^ truth(bytes.Equal(f.args[0].bytes(i), f.args[1].bytes(i)))
		}
	case common.IsBytes():
		row = func(f *frame, i int) int64 { return outcomes[1+bytes.Compare(f.args[0].bytes(i), f.args[1].bytes(i))] }
	}
	n := apply(boolType, mapInts(row), a, b)
	if common.Kind == table.Decimal || common.Kind != table.Float && !common.IsBytes() {
		n.loop = outcomes.loop
	}
	return n
}

// commonType returns the type to which both operands convert without a cast.
func commonType(a, b *node) (table.Type, bool) {
	switch {
	case a.typ == b.typ:
		return a.typ, true
	case a.typ.Kind == table.Text && b.typ.Kind == table.Text:
		if a.typ.Holds(b.typ) {
			return a.typ, true
		}
		return b.typ, true
	case isExact(a.typ) && isExact(b.typ):
		return decimalType(max(wholeDigits(a), wholeDigits(b)), max(a.typ.Scale, b.typ.Scale)), true
	case isNumber(a.typ) && isNumber(b.typ):
		return floatType, true
	}
	return timestampType, hasDate(a.typ) && hasDate(b.typ)
}

// logical compiles && and ||. The right side is evaluated only where the left one
// has not settled the result.
func logical(t *term, a, b *node) *node {
	need(a.typ == boolType, a, t.name, aCondition)
	need(b.typ == boolType, b, t.name, aCondition)
	decisive := truth(t.name == "||")
	settles := func(side *frame, i int) bool { return side.int(i) == decisive && !side.isNull(i) }
	return apply(boolType, func(f *frame) {
		left := f.evalArg(a)
		right := f.evalArgWhere(b, func(i int) bool { return !settles(left, i) })
		f.fillInts(func(f *frame, i int) int64 {
			switch {
			case settles(left, i) || settles(right, i):
				return decisive
			case left.isNull(i) || right.isNull(i):
				return f.null(i)
			}
			return decisive ^ 1
		})
	}, a, b)
}

func conditional(t *term, condition, a, b *node) *node {
	need(condition.typ == boolType, condition, "? :", aCondition)
	common, ok := commonType(a, b)
	if !ok {
		refuse(t.at, "one branch is %s and the other %s: cast one to the type of the other", a.typ, b.typ)
	}
	a, b = convert(a, common), convert(b, common)
	return apply(common, func(f *frame) {
		test := f.evalArg(condition)
		then := f.evalArgWhere(a, func(i int) bool { return test.int(i) == 1 })
		otherwise := f.evalArgWhere(b, func(i int) bool { return test.int(i) == 0 && !test.isNull(i) })
		f.inheritNulls(test)
		f.skip = table.Resize(f.skip, f.in.Rows)
		for i := range f.skip {
			f.skip[i] = test.int(i) == 1
		}
		f.copyRows(otherwise, then, f.skip)
	}, condition, a, b)
}
