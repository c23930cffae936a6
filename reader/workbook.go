package reader

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"regexp"
	"strings"

	"github.com/klauspost/compress/zip"

	"github.com/starload/starload/reader/internal/markup"
	"github.com/starload/starload/table"
)

// workbook is what the cells of an xlsx file's sheets refer to.
type workbook struct {
	files    map[string]*zip.File // by name in lower case
	budget   *expansion
	sheets   []sheet
	date1904 bool
	styles   []numberStyle
	strings  sharedStrings
}

type sheet struct {
	name, file string
	hidden     bool
}

// numberStyle is what a cell's format says about the meaning of its number.
type numberStyle struct {
	isDate bool
	digits int // it is shown with leading zeros, as postal codes are
}

func (w *workbook) open(name string) (io.ReadCloser, error) {
	f := w.files[strings.ToLower(name)]
	if f == nil {
		return nil, damaged(fmt.Errorf("it has no %s", name))
	}
	return w.budget.open(f)
}

// decode reads one of the workbook's small XML files.
func (w *workbook) decode(name string, into any) error {
	r, err := w.open(name)
	if err != nil {
		return err
	}
	defer r.Close()
	if err := xml.NewDecoder(io.LimitReader(r, freeExpansion)).Decode(into); err != nil {
		return damaged(fmt.Errorf("%s: %w", name, err))
	}
	return nil
}

type relationship struct {
	ID     string `xml:"Id,attr"`
	Type   string `xml:"Type,attr"`
	Target string `xml:"Target,attr"`
}

// related returns the files that one refers to, by id and by the last word of their type.
func (w *workbook) related(name string) (map[string]string, error) {
	folder, base := path.Split(name)
	var list struct{ Relationship []relationship }
	err := w.decode(folder+"_rels/"+base+".rels", &list)
	targets := map[string]string{}
	for _, r := range list.Relationship {
		target, absolute := strings.CutPrefix(r.Target, "/")
		if !absolute {
			target = path.Join(folder, target)
		}
		targets[r.ID], targets[path.Base(r.Type)] = target, target
	}
	return targets, err
}

