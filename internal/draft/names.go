package draft

import (
	"fmt"
	"regexp"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// reserved are the columns that dimensions and facts add of their own.
var reserved = []string{
	"sk", "durable_key", "previous_sk", "valid_from", "valid_to", "is_current", "is_deleted", "is_inferred",
	"inserted_at", "updated_at", "batch_id",
}

var (
	accents      = regexp.MustCompile(`[\pM'’]`)
	wordBoundary = regexp.MustCompile(`([a-z0-9])([A-Z])`)
	notPlain     = regexp.MustCompile(`[^a-z0-9]+`)
	// These letters are not an ASCII one with an accent.
	letters = strings.NewReplacer("ß", "ss", "æ", "ae", "ø", "o", "œ", "oe", "đ", "d", "ł", "l", "þ", "th", "ð", "d", "ı", "i")
)

// identifier makes a lower-case name that every database takes, and marks it as taken.
func identifier(text, fallback string, taken map[string]bool) string {
	const longest = 48 // leaves room for prefixes within PostgreSQL's 63
	name := wordBoundary.ReplaceAllString(accents.ReplaceAllString(norm.NFKD.String(text), ""), "${1}_$2")
	name = notPlain.ReplaceAllString(letters.Replace(strings.ToLower(name)), "_")
	name = strings.Trim(name[:min(len(name), longest)], "_")
	switch {
	case name == "":
		name = fallback
	case name[0] <= '9':
		name = fallback + "_" + name
	}
	unique := name
	for n := 2; taken[unique]; n++ {
		unique = fmt.Sprintf("%s_%d", name, n)
	}
	taken[unique] = true
	return unique
}
