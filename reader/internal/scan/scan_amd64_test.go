//go:build !purego

package scan

import "testing"

func TestWithoutAVX512(t *testing.T) {
	if !hasAVX512 {
		t.Skip("the other tests go without it here")
	}
	hasAVX512 = false
	defer func() { hasAVX512 = true }()
	t.Run("random text", TestRandomText)
	t.Run("stray quotes", TestStrayQuotesAtEveryOffset)
}
