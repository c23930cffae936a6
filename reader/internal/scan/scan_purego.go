//go:build !amd64 || purego

package scan

import "unicode/utf8"

func fields(text []byte, marks Marks, ends []uint32, rare []uint64, s *Summary) {
	fieldsGo(text, marks, ends, rare, s)
}

// ValidUTF8 is utf8.Valid.
func ValidUTF8(text []byte) bool { return utf8.Valid(text) }

func manyNumbers(Column, *NumberShape, []int64) int { return 0 }

// Times reads no cells without vector instructions.
func Times(Column, bool, []int64) int { return 0 }

var texts = textsGo
