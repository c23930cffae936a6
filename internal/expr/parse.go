package expr

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/starload/starload/table"
)

type termKind uint8

const (
	literalTerm termKind = iota
	columnTerm
	variableTerm
	systemTerm
	unaryTerm
	binaryTerm
	conditionalTerm
	castTerm
	callTerm
)

// term is a node of the syntax tree.
type term struct {
	kind       termKind
	name       string // of the operator, function, column or variable
	at         int    // where the name is
	start, end int    // the whole term
	height     int
	args       []*term
	value      *table.Vector // of a literal
	target     target        // of a cast
}

// precedence ranks the binary operators; higher binds tighter.
var precedence = map[string]int{
	"||": 1, "&&": 2, "|": 3, "^": 4, "&": 5, "==": 6, "!=": 6,
	"<": 7, ">": 7, "<=": 7, ">=": 7, "+": 8, "-": 8, "*": 9, "/": 9, "%": 9,
}

var sqlAdvice = map[string]string{
	"AND": "write && for AND", "OR": "write || for OR", "IS": "test for NULL with ISNULL(x)",
	"WHEN": "write condition ? a : b for CASE", "IN": "write x == a || x == b for IN",
	"LIKE": "search text with FINDSTRING",
}

type parser struct {
	*Syntax
	next  token
	end   int // of the last token taken
	depth int
}

// Parse reads an expression. Its error is an *Error.
func Parse(text string) (_ *Syntax, err error) {
	defer catch(text, &err)
	if len(text) > maxSource {
		refuse(0, "an expression can be at most %d KiB long: split it into several derived columns", maxSource>>10)
	}
	if !utf8.ValidString(text) {
		refuse(0, "the expression is not valid UTF-8: save the job file as UTF-8")
	}
	p := parser{Syntax: &Syntax{text: text}}
	p.take()
	p.root = p.expression()
	if p.next.kind != endToken {
		p.unexpected("an operator or the end")
	}
	return p.Syntax, nil
}

func (p *parser) take() token {
	taken := p.next
	p.end, p.next = taken.end, scan(p.text, taken.end)
	return taken
}

func (p *parser) sees(symbol string) bool { return p.next.kind == symbolToken && p.next.text == symbol }

func (p *parser) accept(symbol string) bool {
	found := p.sees(symbol)
	if found {
		p.take()
	}
	return found
}

func (p *parser) expect(symbol string) {
	if !p.accept(symbol) {
		p.unexpected(`"` + symbol + `"`)
	}
}

func (p *parser) unexpected(wanted string) {
	if p.next.kind == endToken {
		refuse(p.next.start, "expected %s, but the expression ends", wanted)
	}
	found := shorten(p.text[p.next.start:p.next.end], 40)
	if advice, known := sqlAdvice[strings.ToUpper(found)]; known {
		found += ": " + advice
	} else if p.next.kind == wordToken {
		found += ": put a column name that holds spaces in [brackets]"
	}
	refuse(p.next.start, "expected %s, but found %s", wanted, found)
}

func checkDepth(depth, offset int) {
	if depth > maxDepth {
		refuse(offset, "the expression is nested more than %d deep: split it into several derived columns", maxDepth)
	}
}

// nested parses a part that may in turn hold others.
func (p *parser) nested(part func() *term) *term {
	p.depth++
	checkDepth(p.depth, p.next.start)
	t := part()
	p.depth--
	return t
}

// term completes a term whose last token was just taken.
func (p *parser) term(kind termKind, name token, args ...*term) *term {
	t := &term{kind: kind, name: name.text, at: name.start, start: name.start, end: p.end, args: args, value: name.value}
	for _, arg := range args {
		t.start, t.height = min(t.start, arg.start), max(t.height, arg.height+1)
	}
	checkDepth(t.height, t.at)
	return t
}

func (p *parser) expression() *term {
	condition := p.binary(1)
	if !p.sees("?") {
		return condition
	}
	mark := p.take()
	then := p.nested(p.expression)
	p.expect(":")
	return p.term(conditionalTerm, mark, condition, then, p.nested(p.expression))
}

func (p *parser) binary(loosest int) *term {
	left := p.unary()
	for p.next.kind == symbolToken && precedence[p.next.text] >= loosest {
		operator := p.take()
		if operator.text == "<" && p.sees(">") {
			refuse(operator.start, "write != for <>")
		}
		left = p.term(binaryTerm, operator, left, p.binary(precedence[operator.text]+1))
	}
	return left
}

func (p *parser) unary() *term {
	switch {
	case p.sees("-") || p.sees("!") || p.sees("~"):
		operator := p.take()
		return p.term(unaryTerm, operator, p.nested(p.unary))
	case !p.sees("("):
		return p.primary()
	}
	open := p.take()
	if p.next.kind == wordToken && isTypeName(p.next.text) {
		to := p.target()
		t := p.term(castTerm, open, p.nested(p.unary))
		t.target = to
		return t
	}
	t := p.nested(p.expression)
	p.expect(")")
	t.start, t.end = open.start, p.end
	return t
}

// target reads a type such as DT_NUMERIC,15,2 and the bracket that closes it.
func (p *parser) target() target {
	if p.next.kind != wordToken {
		p.unexpected("a type such as DT_I4")
	}
	name := p.take()
	var parameters []int
	for p.accept(",") {
		if p.next.kind != literalToken || p.next.value.Type != intType {
			p.unexpected("a whole number")
		}
		parameters = append(parameters, int(min(p.take().value.Ints[0], 1<<30)))
	}
	p.expect(")")
	return newTarget(name.start, strings.ToUpper(name.text), parameters)
}

func (p *parser) primary() *term {
	if p.next.kind == endToken || p.next.kind == symbolToken {
		p.unexpected("a value")
	}
	t := p.take()
	switch t.kind {
	case literalToken:
		return p.term(literalTerm, t)
	case variableToken:
		return p.variable(t)
	case wordToken:
		switch upper := strings.ToUpper(t.text); {
		case upper == "TRUE" || upper == "FALSE":
			t.value = single(boolType, truth(upper == "TRUE"))
			return p.term(literalTerm, t)
		case upper == "NULL":
			if !p.accept("(") {
				refuse(t.start, "NULL needs a type, as in NULL(DT_I4) or NULL(DT_WSTR,50); test for it with ISNULL(x)")
			}
			t.value = table.NewVector(p.target().Type)
			t.value.AppendNull()
			return p.term(literalTerm, t)
		case p.accept("("):
			return p.call(t)
		}
	}
	p.columns = appendNew(p.columns, t.text)
	return p.term(columnTerm, t)
}

func (p *parser) variable(t token) *term {
	if namespace, name, found := strings.Cut(t.text, "::"); found {
		t.text = name
		switch strings.ToLower(namespace) {
		case "system":
			return p.term(systemTerm, t)
		case "user", "$project", "$package":
		default:
			refuse(t.start, "unknown namespace %q: use User, $Project, $Package or System", namespace)
		}
	}
	p.variables = appendNew(p.variables, t.text)
	return p.term(variableTerm, t)
}

func (p *parser) call(name token) *term {
	var args []*term
	if !p.accept(")") {
		for more := true; more; more = p.accept(",") {
			args = append(args, p.nested(p.expression))
		}
		p.expect(")")
	}
	return p.term(callTerm, name, args...)
}

func appendNew(names []string, name string) []string {
	if slices.Contains(names, name) {
		return names
	}
	return append(names, name)
}
