package writer

import (
	"fmt"
	"io"

	"github.com/zeebo/xxh3"
)

// Manifest is the content of a batch's manifest.json.
type Manifest struct {
	Plan
	Files   []File `json:"files"` // every file of the folder but manifest.json
	Summary any    `json:"summary,omitempty"`
}

// Sum returns the checksum of a file's bytes, as File.Sum spells it.
func Sum(data []byte) string { return SpellSum(xxh3.Hash(data)) }

// SumOf is Sum for a stream.
func SumOf(r io.Reader) (string, error) {
	hash := xxh3.New()
	_, err := io.Copy(hash, r)
	return SpellSum(hash.Sum64()), err
}

// SpellSum spells an xxh3 checksum as File.Sum has it.
func SpellSum(sum uint64) string { return fmt.Sprintf("%016x", sum) }