func (w *workbook) load(content *io.SectionReader) error {
	archive, err := zip.NewReader(content, content.Size())
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return fmt.Errorf("not an xlsx workbook (%w): it is cut short, has a password or is in another format; save it again as .xlsx", err)
	}
	w.files, w.budget = map[string]*zip.File{}, newExpansion(content.Size())
	for _, f := range archive.File {
		w.files[strings.ToLower(strings.ReplaceAll(f.Name, `\`, "/"))] = f
	}
	top, err := w.related("")
	if err != nil {
		return err
	}
	var book struct {
		Properties struct {
			Date1904 bool `xml:"date1904,attr"`
		} `xml:"workbookPr"`
		Sheets []struct {
			Name  string `xml:"name,attr"`
			State string `xml:"state,attr"`
			ID    string `xml:"id,attr"`
		} `xml:"sheets>sheet"`
	}
	if err := w.decode(top["officeDocument"], &book); err != nil {
		return err
	}
	parts, err := w.related(top["officeDocument"])
	if err != nil {
		return err
	}
	w.date1904 = book.Properties.Date1904
	for _, s := range book.Sheets {
		w.sheets = append(w.sheets, sheet{s.Name, parts[s.ID], s.State != "" && s.State != "visible"})
	}
	if err := w.loadStyles(parts["styles"]); err != nil {
		return err
	}
	return w.loadStrings(parts["sharedStrings"])
}

var (
	formatLiterals = regexp.MustCompile(`"[^"]*"|[\\_*].|\[[^\]]*\]`)
	elapsedTime    = regexp.MustCompile(`(?i)\[(h+|m+|s+)\]`)
)

func (w *workbook) loadStyles(name string) error {
	if name == "" {
		return nil
	}
	type format struct {
		ID   int    `xml:"numFmtId,attr"`
		Code string `xml:"formatCode,attr"`
	}
	var styles struct {
		Formats []format `xml:"numFmts>numFmt"`
		Cells   []format `xml:"cellXfs>xf"`
	}
	if err := w.decode(name, &styles); err != nil {
		return err
	}
	custom := map[int]numberStyle{}
	for _, f := range styles.Formats {
		var style numberStyle
		style.isDate = strings.ContainsAny(formatLiterals.ReplaceAllString(f.Code, ""), "dmyhsDMYHS") && !elapsedTime.MatchString(f.Code)
		if strings.Trim(f.Code, "0") == "" {
			style.digits = min(len(f.Code), table.MaxPrecision)
		}
		custom[f.ID] = style
	}
	for _, c := range styles.Cells {
		style, ok := custom[c.ID]
		if id := c.ID; !ok { // the built-in formats for dates and times
			style.isDate = id >= 14 && id <= 22 || id >= 27 && id <= 36 || id == 45 || id == 47 || id >= 50 && id <= 58
		}
		w.styles = append(w.styles, style)
	}
	return nil
}

// sharedStrings is a workbook's table of texts. What does not fit in memory goes to a temporary file.
type sharedStrings struct {
	ends    []uint32
	memory  []byte
	spill   *os.File
	discard func()
	pending []byte
	size    int64
}

const stringsInMemory = 32 << 20

func (w *workbook) loadStrings(name string) error {
	if name == "" {
		return nil
	}
	r, err := w.open(name)
	if err != nil {
		return err
	}
	defer r.Close()
	var buffer, text []byte
	for readErr := error(nil); readErr == nil; {
		if buffer, readErr = readMore(buffer, r, defaultChunkSize); readErr != nil && readErr != io.EOF { //nolint:errorlint // a wrapped EOF is a failure
			return readErr
		}
		scanner, used := markup.Scanner{Source: buffer}, 0
		for scanner.Next() {
			if scanner.Kind != markup.Start || string(scanner.Name) != "si" {
				continue
			}
			var whole bool
			if text, whole, err = appendCellText(text[:0], &scanner, "si"); err != nil || !whole {
				break
			}
			if used, err = scanner.At, w.strings.add(text); err != nil {
				break
			}
		}
		if buffer = buffer[:copy(buffer, buffer[used:])]; err == nil && len(buffer) > maxRowBytes {
			err = fmt.Errorf("a text is longer than the limit of %d MiB", maxRowBytes>>20)
		}
		if err != nil {
			return err
		}
	}
	return w.strings.flush()
}

func (s *sharedStrings) add(text []byte) error {
	if s.size += int64(len(text)); s.size > maxSharedBytes || len(s.ends) == maxSharedStrings {
		return fmt.Errorf("the workbook has more than the limit of %d distinct texts or %d GiB of them: export it as CSV", maxSharedStrings, maxSharedBytes>>30)
	}
	if s.ends = append(s.ends, uint32(s.size)); s.size <= stringsInMemory {
		s.memory = append(s.memory, text...)
		return nil
	}
	if s.pending = append(s.pending, text...); len(s.pending) < defaultChunkSize {
		return nil
	}
	return s.flush()
}

func (s *sharedStrings) flush() (err error) {
	if len(s.pending) == 0 {
		return nil
	}
	if s.spill == nil {
		if s.spill, s.discard, err = temporaryFile(); err != nil {
			return err
		}
	}
	_, err = s.spill.Write(s.pending)
	s.pending = s.pending[:0]
	return err
}

// at returns a text, in arena if it has to be read.
func (s *sharedStrings) at(i int, arena *[]byte) ([]byte, error) {
	if i < 0 || i >= len(s.ends) {
		return nil, damaged(errors.New("a cell refers to a text that is not there"))
	}
	start, end := 0, int(s.ends[i])
	if i > 0 {
		start = int(s.ends[i-1])
	}
	if end <= len(s.memory) {
		return s.memory[start:end], nil
	}
	used := len(*arena)
	*arena = table.Resize(*arena, used+end-start)
	_, err := s.spill.ReadAt((*arena)[used:], int64(start-len(s.memory)))
	return (*arena)[used:], err
}

func (s *sharedStrings) close() {
	if s.spill != nil {
		s.discard()
	}
}
