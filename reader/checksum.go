package reader

import (
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/zeebo/xxh3"
)

// A file's checksum is the hash of the hashes of its pieces, so that workers can each
// hash the bytes that they have in cache.
const pieceSize = 64 << 10

// appendPieceSums appends the hash of each piece of content, which starts at a piece.
func appendPieceSums(sums, content []byte) []byte {
	for piece := range slices.Chunk(content, pieceSize) {
		sum := xxh3.Hash128(piece).Bytes()
		sums = append(sums, sum[:]...)
	}
	return sums
}

// checksum takes a file's bytes in order, or the sums of its pieces.
type checksum struct {
	sums    xxh3.Hasher
	partial []byte
	size    int64
}

func (c *checksum) Write(content []byte) (int, error) {
	for rest := content; len(rest) > 0; {
		n := min(len(rest), pieceSize-len(c.partial))
		if c.partial, rest = append(c.partial, rest[:n]...), rest[n:]; len(c.partial) == pieceSize {
			c.flush()
		}
	}
	return len(content), nil
}

func (c *checksum) flush() {
	var sum [16]byte
	c.addPieces(appendPieceSums(sum[:0], c.partial), len(c.partial))
	c.partial = c.partial[:0]
}

func (c *checksum) addPieces(sums []byte, size int) {
	_, _ = c.sums.Write(sums) // a hash never fails
	c.size += int64(size)
}

// inputFile is a file being read, with the checksum of the bytes read so far.
type inputFile struct {
	*os.File
	info os.FileInfo
	sum  checksum
}

func openInput(path string) (*inputFile, error) {
	// Opening a named pipe would wait for a writer.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not an ordinary file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		file.Close()
		return nil, err
	}
	return &inputFile{File: file, info: info}, nil
}

// checkUnchanged fails if the file is no longer as it was when it was opened.
func (f *inputFile) checkUnchanged() error {
	now, err := os.Stat(f.Name())
	if err != nil || now.Size() != f.info.Size() || !now.ModTime().Equal(f.info.ModTime()) {
		return fmt.Errorf("%s changed while it was being read: run again once it is complete, or set `ready` to wait for a marker file", f.info.Name())
	}
	return nil
}

// finish hashes whatever has not been read yet.
func (f *inputFile) finish() (Input, error) {
	done := f.sum.size + int64(len(f.sum.partial))
	if _, err := io.Copy(&f.sum, io.NewSectionReader(f, done, f.info.Size()-done)); err != nil {
		return Input{}, err
	}
	f.sum.flush()
	sum := f.sum.sums.Sum128().Bytes()
	return Input{Size: f.info.Size(), ModTime: f.info.ModTime().UnixNano(), Sum: hex.EncodeToString(sum[:])}, f.checkUnchanged()
}

// Checksum identifies a file's bytes as Read does, without parsing them.
func Checksum(path string) (Input, error) {
	f, err := openInput(path)
	if err != nil {
		return Input{}, err
	}
	defer f.Close()
	return f.finish()
}
