// Package draft writes a first job file from sample drops. It reads every row of
// every sample, picks only types that lose nothing, and says what it could not decide.
package draft

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/starload/starload/reader"
)

// source is what the samples of one file pattern show.
type source struct {
	name    string
	pattern string
	files   []string
	threads int

	spec    reader.Spec
	key     []int // positions in spec.Columns; nil if no key was found
	rejects int   // the most bad rows in one sample
	notes   []string
}

func (s *source) note(format string, args ...any) {
	s.notes = append(s.notes, fmt.Sprintf(format, args...))
}

func (s *source) read(ctx context.Context, file string, spec *reader.Spec, visit reader.Visit) (*reader.Result, error) {
	return reader.Read(ctx, []string{file}, spec, reader.Options{Threads: s.threads}, visit)
}

// Write creates the job file, which must not exist, and returns what its user should check.
func Write(ctx context.Context, files []string, jobPath string, threads int) (notes []string, err error) {
	errExists := fmt.Errorf("%s: %w, and a job file is never overwritten. Move it away, or name another with -f", jobPath, os.ErrExist)
	if _, err := os.Lstat(jobPath); err == nil {
		return nil, errExists
	}
	sources, err := groupFiles(files, filepath.Dir(jobPath), max(threads, 1))
	if err != nil {
		return nil, err
	}
	for _, s := range sources {
		if err := s.findColumns(ctx); err != nil {
			return nil, err
		}
		if err := s.findKey(ctx); err != nil {
			return nil, err
		}
		for _, note := range s.notes {
			notes = append(notes, s.name+": "+note)
		}
	}
	file, err := os.OpenFile(jobPath, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return nil, errExists
	} else if err != nil {
		return nil, err
	}
	_, err = file.WriteString(render(sources))
	if err = errors.Join(err, file.Close()); err != nil {
		return nil, errors.Join(err, os.Remove(jobPath))
	}
	return notes, nil
}

// groupFiles makes one source of the files whose names differ only by date.
func groupFiles(files []string, folder string, threads int) (sources []*source, err error) {
	if len(files) == 0 {
		return nil, errors.New("name at least one sample file")
	}
	if folder, err = filepath.Abs(folder); err != nil {
		return nil, err
	}
	taken := map[string]bool{}
	for _, file := range files {
		path, err := filepath.Abs(file)
		if err != nil {
			return nil, err
		}
		if relative, err := filepath.Rel(folder, path); err == nil {
			path = relative
		}
		pattern, dated := filePattern(filepath.ToSlash(path))
		i := slices.IndexFunc(sources, func(s *source) bool { return s.pattern == pattern })
		if i < 0 {
			stem, _, _ := strings.Cut(strings.ReplaceAll(filepath.Base(pattern), "{date}", ""), ".")
			s := &source{name: identifier(stem, "source", taken), pattern: pattern, threads: threads}
			if !dated {
				s.note("the file's name has no date, so each load is dated when it runs. If drops are named by date, put {date} in `files`")
			}
			i, sources = len(sources), append(sources, s)
		}
		sources[i].files = append(sources[i].files, file)
	}
	return sources, nil
}

var (
	dateInName = regexp.MustCompile(`(?:^|\D)(((?:19|20)\d\d)-?(\d\d)-?(\d\d)(?:[T_ -]?(?:[01]\d|2[0-3])[:.-]?[0-5]\d(?:[:.-]?[0-5]\d)?Z?)?)(?:\D|$)`)
	// A $ in brackets cannot start ${NAME}, which reads the environment.
	globEscaper = strings.NewReplacer("*", "[*]", "?", "[?]", "[", "[[]", "{", "[{]", "$", "[$]")
)

// filePattern replaces the last date in a path with {date}.
func filePattern(path string) (pattern string, dated bool) {
	for _, m := range slices.Backward(dateInName.FindAllStringSubmatchIndex(path, -1)) {
		if _, err := time.Parse("20060102", path[m[4]:m[5]]+path[m[6]:m[7]]+path[m[8]:m[9]]); err == nil {
			before := strings.ReplaceAll(globEscaper.Replace(path[:m[2]]), path[m[2]:m[3]], "*")
			return before + "{date}" + globEscaper.Replace(path[m[3]:]), true
		}
	}
	return globEscaper.Replace(path), false
}
