package job

import (
	"encoding"
	"errors"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"

	"github.com/starload/starload/reader"
)

// Limits of a job file.
const (
	maxFileSize = 1 << 20
	maxNesting  = 32
	maxTokens   = 120_000         // the parser's time grows with their square
	maxText     = 8 * maxFileSize // with its aliases written out
	maxValues   = 1 << 20         // with its aliases written out
)

// decoder fills a File from YAML. It works on the syntax tree, to keep the order of
// mappings, the spelling of scalars (007, NULL) and the line of everything.
type decoder struct {
	origin
	anchors map[string]ast.Node
	values  int
	text    int
}

func decode(name string, text []byte) (*File, origin, error) {
	d := &decoder{origin: origin{file: name, lines: map[string]int{}}, anchors: map[string]ast.Node{}}
	tokens := lexer.Tokenize(string(text))
	if err := d.checkNesting(tokens); err != nil {
		return nil, d.origin, err
	}
	parsed, err := parser.Parse(tokens, 0)
	if syntax := yaml.Error(nil); errors.As(err, &syntax) {
		// Not the library's own text, which quotes lines that may hold a password.
		return nil, d.origin, &Error{name, syntax.GetToken().Position.Line, explainSyntax(syntax.GetMessage())}
	} else if err != nil {
		return nil, d.origin, &Error{name, 0, err.Error()}
	}
	file := &File{}
	for _, document := range parsed.Docs {
		if document.Body != nil && document.Body.Type() != ast.DirectiveType && document.Body.Type() != ast.CommentType {
			if err := d.value(document.Body, reflect.ValueOf(file).Elem(), nil, ""); err != nil {
				return nil, d.origin, err
			}
		}
	}
	return file, d.origin, nil
}

func explainSyntax(message string) string {
	switch {
	case strings.Contains(message, "\t"):
		return "YAML allows no tab here. Indent with spaces"
	case strings.Contains(message, "already defined"):
		return message + ". Keep only one of the two"
	}
	return message + ". If this is an expression or a pattern, put it in single quotes"
}

// checkNesting refuses depth before the parser, whose time grows with its square.
func (d *decoder) checkNesting(tokens token.Tokens) error {
	depth, dashes, line, documents := 0, 0, 0, 0
	for i, t := range tokens {
		if t.Position.Line != line {
			line, dashes = t.Position.Line, 0
		}
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			depth++
		case token.SequenceEndType, token.MappingEndType:
			depth--
		case token.SequenceEntryType, token.MappingKeyType, token.AnchorType, token.TagType:
			dashes++
		case token.CollectEntryType:
			dashes = 0
		case token.DocumentHeaderType, token.DocumentEndType:
			documents++
		}
		if i > maxTokens {
			return &Error{d.file, line, "it has more than " + strconv.Itoa(maxTokens) + " keys, values and signs. Split it into several jobs"}
		}
		if documents > maxNesting {
			return &Error{d.file, line, "it has more than " + strconv.Itoa(maxNesting) + " documents, where one is enough"}
		}
		if depth+dashes > maxNesting || t.Position.IndentNum > 8*maxNesting {
			return &Error{d.file, line, "it is nested more than " + strconv.Itoa(maxNesting) + " deep"}
		}
	}
	return nil
}

func (d *decoder) resolve(node ast.Node, at path) (ast.Node, error) {
	if d.values++; d.values > maxValues || d.text > maxText || len(at) > maxNesting {
		return nil, d.fail(at, "its aliases make the file too large")
	}
	switch n := node.(type) {
	case *ast.AnchorNode:
		resolved, err := d.resolve(n.Value, at)
		d.anchors[n.Name.GetToken().Value] = resolved
		return resolved, err
	case *ast.AliasNode:
		if target := d.anchors[n.Value.GetToken().Value]; target != nil {
			return target, nil
		}
		return nil, d.fail(at, "there is no anchor for this alias. If it is a pattern, put it in single quotes")
	case *ast.TagNode:
		return nil, d.fail(at, "YAML reads a leading ! as a tag. Put the value in single quotes")
	}
	return node, nil
}

