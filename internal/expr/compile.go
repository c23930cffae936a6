package expr

import (
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"

	"github.com/starload/starload/table"
)

var (
	textType      = table.Of(table.Text)
	intType       = table.Of(table.Int)
	floatType     = table.Of(table.Float)
	boolType      = table.Of(table.Bool)
	timestampType = table.Of(table.Timestamp)
)

// node is a typed step of a program: a constant, or a kernel over its arguments.
type node struct {
	typ      table.Type
	constant *table.Vector // one row
	run      kernel
	loop     loop // may be nil
	args     []*node
	source   string // its part of the expression, for messages
	at       int    // where that starts
	literal  bool   // it depends on nothing but the expression's text
	joins    bool   // it concatenates its arguments
}

func constant(v *table.Vector) *node { return &node{typ: v.Type, constant: v} }

func apply(t table.Type, run kernel, args ...*node) *node {
	return &node{typ: t, run: run, args: args}
}

type compiler struct {
	Env
	text    string
	folder  Evaluator
	guarded int // how many operands that may go unevaluated lie around the current term
}

// Compile checks the expression's names and types. Its error is an *Error.
func (s *Syntax) Compile(env Env) (_ *Program, err error) {
	defer catch(s.text, &err)
	c := compiler{Env: env, text: s.text}
	return &Program{root: c.compile(s.root)}, nil
}

func (c *compiler) compile(t *term) *node {
	n := c.build(t)
	n.source, n.at = c.text[t.start:t.end], t.start
	c.fold(n)
	return n
}

// compileGuarded compiles an operand that is evaluated only for some rows.
func (c *compiler) compileGuarded(t *term) *node {
	c.guarded++
	n := c.compile(t)
	c.guarded--
	return n
}

func (c *compiler) build(t *term) *node {
	switch t.kind {
	case literalTerm:
		n := constant(t.value)
		n.literal = true
		return n
	case columnTerm:
		i := resolve(t, "column", c.Columns.Names())
		return apply(c.Columns[i].Type, func(f *frame) { f.Vector = f.in.Columns[i] })
	case variableTerm:
		names := slices.Sorted(maps.Keys(c.Variables))
		value := c.Variables[names[resolve(t, "variable", names)]]
		if value.Type.Kind == table.Text && !utf8.Valid(value.Bytes) {
			refuse(t.at, "the value of variable %s is not valid UTF-8", t.name)
		}
		return constant(value)
	case systemTerm:
		names := slices.Sorted(maps.Keys(systemVariables))
		n := systemVariables[names[resolve(t, "system variable", names)]]
		return &n
	case unaryTerm:
		return unary(t, c.compile(t.args[0]))
	case castTerm:
		return cast(c.compile(t.args[0]), t.target, t.at)
	case conditionalTerm:
		return conditional(t, c.compile(t.args[0]), c.compileGuarded(t.args[1]), c.compileGuarded(t.args[2]))
	case callTerm:
		return c.call(t)
	}
	if t.name == "&&" || t.name == "||" {
		return logical(t, c.compile(t.args[0]), c.compileGuarded(t.args[1]))
	}
	return binaryOperator(t, c.compile(t.args[0]), c.compile(t.args[1]))
}

// fold evaluates n now if all its arguments are constant. One that fails is left to
// fail on the rows that reach it, unless it is plain from the text that all will.
func (c *compiler) fold(n *node) {
	if len(n.args) == 0 {
		return
	}
	for _, arg := range n.args {
		if arg.source == "" { // a conversion that n added
			arg.source, arg.at = n.source, n.at
			c.fold(arg)
		}
	}
	if slices.ContainsFunc(n.args, func(arg *node) bool { return arg.constant == nil }) {
		return
	}
	n.literal = !slices.ContainsFunc(n.args, func(arg *node) bool { return !arg.literal })
	value, failure := c.folder.fold(n)
	switch {
	case value != nil:
		n.constant, n.args, n.joins = value, nil, false
	case n.literal && c.guarded == 0:
		refuse(n.at, "%s", failure)
	}
}

// resolve finds a term's name: as spelled, or else in any case if only one matches.
func resolve(t *term, what string, names []string) int {
	if i := slices.Index(names, t.name); i >= 0 {
		return i
	}
	matches := func(name string) bool { return strings.EqualFold(name, t.name) }
	i := slices.IndexFunc(names, matches)
	if i < 0 {
		refuse(t.at, "unknown %s %q: %s", what, shorten(t.name, 60), suggest(t.name, what, names))
	}
	if j := slices.IndexFunc(names[i+1:], matches); j >= 0 {
		refuse(t.at, "%s %q could be %q or %q: spell it in the same case as one of them", what, t.name, names[i], names[i+1+j])
	}
	return i
}

func suggest(name, what string, names []string) string {
	if len(names) == 0 {
		return "no " + what + "s are defined here"
	}
	name = strings.ToLower(shorten(name, 100))
	distance := func(other string) int { return levenshtein.ComputeDistance(name, strings.ToLower(other)) }
	nearest := slices.MinFunc(names, func(a, b string) int { return distance(a) - distance(b) })
	if distance(nearest) <= max(2, len(name)/2) {
		return "did you mean " + nearest + "?"
	}
	return "the " + what + "s are " + shorten(strings.Join(names, ", "), 400)
}

var batchTime = node{typ: timestampType, run: func(f *frame) { f.AppendInt(f.in.Time) }}

var systemVariables = map[string]node{
	"BatchTime":   batchTime,
	"StartTime":   batchTime,
	"BatchNumber": {typ: intType, run: func(f *frame) { f.AppendInt(f.in.Batch) }},
	"FileName": {typ: textType, run: func(f *frame) {
		f.Bytes = append(f.Bytes, strings.ToValidUTF8(f.in.File, "\uFFFD")...)
		f.EndValue()
	}},
	"LineNumber": {typ: intType, run: func(f *frame) {
		if len(f.in.Lines) == 0 {
			f.AppendNull()
			return
		}
		f.Ints = append(f.Ints, f.in.Lines[:f.in.Rows]...)
	}},
}
