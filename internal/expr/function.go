package expr

import (
	"maps"
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/starload/starload/table"
)

// builder compiles a call whose arguments have the right types.
type builder func(args []*node) *node

type function struct {
	parameters string // their names, which also give their types: see checkArgument
	build      builder
}

var functions = map[string]function{
	"CODEPOINT":  {"text", gives(intType, mapInts(codePoint))},
	"FINDSTRING": {"text, search, occurrence", gives(intType, mapInts(findString))},
	"HEX":        {"integer", gives(textType, mapBytes(hex))},
	"LEFT":       {"text, length", gives(textType, mapBytes(left))},
	"LEN":        {"text", gives(intType, mapInts(length))},
	"LOWER":      {"text", gives(textType, changeCase('A', unicode.ToLower))},
	"LTRIM":      {"text", gives(textType, trim(strings.TrimLeft))},
	"REPLACE":    {"text, search, replacement", gives(textType, mapBytes(replace))},
	"REPLICATE":  {"text, count", gives(textType, mapBytes(replicate))},
	"REVERSE":    {"text", gives(textType, mapBytes(reverse))},
	"RIGHT":      {"text, length", gives(textType, mapBytes(right))},
	"RTRIM":      {"text", gives(textType, trim(strings.TrimRight))},
	"SUBSTRING":  {"text, start, length", gives(textType, mapBytes(substring))},
	"TOKEN":      {"text, delimiters, occurrence", gives(textType, mapBytes(nthToken))},
	"TOKENCOUNT": {"text, delimiters", gives(intType, tokenCount)},
	"TRIM":       {"text", gives(textType, trim(strings.Trim))},
	"UPPER":      {"text", gives(textType, changeCase('a', unicode.ToUpper))},

	"ABS":     {"number", func(args []*node) *node { return negate(args[0], true) }},
	"CEILING": {"number", toWhole(1, math.Ceil)},
	"EXP":     {"number", floatFunction(math.Exp)},
	"FLOOR":   {"number", toWhole(-1, math.Floor)},
	"LN":      {"number", floatFunction(math.Log)},
	"LOG":     {"number", floatFunction(log10)},
	"POWER":   {"number, power", power},
	"ROUND":   {"number, places", round},
	"SIGN":    {"number", sign},
	"SQRT":    {"number", floatFunction(math.Sqrt)},
	"SQUARE":  {"number", floatFunction(func(x float64) float64 { return x * x })},

	"DATEADD":    {"part, count, date", dateAdd},
	"DATEDIFF":   {"part, from, to", dateDiff},
	"DATEPART":   {"part, moment", func(args []*node) *node { return extract(findPart(args[0]), args[1]) }},
	"DAY":        {"date", func(args []*node) *node { return extract(dayPart, args[0]) }},
	"GETDATE":    {"", gives(timestampType, batchTime.run)},
	"GETUTCDATE": {"", gives(timestampType, batchTime.run)},
	"MONTH":      {"date", func(args []*node) *node { return extract(monthPart, args[0]) }},
	"YEAR":       {"date", func(args []*node) *node { return extract(yearPart, args[0]) }},

	"ISNULL":      {"value", gives(boolType, isNull)},
	"REPLACENULL": {"value, fallback", replaceNull},
}

func gives(t table.Type, run kernel) builder {
	return func(args []*node) *node { return apply(t, run, args...) }
}

func (c *compiler) call(t *term) *node {
	names := slices.Sorted(maps.Keys(functions))
	name := names[resolve(t, "function", names)]
	fn := functions[name]
	parameters := strings.Fields(strings.ReplaceAll(fn.parameters, ",", ""))
	if len(t.args) != len(parameters) {
		advice := ""
		if name == "ISNULL" && len(t.args) == 2 {
			advice = ", or REPLACENULL(value, fallback) to replace a NULL"
		}
		refuse(t.at, "wrong number of arguments: write %s(%s)%s", name, fn.parameters, advice)
	}
	args := make([]*node, len(parameters))
	for i, parameter := range parameters {
		if parameter == "fallback" {
			args[i] = c.compileGuarded(t.args[i])
		} else {
			args[i] = c.compile(t.args[i])
		}
		checkArgument(name, parameter, args[i])
	}
	return fn.build(args)
}

func checkArgument(function, parameter string, arg *node) {
	switch parameter {
	case "text", "search", "replacement", "delimiters":
		need(arg.typ.Kind == table.Text, arg, function, aText)
	case "integer", "start", "length", "count", "occurrence", "places":
		need(arg.typ == intType, arg, function, anInteger)
	case "number", "power":
		need(isNumber(arg.typ), arg, function, aNumber)
	case "date":
		need(hasDate(arg.typ), arg, function, aDate)
	case "moment", "from", "to":
		need(hasDate(arg.typ) || arg.typ.Kind == table.Time, arg, function, aDate)
	}
}

// atLeast returns row i of an int argument, or fails the row and returns -1.
func (f *frame) atLeast(i, arg int, least int64, what string) int {
	n := f.args[arg].int(i)
	if n < least {
		f.fail(i, "the %s is %d, but must be at least %d: test it first with ? :", what, n, least)
		return -1
	}
	return int(min(n, math.MaxInt32))
}

func isNull(f *frame) {
	value := f.evalArg(f.node.args[0])
	f.fillInts(func(_ *frame, i int) int64 { return truth(value.isNull(i)) })
}

// replaceNull widens the result where casting the fallback would round or cut it.
func replaceNull(args []*node) *node {
	common, ok := commonType(args[0], args[1])
	if !ok {
		common = args[0].typ
	}
	a, b := convert(args[0], common), convert(args[1], common)
	return apply(common, func(f *frame) {
		value := f.evalArg(a)
		fallback := f.evalArgWhere(b, value.isNull)
		f.skip = table.Resize(f.skip, f.in.Rows)
		for i := range f.skip {
			f.skip[i] = value.isNull(i)
		}
		f.copyRows(value, fallback, f.skip)
	}, a, b)
}
