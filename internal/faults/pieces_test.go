package faults

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/starload/starload/internal/engine"
)

// A small grain makes a history of a few dozen versions one that is too long to hold.
func TestLongHistoriesReadInPieces(t *testing.T) {
	t.Parallel()
	s, random := newShop(t, 0, 0), rand.New(rand.NewPCG(5, 6))
	s.save("starload.yaml", strings.NewReplacer(
		"cents: int}", "cents: int, label: text, op: text}\n    operation: {column: op, delete: [D]}\n    duplicates: last",
		"type2: [cents]", "type2: [cents], type1: [label]").Replace(shopJob))
	whole, pieces := newDisk(s.dir, newFolder()), newDisk(s.dir, newFolder())
	for night := 1; night <= 18; night++ {
		drop := []byte("sku,since,cents,label,op\n")
		for range 60 / (1 + night%3*9) {
			late := random.IntN(night) * (random.IntN(20) / 19)
			drop = fmt.Appendf(drop, "s%d,%s 10:%02d:00,%d,l%d,%c\n", random.IntN(3), date(night-late), random.IntN(60), random.IntN(4), random.IntN(2), "UUUD"[random.IntN(4)])
		}
		s.save("prices_"+date(night)+".csv", string(drop))
		s.limits.Grain = 0
		s.must(s.do(whole, engine.Run))
		want := s.ending(whole)
		s.limits.Grain = 64
		s.must(s.do(pieces, engine.Run))
		s.must(s.endsAs(whole, want))
		s.must(s.endsAs(pieces, want))
	}
}
