package engine

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"
	"unicode"

	"github.com/starload/starload/internal/job"
	"github.com/starload/starload/reader"
)

const dateSyntax = `(\d{4})-?(\d\d)-?(\d\d)(?:[T_ -]?([01]\d|2[0-3])[:.-]?([0-5]\d)(?:[:.-]?([0-5]\d))?Z?)?`

var (
	globPiece     = regexp.MustCompile(`\{date\}|\[\^?[^\]]+\]|\\.|.`)
	otherDate     = regexp.MustCompile(`(^|\D)(\d\d?[-._]\d\d?[-._]\d{4}|\d{4}[._]\d\d[._]\d\d)(\D|$)`)
	extensions    = regexp.MustCompile(`(\.[A-Za-z][A-Za-z0-9]*)+$`)
	literalFolder = strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]")
)

// anyCase makes a pattern's extensions match in any letter case.
func anyCase(pattern string) string {
	return extensions.ReplaceAllStringFunc(pattern, func(extension string) string {
		var classes strings.Builder
		for _, r := range extension {
			classes.WriteString("[" + string(unicode.ToLower(r)) + string(unicode.ToUpper(r)) + "]")
		}
		return classes.String()
	})
}

// datePattern turns a glob into an expression that captures its first date.
func datePattern(pattern string) (*regexp.Regexp, error) {
	return regexp.Compile(`(?:^|/)` + globPiece.ReplaceAllStringFunc(pattern, func(piece string) string {
		switch {
		case piece == job.DatePlaceholder:
			return dateSyntax
		case piece == "*":
			return `[^/]*?`
		case piece == "?":
			return `[^/]`
		case piece[0] == '[' && len(piece) > 1:
			return "[" + strings.ReplaceAll(piece[1:], "[", `\[`)
		}
		return regexp.QuoteMeta(strings.TrimPrefix(piece, `\`))
	}) + `$`)
}

// match returns the files that a source's pattern matches, with their dates if it has {date}.
func (s *session) match(source *job.Source, pattern string) (found []*dropFile, err error) {
	pattern = anyCase(filepath.ToSlash(filepath.Clean(pattern)))
	glob := strings.ReplaceAll(pattern, job.DatePlaceholder, "*")
	if !filepath.IsAbs(glob) {
		glob = filepath.Join(literalFolder.Replace(s.job.Dir), glob)
	}
	paths, err := filepath.Glob(glob)
	if err != nil {
		return nil, err
	}
	tail := strings.TrimPrefix(pattern, "/")
	for strings.HasPrefix(tail, "../") {
		tail = tail[3:]
	}
	dated, err := datePattern(tail)
	if err != nil {
		return nil, err
	}
	for _, path := range paths {
		name := filepath.Base(path)
		hidden := strings.HasPrefix(name, "~$") || name[0] == '.' && filepath.Base(pattern)[0] != '.' // lock and metadata files
		info, err := os.Stat(path)
		if hidden || err != nil || info.IsDir() {
			continue
		}
		file := &dropFile{Source: source.Name, Name: s.relative(path), Input: reader.Input{Size: info.Size(), ModTime: info.ModTime().UnixNano()}}
		if source.Dated() {
			m := dated.FindStringSubmatch(filepath.ToSlash(path))
			if m == nil {
				if otherDate.MatchString(name) {
					s.note("%s is passed over: {date} stands for 2027-01-02 or 20270102. Rename the file", path)
				}
				continue
			}
			at, err := time.Parse("20060102150405", m[1]+m[2]+m[3]+cmp.Or(m[4], "00")+cmp.Or(m[5], "00")+cmp.Or(m[6], "00"))
			if err != nil || at.Year() == 0 {
				s.note("%s is passed over: the date in its name is not a real one, year first", path)
				continue
			}
			file.Time = at.UnixMicro()
		}
		found = append(found, file)
	}
	return found, nil
}

// relative returns a path as the state records it, so that the job's folder can move.
func (s *session) relative(path string) string {
	dir, _ := filepath.Abs(s.job.Dir)
	absolute, _ := filepath.Abs(path)
	if relative, err := filepath.Rel(dir, absolute); err == nil {
		path = relative
	}
	return filepath.ToSlash(path)
}

func (s *session) pathOf(file *dropFile) string { return s.job.Path(filepath.FromSlash(file.Name)) }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
