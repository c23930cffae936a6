package reader

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/starload/starload/reader/internal/scan"
)

const byteOrderMark = "\ufeff"

var (
	codePage = regexp.MustCompile(`^(?:cp|ibm|windows)?-?0*(\d+)$`)
	// codePages are those whose number is not part of their registered name.
	codePages = map[string]string{
		"932": "shift_jis", "936": "gbk", "949": "euc-kr", "950": "big5", "1200": "utf-16le", "1201": "utf-16be",
		"10000": "macintosh", "20866": "koi8-r", "28591": "iso-8859-1", "28605": "iso-8859-15", "65001": "utf-8",
	}
)

// findEncoding takes a name or a code page's number. It returns nil for UTF-8.
func findEncoding(name string) (encoding.Encoding, error) {
	lower := strings.ToLower(name)
	spellings := []string{lower, strings.ReplaceAll(lower, "-", "")}
	if m := codePage.FindStringSubmatch(lower); m != nil {
		spellings = []string{codePages[m[1]], "windows-" + m[1], "ibm" + m[1], "ibm0" + m[1], "ibm00" + m[1]}
	}
	for _, spelling := range spellings {
		e, err := htmlindex.Get(spelling)
		if err != nil || e == encoding.Replacement {
			e, _ = ianaindex.IANA.Encoding(spelling)
		}
		if name == "" || e == unicode.UTF8 {
			return nil, nil
		}
		if e != nil {
			return e, nil
		}
	}
	return nil, fmt.Errorf("%q is not a known encoding: use a name such as utf-16le, windows-1252 or shift_jis, or a code page such as 865", name)
}

// text is a file's content as UTF-8, with its beginning at hand.
type text struct {
	name  string
	head  []byte // up to headBytes that have been read from rest but not used
	whole bool   // nothing comes after the head
	rest  io.Reader

	line     int64 // where the head starts
	offset   int64 // the same in bytes
	verbatim bool  // these are the very bytes of the source
	searched int   // bytes parsed in the search for a header
	lossy    bool  // a decoder turns bytes that it does not know into U+FFFD
}

var xmlEncoding = regexp.MustCompile(`^<\?xml[^>]*\sencoding\s*=\s*["']([\w.-]+)["']`)

// openText decodes a source by its byte-order mark or else by the Spec.
func openText(p *Part, name string, source io.Reader) (*text, error) {
	t := &text{name: name, rest: source, line: 1, verbatim: true}
	if err := t.fill(); err != nil {
		return nil, fmt.Errorf("%s: %w", p.Name(), err)
	}
	if len(t.head) == 0 {
		return nil, errEmpty(p)
	}
	encodingName := p.Spec.Encoding
	if m := xmlEncoding.FindSubmatch(t.head); m != nil && encodingName == "" && !bytes.Contains(m[1], []byte("16")) {
		encodingName = string(m[1])
	}
	e, err := findEncoding(encodingName)
	switch {
	case bytes.HasPrefix(t.head, []byte(byteOrderMark)):
		t.skip(len(byteOrderMark), 0)
	case bytes.HasPrefix(t.head, []byte("\xff\xfe")) || bytes.HasPrefix(t.head, []byte("\xfe\xff")):
		t.pipe(transform.NewReader(t.reader(), unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM).NewDecoder()))
	case err != nil:
		return nil, fmt.Errorf("%s: %w, as the source's `encoding`", p.Name(), err)
	case e != nil:
		t.pipe(transform.NewReader(t.reader(), e.NewDecoder()))
		t.lossy = !strings.Contains(strings.ToLower(fmt.Sprint(e)), "utf")
	}
	if p.Spec.SkipLast > 0 && p.Format != XML {
		t.pipe(&trailerCutter{source: t.reader(), lines: p.Spec.SkipLast})
	}
	if err := t.fill(); err != nil {
		return nil, fmt.Errorf("%s: %w", p.Name(), err)
	}
	return t, nil
}

func errEmpty(p *Part) error {
	return fmt.Errorf("%s: the file is empty (0 bytes), without even a header: check the export that made it", p.Name())
}