type pair struct {
	key   string
	line  int
	value ast.Node
}

// pairs returns a mapping's entries, with those of merge keys that it does not override.
func (d *decoder) pairs(mapping *ast.MappingNode, at path) (pairs []pair, err error) {
	places := make(map[string]int, len(mapping.Values))
	for _, entry := range mapping.Values {
		own := []pair{{entry.Key.GetToken().Value, entry.Key.GetToken().Position.Line, entry.Value}}
		if entry.Key.IsMergeKey() {
			merged, err := d.resolve(entry.Value, at)
			other, ok := merged.(*ast.MappingNode)
			if err != nil || !ok {
				return nil, d.fail(at, "<< needs an alias of one mapping")
			}
			if own, err = d.pairs(other, at.to("<<")); err != nil {
				return nil, err
			}
		}
		for _, p := range own {
			d.values, d.text = d.values+1, d.text+len(p.key)
			if i, known := places[p.key]; !known {
				places[p.key], pairs = len(pairs), append(pairs, p)
			} else if !entry.Key.IsMergeKey() {
				pairs[i] = p
			}
		}
	}
	return pairs, nil
}

func isNamed(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t.NumField() > 0 && t.Field(0).Name == "Name"
}

// shortField returns the field that a bare value stands for, and whether it is the only one.
func shortField(t reflect.Type) (field reflect.StructField, exists, only bool) {
	if !isNamed(t) {
		return field, false, false
	}
	tag, exists := t.Field(1).Tag.Lookup("short")
	return t.Field(1), exists || t == reflect.TypeFor[reader.Column](), tag == "only"
}

// keys returns a struct's fields by their keys, in order.
func keys(t reflect.Type) (names []string, fields []reflect.StructField) {
	for _, f := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); !f.Anonymous && name != "" && name != "-" && f.Name != "Name" {
			names, fields = append(names, name), append(fields, f)
		}
	}
	return names, fields
}

func (d *decoder) value(node ast.Node, into reflect.Value, at path, enum string) error {
	node, err := d.resolve(node, at)
	if err != nil || node.GetToken().Type == token.ImplicitNullType {
		return err
	}
	if into.Kind() == reflect.Pointer {
		if node.Type() == ast.NullType {
			return nil
		}
		into.Set(reflect.New(into.Type().Elem()))
		into = into.Elem()
	}
	mapping, isMapping := node.(*ast.MappingNode)
	switch target := into.Addr().Interface().(type) {
	case *Unknown:
		if target.Wanted = isMapping; isMapping {
			return d.value(node, reflect.ValueOf(&target.Values).Elem(), at, "")
		}
		return d.scalar(node, reflect.ValueOf(&target.Wanted).Elem(), at, "")
	case *Scalar:
		target.Quoted = node.GetToken().Type == token.SingleQuoteType || node.GetToken().Type == token.DoubleQuoteType
		return d.scalar(node, reflect.ValueOf(&target.Text).Elem(), at, "")
	case encoding.TextUnmarshaler:
		return d.scalar(node, into, at, "")
	}
	short, hasShort, onlyShort := shortField(into.Type())
	switch {
	case onlyShort || hasShort && !isMapping:
		return d.value(node, into.FieldByIndex(short.Index), at, short.Tag.Get("enum"))
	case into.Kind() == reflect.Slice && !isNamed(into.Type().Elem()):
		return d.list(node, into, at, enum)
	case into.Kind() != reflect.Slice && into.Kind() != reflect.Struct:
		return d.scalar(node, into, at, enum)
	case !isMapping:
		return d.fail(at, "a mapping of `key: value` is needed here")
	}
	return d.mapping(mapping, into, at)
}

var splitDecimal = regexp.MustCompile(`^\d+\)$`)

