package reader

import (
	"fmt"

	"github.com/starload/starload/table"
)

// MaxBlockRows is the most records, good and bad, in a Block.
const MaxBlockRows = 1 << 16

// Part describes one file, or one member of an archive, as its header showed it.
// Stored as JSON beside the raw columns once Read has returned, it holds all that a
// Restorer needs.
type Part struct {
	File       string       `json:"file"`                 // the base name of the file
	Member     string       `json:"member,omitempty"`     // the name inside an archive
	Schema     table.Schema `json:"schema"`               // the columns of Block.Columns
	Undeclared []string     `json:"undeclared,omitempty"` // header names that no declared column takes
	Raw        table.Schema `json:"raw"`                  // the columns of Block.Raw, with unique names

	Spec       *Spec        `json:"spec"`                  // the options it was read with
	Format     string       `json:"format"`                // as Spec.Format names it
	Delimiter  string       `json:"delimiter,omitempty"`   // the one in force
	Sheet      string       `json:"sheet,omitempty"`       // the one that was read
	Record     string       `json:"record,omitempty"`      // the XML element that is a row
	Header     []string     `json:"header"`                // the file's name for each of its columns, or ""
	HeaderLine int64        `json:"header_line,omitempty"` // 0 if the names are not on a line
	Late       []string     `json:"late,omitempty"`        // JSON or XML names first met after the header search
	Types      []table.Type `json:"types,omitempty"`       // the file's own type for each column, if it has them
	Forms      string       `json:"forms"`                 // the form of each column's cells, where Raw has no original
	Date1904   bool         `json:"date1904,omitempty"`    // a workbook that counts days from 1904
}

// Name is how messages refer to the part.
func (p *Part) Name() string {
	if p.Member == "" {
		return p.File
	}
	return p.File + "/" + p.Member
}

// Block is a run of consecutive records of one part. Its memory is reused as soon
// as the visit returns, and a visitor must not change it.
type Block struct {
	Part *Part
	// Seq numbers the blocks of one Read in file order: 0, 1, 2 and on, without gaps.
	Seq int

	// Rows is the number of good rows, which Columns and Lines hold.
	Rows int
	// Columns follows Part.Schema. An optional column that the part lacks, and that
	// has no default, is nil.
	Columns []*table.Vector
	// Lines holds the line on which each good row starts, counted from 1.
	Lines []int64

	// Bad lists the bad rows in file order.
	Bad []BadRow
	// Salvage follows Part.Schema and has a row for each of Bad: the values that can
	// be trusted, and NULL for the others. A ragged row has only its first field.
	Salvage []*table.Vector

	// Thinned says that it has only the rows that Options.Wanted named.
	Thinned bool

	// Raw follows Part.Raw and holds every record, good and bad, without loss. A
	// column that is NULL throughout the block may be nil.
	Raw []*table.Vector
	// RawRows is the length of the Raw vectors.
	RawRows int

	records func(rawRow int) []byte // the file's own text, where it is still at hand
	good    []int32                 // the raw row of each good row, if some are bad
}

// Text returns a good row as the file had it. Where the file's bytes are gone or are
// not text, the row is rebuilt from its cells as a delimited line.
func (b *Block) Text(row int) string {
	if len(b.Bad) > 0 {
		row = int(b.good[row])
	}
	return b.rawText(row)
}

func (b *Block) rawText(row int) string {
	if b.records != nil {
		return string(trimLineEnd(b.records(row)))
	}
	return string(trimLineEnd(rawBlock{b.Part, b.Raw}.text(row)))
}

// BadRow is a record that could not be read.
type BadRow struct {
	File   string `json:"file"`
	Line   int64  `json:"line"`
	Column string `json:"column,omitempty"` // "" when the whole row is at fault
	Value  string `json:"value,omitempty"`
	Reason string `json:"reason"` // what is wrong, then the likely fix
	Text   string `json:"text"`   // the record as the file had it
}

func (b BadRow) Error() string {
	switch {
	case b.Column == "":
		return fmt.Sprintf("%s line %d: %s", b.File, b.Line, b.Reason)
	case b.Value == "":
		return fmt.Sprintf("%s line %d, column %s: %s", b.File, b.Line, b.Column, b.Reason)
	}
	return fmt.Sprintf("%s line %d, column %s, value %.80q: %s", b.File, b.Line, b.Column, b.Value, b.Reason)
}

// Options are the resources that a Read may use. They never change its result,
// only where one block ends and the next begins.
type Options struct {
	Threads   int
	ChunkSize int             // bytes of input to a block; 0 for the tuned default
	Progress  func(bytes int) // told of file bytes consumed, from any goroutine; may be nil
	// Wanted, if set, appends the rising numbers of the rows that are wanted of a block. Where that
	// saves work, the block has only those, and says so.
	Wanted func(seq int, rows []int32) []int32
}

// Input identifies the bytes of a file that was read.
type Input struct {
	Size    int64  `json:"size"`
	ModTime int64  `json:"mtime"` // nanoseconds
	Sum     string `json:"sum"`   // as Checksum gives it
}

// Visit receives blocks from up to Options.Threads goroutines, each with its own
// worker number. Blocks are handed out in Seq order, so a visit may wait for the
// visits of earlier blocks. After an error no later block is started, all earlier
// ones are still visited, and the error of the earliest block is returned.
type Visit func(worker int, b *Block) error