// reader returns all that has not been skipped.
func (t *text) reader() io.Reader {
	if t.whole {
		return bytes.NewReader(t.head)
	}
	return io.MultiReader(bytes.NewReader(t.head), t.rest)
}

func (t *text) pipe(r io.Reader) { t.head, t.whole, t.rest, t.verbatim = nil, false, r, false }

// fill tops up the head.
func (t *text) fill() (err error) {
	for !t.whole && len(t.head) < headBytes {
		t.head, err = readMore(t.head, t.rest, min(max(3*len(t.head), 4<<10), headBytes-len(t.head)))
		if t.whole = errors.Is(err, io.EOF); err != nil && !t.whole {
			return err
		}
	}
	return nil
}

// readMore appends n bytes to buffer, or fewer with an error, and leaves scan.Slack after them.
func readMore(buffer []byte, r io.Reader, n int) (_ []byte, err error) {
	buffer = slices.Grow(buffer, n+scan.Slack)
	for end := len(buffer) + n; len(buffer) < end && err == nil; {
		n, err = r.Read(buffer[len(buffer):end])
		buffer = buffer[:len(buffer)+n]
	}
	return buffer, err
}

func (t *text) skip(length int, lines int64) {
	t.head, t.offset, t.line = t.head[length:], t.offset+int64(length), t.line+lines
}

func (t *text) skipLines(n int) error {
	for n > 0 && len(t.head) > 0 {
		length, _ := lineLength(t.head)
		if length < len(t.head) || t.whole {
			t.skip(length, 1)
			n--
		} else if length == headBytes {
			return fmt.Errorf("%s line %d: a line of `skip_first` is longer than the limit of %d MiB", t.name, t.line, headBytes>>20)
		}
		if n == 0 || length >= len(t.head) {
			if err := t.fill(); err != nil {
				return fmt.Errorf("%s: %w", t.name, err)
			}
		}
	}
	return nil
}

// firstInvalid returns the position of the first byte that is not text, or -1.
func (t *text) firstInvalid(content []byte) int {
	if t.lossy {
		return bytes.IndexRune(content, utf8.RuneError)
	}
	if scan.ValidUTF8(content) {
		return -1
	}
	for i := 0; ; {
		r, size := utf8.DecodeRune(content[i:])
		if r == utf8.RuneError && size == 1 {
			return i
		}
		i += size
	}
}

// invalidReason explains the byte that firstInvalid found.
func (t *text) invalidReason(content []byte, at int) string {
	before := strings.ToValidUTF8(string(content[max(at-20, afterLastLine(content[:at+1])):at]), "")
	if t.lossy {
		return fmt.Sprintf("the bytes after %q are not text in the source's `encoding`: set it to the one that the file was saved in", before)
	}
	return fmt.Sprintf("byte 0x%02X after %q is not valid UTF-8: set `encoding` to the file's own, such as windows-1252", content[at], before)
}

// signatures are the first bytes of files that get a text file's name by mistake.
var signatures = map[string]string{
	"\x1f\x8b":         "it is compressed: end its name in .gz",
	"\x28\xb5\x2f\xfd": "it is compressed: end its name in .zst",
	"PK\x03\x04":       "it is a zip archive or a workbook: end its name in .zip or .xlsx",
	"PAR1\x15":         "it is Parquet: set `format: parquet`",
	"\xd0\xcf\x11\xe0": "it is an old or password-protected Excel workbook: save it as .xlsx with no password",
}

// diagnose says why the first bytes of a file are not text, or returns "".
func (t *text) diagnose(content []byte) string {
	for signature, advice := range signatures {
		if bytes.HasPrefix(t.head, []byte(signature)) {
			return "not a text file: " + advice
		}
	}
	if bytes.Count(content, []byte{0}) > len(content)/4 {
		return "the text is full of zero bytes, as UTF-16 is: set `encoding`, such as utf-16le"
	}
	if at := t.firstInvalid(content); at >= 0 && (t.whole || at < headBytes/2) {
		return t.invalidReason(content, at)
	}
	return ""
}