func (d *decoder) mapping(mapping *ast.MappingNode, into reflect.Value, at path) error {
	pairs, err := d.pairs(mapping, at)
	if err != nil {
		return err
	}
	for _, p := range pairs {
		if d.lines[at.to(p.key).id()] = p.line; splitDecimal.MatchString(p.key) {
			return &Error{d.file, p.line, `inside { }, YAML splits decimal(p,s) at its comma. Put it in quotes: "decimal(12,2)"`}
		}
	}
	for _, p := range pairs {
		target, enum := into, ""
		if into.Kind() == reflect.Slice {
			into.Set(reflect.Append(into, reflect.Zero(into.Type().Elem())))
			target = into.Index(into.Len() - 1)
			if target.Field(0).SetString(p.key); p.value.GetToken().Type == token.ImplicitNullType {
				return d.fail(at.to(p.key), "it has no value. Inside { }, put a value that has a comma in quotes")
			}
		} else {
			names, fields := keys(into.Type())
			i := slices.Index(names, p.key)
			if key, _, joined := strings.Cut(p.key, ":"); i < 0 && joined { // the rest may be a URL with a password
				return &Error{d.file, p.line, "put a space after the colon that follows " + strconv.Quote(key)}
			} else if i < 0 {
				return &Error{d.file, p.line, "unknown key " + strconv.Quote(p.key) + ". " + Suggest(p.key, names)}
			}
			target, enum = into.FieldByIndex(fields[i].Index), fields[i].Tag.Get("enum")
		}
		if err := d.value(p.value, target, at.to(p.key), enum); err != nil {
			return err
		}
	}
	return nil
}

// list takes a sequence, or one value for a list of one.
func (d *decoder) list(node ast.Node, into reflect.Value, at path, enum string) error {
	items := []ast.Node{node}
	if sequence, ok := node.(*ast.SequenceNode); ok {
		items = sequence.Values
	}
	into.Set(reflect.MakeSlice(into.Type(), len(items), len(items)))
	for i, item := range items {
		if err := d.value(item, into.Index(i), at, enum); err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) scalar(node ast.Node, into reflect.Value, at path, enum string) (err error) {
	text := node.GetToken().Value
	switch n := node.(type) {
	case *ast.LiteralNode:
		text = strings.TrimRight(n.Value.Value, "\n")
	case *ast.MappingNode, *ast.SequenceNode:
		return d.fail(at, "one value is needed here. If it starts with [ or {, or holds a colon, put it in single quotes")
	}
	d.text += len(text)
	if at.id() != "database" { // read when it is used, so that other commands need no password
		if text, err = Expand(text); err != nil {
			return d.fail(at, "%v", err)
		}
	}
	if choices := strings.Fields(enum); enum != "" && !slices.Contains(choices, text) {
		return d.fail(at, "%q is not one of %s", text, strings.Join(choices, ", "))
	}
	switch target := into.Addr().Interface().(type) {
	case encoding.TextUnmarshaler:
		err = target.UnmarshalText([]byte(text))
	case *string:
		*target = text
	case *bool:
		if *target, err = strconv.ParseBool(text); err != nil {
			return d.fail(at, "%q is neither true nor false", text)
		}
	case *int:
		if *target, err = strconv.Atoi(text); err != nil || *target < 0 {
			return d.fail(at, "%q is not a count", text)
		}
	}
	if err != nil {
		return d.fail(at, "%v", err)
	}
	return nil
}

var environmentReference = regexp.MustCompile(`\$\{(\w+)\}`)

// Expand replaces each ${NAME} with that environment variable, which must be set.
func Expand(text string) (expanded string, err error) {
	return environmentReference.ReplaceAllStringFunc(text, func(reference string) string {
		name := reference[2 : len(reference)-1]
		value, set := os.LookupEnv(name)
		if !set {
			err = errors.New("the environment variable " + name + " is not set")
		}
		return value
	}), err
}
