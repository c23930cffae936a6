package draft

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/starload/starload/reader"
)

var (
	plainScalar = regexp.MustCompile(`^[A-Za-z_][\w./()-]*$`)
	yamlWords   = []string{"true", "false", "null", "yes", "no", "on", "off", "y", "n"}
)

// scalar spells text so that YAML gives it back, also inside brackets.
func scalar(text string) string {
	if plainScalar.MatchString(text) && !slices.Contains(yamlWords, strings.ToLower(text)) {
		return text
	}
	// A header such as ${HOME} must not read the environment, and matches just as well with a space.
	return strconv.Quote(strings.ReplaceAll(text, "${", "$ {"))
}

func (s *source) names(columns []int) string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = scalar(s.spec.Columns[c].Name)
	}
	return "[" + strings.Join(names, ", ") + "]"
}

// others returns the columns outside the key.
func (s *source) others() (columns []int) {
	for i := range s.spec.Columns {
		if !slices.Contains(s.key, i) {
			columns = append(columns, i)
		}
	}
	return columns
}

func render(sources []*source) string {
	var head, dimensions, facts strings.Builder
	head.WriteString("# Written by `starload init`. Check it, then load with `starload run`.\n")
	head.WriteString("target: sqlite  # or postgres, sqlserver, mysql, duckdb\n\nsources:\n")
	for _, s := range sources {
		s.render(&head)
		if s.key == nil {
			fmt.Fprintf(&facts, "  fact_%s:\n    source: %s\n    columns: %s\n", s.name, scalar(s.name), s.names(s.others()))
			continue
		}
		fmt.Fprintf(&dimensions, "  dim_%s:\n    source: %s\n    key: %s\n", s.name, scalar(s.name), s.names(s.key))
		if others := s.others(); len(others) > 0 {
			dimensions.WriteString("    # A change to one of these starts a new version. List a column under type1 to overwrite it instead.\n")
			fmt.Fprintf(&dimensions, "    type2: %s\n", s.names(others))
		}
	}
	if dimensions.Len() > 0 {
		head.WriteString("\ndimensions:\n" + dimensions.String())
	}
	if facts.Len() > 0 {
		head.WriteString("\nfacts:\n" + facts.String())
	}
	return head.String()
}

func (s *source) render(out *strings.Builder) {
	for _, note := range s.notes {
		fmt.Fprintf(out, "  # Check: %s.\n", strings.Join(strings.Fields(strings.ReplaceAll(note, "${", "$ {")), " "))
	}
	fmt.Fprintf(out, "  %s:\n", scalar(s.name))
	for _, option := range [][2]string{
		{"files", s.pattern}, {"delimiter", s.spec.Delimiter}, {"quote", s.spec.Quote}, {"escape", s.spec.Escape},
		{"comment", s.spec.Comment}, {"record", s.spec.Record}, {"decimal", s.spec.Decimal}, {"thousands", s.spec.Thousands},
	} {
		if option[1] != "" {
			fmt.Fprintf(out, "    %s: %s\n", option[0], scalar(option[1]))
		}
	}
	if s.spec.Header != nil {
		out.WriteString("    header: false\n")
	}
	if s.spec.SkipFirst > 0 {
		fmt.Fprintf(out, "    skip_first: %d\n", s.spec.SkipFirst)
	}
	if s.rejects > 0 {
		fmt.Fprintf(out, "    max_rejects: %d\n", s.rejects)
	}
	out.WriteString("    columns:\n")
	for _, c := range s.spec.Columns {
		fmt.Fprintf(out, "      %s: %s\n", scalar(c.Name), declaration(c))
	}
}

func declaration(c reader.Column) string {
	var options string
	if len(c.From) > 0 {
		options += ", from: [" + scalar(c.From[0]) + "]"
	}
	if c.Format != "" {
		options += ", format: " + scalar(c.Format)
	}
	if c.Optional {
		options += ", optional: true"
	}
	if options == "" {
		return c.Type.String()
	}
	return "{type: " + scalar(c.Type.String()) + options + "}"
}
