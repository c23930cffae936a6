package table

import (
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/apache/arrow/go/v15/arrow/decimal128"
	"github.com/shopspring/decimal"
)

func TestSpellingMatchesStandardLibrary(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	first, last := Days(1, 1, 1), Days(9999, 12, 31)
	for range 200_000 {
		x := int64(r.Uint64()) >> r.IntN(64)
		if got, want := string(AppendInteger(nil, x)), strconv.FormatInt(x, 10); got != want {
			t.Fatalf("integer %s spelled %s", want, got)
		}
		scale := r.IntN(12)
		if got, want := string(AppendDecimal(nil, x, scale)), decimal.New(x, int32(-scale)).StringFixed(int32(scale)); got != want {
			t.Fatalf("decimal %s spelled %s", want, got)
		}
		unit := []int64{1, 1000, 100_000, MicrosPerSecond}[r.IntN(4)]
		days := first + r.Int64N(last-first+1)
		micros := days*MicrosPerDay + r.Int64N(MicrosPerDay)/unit*unit
		want := time.UnixMicro(micros).UTC().Format("2006-01-02 15:04:05.999999")
		if got := string(AppendTimestamp(nil, micros)); got != want {
			t.Fatalf("timestamp %s spelled %s", want, got)
		}
		if got := Days(Civil(days)); got != days {
			t.Fatalf("day %d came back as %d", days, got)
		}
	}
}

func TestDecimalSpelling(t *testing.T) {
	for _, precision := range []int{10, 30} {
		for unscaled, want := range map[int64]string{0: "0.000", 5: "0.005", -5: "-0.005", 1234: "1.234", -120000: "-120.000", 999: "0.999"} {
			v := NewVector(DecimalOf(precision, 3))
			v.AppendDecimal(decimal128.FromI64(unscaled))
			if got := v.String(0); got != want {
				t.Errorf("%s: got %s, want %s", v.Type, got, want)
			}
		}
	}
}
