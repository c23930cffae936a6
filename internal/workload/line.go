package workload

import (
	"math/rand/v2"

	"github.com/starload/starload/table"
)

const secondsPerDay = 86_400

var syllables = []string{"an", "ber", "cas", "dor", "el", "fin", "gar", "hol", "is", "jen", "kov", "lund", "mar", "nor", "os", "per", "quin", "ros", "sen", "tor", "ul", "vik", "wes", "yam"}

// line spells rows of CSV, with the random numbers that go into them.
type line struct {
	*rand.Rand
	source rand.PCG
	quoted bool
	bytes  []byte
}

func newLine(quoted bool) *line {
	l := &line{quoted: quoted}
	l.Rand = rand.New(&l.source)
	return l
}

// scatter spreads consecutive numbers over 64 bits, with no two alike.
func scatter(n int) uint64 { return uint64(n) * 0x9E3779B97F4A7C15 }

func (l *line) seed(seed uint64, n int) { l.source.Seed(seed, scatter(n)) }

// row appends what fields writes as one row.
func (l *line) row(fields func(l *line, i int), i int) {
	quote := ""
	if l.quoted {
		quote = `"`
	}
	fields(l.text(quote), i)
	l.text(quote).text("\n")
}

// next ends a field and starts another.
func (l *line) next() *line {
	if l.quoted {
		return l.text(`","`)
	}
	l.bytes = append(l.bytes, ',')
	return l
}

func (l *line) text(s string) *line {
	l.bytes = append(l.bytes, s...)
	return l
}

func (l *line) oneOf(choices []string) *line { return l.text(choices[l.IntN(len(choices))]) }

func (l *line) word(length int) *line {
	start := len(l.bytes)
	for range length {
		l.oneOf(syllables)
	}
	l.bytes[start] -= 'a' - 'A'
	return l
}

func (l *line) int(n int) *line {
	l.bytes = table.AppendInteger(l.bytes, int64(n))
	return l
}

func (l *line) padded(n, base uint64, width int) *line {
	l.bytes = table.Resize(l.bytes, len(l.bytes)+width)
	for i := range width {
		l.bytes[len(l.bytes)-1-i] = "0123456789ABCDEF"[n%base]
		n /= base
	}
	return l
}

func (l *line) cents(n int) *line { return l.int(n/100).text(".").padded(uint64(n%100), 10, 2) }

func (l *line) date(seconds int64) *line {
	days, _ := table.SplitTimestamp(seconds * table.MicrosPerSecond)
	l.bytes = table.AppendDate(l.bytes, days)
	return l
}

func (l *line) timestamp(seconds int64) *line {
	l.bytes = table.AppendTimestamp(l.bytes, seconds*table.MicrosPerSecond)
	return l
}
