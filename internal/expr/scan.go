package expr

import (
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/apache/arrow/go/v15/arrow/decimal128"

	"github.com/starload/starload/table"
)

type tokenKind uint8

const (
	endToken tokenKind = iota
	symbolToken
	wordToken // a bare name: column, function, type, TRUE or FALSE
	columnToken
	variableToken
	literalToken
)

type token struct {
	kind       tokenKind
	start, end int
	text       string // without brackets or @
	value      *table.Vector
}

var (
	symbolSyntax   = regexp.MustCompile(`^(?:&&|\|\||[=!<>]=|[-+*/%<>&^|!~?:(),])`)
	wordSyntax     = regexp.MustCompile(`^[\pL_][\pL\pM\pN_@$#]*`)
	variableSyntax = regexp.MustCompile(`^@(?:\$?[\pL_]+::)?[\pL_][\pL\pM\pN_@$#]*`)
	bracketSyntax  = regexp.MustCompile(`^@?\[((?:[^\]]|\]\])+)\]`)
	numberSyntax   = regexp.MustCompile(`^(?i:(0x[0-9a-f]+|(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)([\pL\pN_]*))`)
	unitsSyntax    = regexp.MustCompile(`^(?:\\x[0-9a-fA-F]{4})+`)
)

// strayAdvice covers what people who know SQL or Excel type first.
var strayAdvice = map[rune]string{
	'=':  "compare with ==",
	'\'': `put text in double quotes, "like this"`,
	'“':  `use straight quotes, "like this"`,
	'[':  "a name in brackets needs at least one character and a closing ]",
	'@':  "write a variable as @Name or @[User::Name]",
	'#':  "write the column's name in place of its lineage ID",
	'.':  "write the column's name alone, in [brackets] if it holds a point",
}

// scan reads the token at or after offset.
func scan(text string, offset int) token {
	rest := strings.TrimLeftFunc(text[offset:], unicode.IsSpace)
	start := len(text) - len(rest)
	if rest == "" {
		return token{kind: endToken, start: start, end: start}
	}
	if rest[0] == '"' {
		return scanText(text, start)
	}
	if m := symbolSyntax.FindString(rest); m != "" {
		return token{kind: symbolToken, start: start, end: start + len(m), text: m}
	}
	if m := wordSyntax.FindString(rest); m != "" {
		return token{kind: wordToken, start: start, end: start + len(m), text: m}
	}
	if m := numberSyntax.FindStringSubmatch(rest); m != nil {
		value := number(start, strings.ToLower(m[1]), strings.ToLower(m[2]))
		return token{kind: literalToken, start: start, end: start + len(m[0]), value: value}
	}
	if m := variableSyntax.FindString(rest); m != "" {
		return token{kind: variableToken, start: start, end: start + len(m), text: m[1:]}
	}
	if m := bracketSyntax.FindStringSubmatch(rest); m != nil {
		t := token{kind: columnToken, start: start, end: start + len(m[0]), text: strings.ReplaceAll(m[1], "]]", "]")}
		if rest[0] == '@' {
			t.kind = variableToken
		}
		return t
	}
	stray, _ := utf8.DecodeRuneInString(rest)
	advice, known := strayAdvice[stray]
	if !known {
		advice = "put a column name that holds it in [brackets]"
	}
	refuse(start, "unexpected %q: %s", stray, advice)
	return token{}
}

func scanText(text string, start int) token {
	const escapes, escaped = `abfnrtv"\`, "\a\b\f\n\r\t\v\"\\"
	value := table.NewVector(textType)
	for i := start + 1; i < len(text); i++ {
		switch {
		case text[i] == '"':
			value.EndValue()
			return token{kind: literalToken, start: start, end: i + 1, value: value}
		case text[i] != '\\':
			value.Bytes = append(value.Bytes, text[i])
		case i+1 < len(text) && strings.IndexByte(escapes, text[i+1]) >= 0:
			i++
			value.Bytes = append(value.Bytes, escaped[strings.IndexByte(escapes, text[i])])
		default:
			units := unitsSyntax.FindString(text[i:])
			if units == "" {
				refuse(i, `unknown escape: write \\ for a backslash, or use \a \b \f \n \r \t \v \" or \x and four hex digits`)
			}
			value.Bytes = appendUnits(value.Bytes, units, i)
			i += len(units) - 1
		}
	}
	refuse(start, "this text has no closing quote")
	return token{}
}

// appendUnits decodes a run of \xhhhh escapes, which are UTF-16.
func appendUnits(dst []byte, escapes string, offset int) []byte {
	next := func() rune {
		if escapes == "" {
			return 0
		}
		unit, _ := strconv.ParseUint(escapes[2:6], 16, 16)
		escapes = escapes[6:]
		return rune(unit)
	}
	for escapes != "" {
		r := next()
		if utf16.IsSurrogate(r) {
			if r = utf16.DecodeRune(r, next()); r == unicode.ReplacementChar {
				refuse(offset, "half of a surrogate pair is not a character: add its other half")
			}
		}
		dst = utf8.AppendRune(dst, r)
	}
	return dst
}

// number gives a numeric literal its value. digits and suffix are in lower case.
func number(offset int, digits, suffix string) *table.Vector {
	hex, isHex := strings.CutPrefix(digits, "0x")
	isWhole := isHex || !strings.ContainsAny(digits, ".e")
	switch {
	case isWhole && (suffix == "" || suffix == "u" || suffix == "l" || suffix == "ul" || suffix == "lu"):
		base := 10
		if isHex {
			base = 16
		}
		return exactNumber(offset, hex, base, 0, true)
	case !isHex && suffix == "" && !strings.Contains(digits, "e"):
		whole, fraction, _ := strings.Cut(digits, ".")
		return exactNumber(offset, whole+fraction, 10, len(fraction), false)
	case isHex || suffix != "" && suffix != "f" && suffix != "l":
		refuse(offset, "this is not a number: put a column name that starts with a digit in [brackets]")
	}
	f, err := strconv.ParseFloat(digits, 64)
	if err != nil {
		refuse(offset, "this number is too large for a float")
	}
	value := table.NewVector(floatType)
	value.AppendFloat(f)
	return value
}

func exactNumber(offset int, digits string, base, scale int, isWhole bool) *table.Vector {
	n, _ := new(big.Int).SetString(digits, base)
	if isWhole && n.IsInt64() {
		return single(intType, n.Int64())
	}
	precision := max(len(n.String()), scale)
	if precision > table.MaxPrecision {
		refuse(offset, "a number can have at most %d digits: add an exponent, as in 1.5E0, to make it a float", table.MaxPrecision)
	}
	value := table.NewVector(table.DecimalOf(precision, scale))
	value.AppendDecimal(decimal128.FromBigInt(n))
	return value
}

// single returns a vector of one value of an int64 type.
func single(t table.Type, x int64) *table.Vector {
	return &table.Vector{Type: t, Ints: []int64{x}}
}
