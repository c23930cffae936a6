package job

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Error is a mistake in a job file.
type Error struct {
	File    string
	Line    int // 0 if it is not on one
	Message string
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return e.File + ": " + e.Message
	}
	return fmt.Sprintf("%s line %d: %s", e.File, e.Line, e.Message)
}

// path is the keys that lead to a value in the job file.
type path []string

func (p path) to(keys ...string) path { return append(p[:len(p):len(p)], keys...) }

func (p path) id() string { return strings.Join(p, "\x00") }

// origin knows where the values of a job file stand.
type origin struct {
	file  string
	lines map[string]int
}

// fail returns an error at the line of a value, or of the nearest one around it.
func (o origin) fail(at path, format string, args ...any) *Error {
	e := &Error{File: o.file, Message: fmt.Sprintf(format, args...)}
	for p := at; len(p) > 0 && e.Line == 0; p = p[:len(p)-1] {
		e.Line = o.lines[p.id()]
	}
	if len(at) > 1 {
		e.Message = strings.Join(at[1:], ".") + ": " + e.Message
	}
	return e
}

// Suggest names the choice nearest to a misspelt word, or lists the choices.
func Suggest(word string, choices []string) string {
	best, least := "", len(word)/2+2
	for _, choice := range choices {
		if distance := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(choice)); distance < least {
			best, least = choice, distance
		}
	}
	switch {
	case best != "":
		return fmt.Sprintf("Did you mean %q?", best)
	case len(choices) == 0:
		return "There are none"
	}
	return "The choices are " + strings.Join(choices[:min(len(choices), 40)], ", ")
}
