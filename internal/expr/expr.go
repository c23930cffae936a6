// Package expr is the SSIS expression language of derived columns and conditions.
//
// Parse turns text into a Syntax, which names the columns it reads. Compile checks
// its types against those columns, folds constants and yields a Program. Both may be
// shared; each goroutine then runs its own Evaluator, a column at a time.
package expr

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/starload/starload/table"
)

// Limits, far above real use, that keep a mistake from exhausting stack or memory.
const (
	maxSource    = 64 << 10  // bytes of an expression
	maxDepth     = 1000      // operators, calls and brackets inside one another
	maxText      = 16 << 20  // bytes of one text result
	maxBatchText = 128 << 20 // bytes of text results that an evaluator holds at once
)

// Syntax is a parsed expression whose names and types are not yet checked.
type Syntax struct {
	text      string
	root      *term
	columns   []string
	variables []string
}

// Columns lists the columns that the expression reads, once each and as it spells
// them, which may differ in case from the columns that Compile finds.
func (s *Syntax) Columns() []string { return slices.Clone(s.columns) }

// Variables lists the user variables that the expression reads, without namespace.
func (s *Syntax) Variables() []string { return slices.Clone(s.variables) }

// Env is what the names in an expression can refer to.
type Env struct {
	Columns   table.Schema
	Variables map[string]*table.Vector // one row each
}

// Program is a compiled expression.
type Program struct {
	root *node
}

// Type returns the type of the results.
func (p *Program) Type() table.Type { return p.root.typ }

// Input is a batch of rows to evaluate.
type Input struct {
	Rows    int
	Columns []*table.Vector // follows Env.Columns; only those that are read need be set
	Lines   []int64         // each row's line in File; without them LineNumber is NULL
	File    string
	Batch   int64
	Time    int64 // the batch time, as a timestamp
}

// Failure says why a row has no result.
type Failure struct {
	Row    int
	Reason string
}

// Error is a fault in the text of an expression.
type Error struct {
	Offset  int // in bytes
	Message string
	text    string
}

// Error shows the message, then the text around the fault with a caret under it.
func (e *Error) Error() string {
	const context = 60
	offset := min(e.Offset, len(e.text))
	before := []rune(e.text[strings.LastIndexByte(e.text[:offset], '\n')+1 : offset])
	if len(before) > context {
		before = append([]rune("..."), before[len(before)-context:]...)
	}
	after, _, _ := strings.Cut(e.text[offset:], "\n")
	line := strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, string(before)+shorten(after, context))
	return fmt.Sprintf("%s\n  %s\n  %s^", e.Message, line, strings.Repeat(" ", len(before)))
}

// refuse abandons parsing or compiling; catch turns that into the returned error.
func refuse(offset int, format string, args ...any) {
	panic(&Error{Offset: offset, Message: fmt.Sprintf(format, args...)})
}

func catch(text string, err *error) {
	switch r := recover().(type) {
	case nil:
	case *Error:
		r.text = text
		*err = r
	default:
		panic(r)
	}
}

// shorten cuts text for a message.
func shorten(text string, characters int) string {
	end := 0
	for ; characters > 0 && end < len(text); characters-- {
		_, size := utf8.DecodeRuneInString(text[end:])
		end += size
	}
	if end == len(text) {
		return text
	}
	return text[:end] + "..."
}
