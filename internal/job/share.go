package job

import (
	"fmt"
	"strconv"
	"strings"
)

// Share is a limit: a count, or a percentage of a whole.
type Share struct {
	Amount  float64
	Percent bool
}

// Exceeded reports whether part of a whole is over the limit.
func (s Share) Exceeded(part, whole int64) bool {
	if s.Percent {
		return float64(part)*100 > s.Amount*float64(whole)
	}
	return float64(part) > s.Amount
}

func (s Share) String() string {
	text := strconv.FormatFloat(s.Amount, 'f', -1, 64)
	if s.Percent {
		text += "%"
	}
	return text
}

// MarshalText implements encoding.TextMarshaler.
func (s Share) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Share) UnmarshalText(text []byte) (err error) {
	number, percent := strings.CutSuffix(string(text), "%")
	s.Percent = percent
	s.Amount, err = strconv.ParseFloat(strings.TrimSpace(number), 64)
	if valid := err == nil && s.Amount >= 0 && (percent && s.Amount <= 100 || !percent && s.Amount == float64(int64(s.Amount))); !valid {
		return fmt.Errorf("%q is neither a count, such as 10, nor a share, such as 1%%", text)
	}
	return nil
}
