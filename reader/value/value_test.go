package value

import (
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/starload/starload/table"
)

func parse(p Parser, typeName, text string) (string, error) {
	t, err := table.ParseType(typeName)
	if err != nil {
		panic(err)
	}
	v := table.NewVector(t)
	if err := p.Append(v, []byte(text)); err != nil {
		return "", err
	}
	return v.String(0), nil
}

// expect takes "text -> value", or "text !! part of the message", between bars.
func expect(t *testing.T, p Parser, typeName, cases string) {
	t.Helper()
	for c := range strings.SplitSeq(cases, " | ") {
		text, want, _ := strings.Cut(c, " -> ")
		text, problem, bad := strings.Cut(text, " !! ")
		if got, err := parse(p, typeName, text); got != want || bad != (err != nil) || bad && !strings.Contains(err.Error(), problem) {
			t.Errorf("%s %s: got %q, %v", typeName, c, got, err)
		}
	}
}

func TestNumbers(t *testing.T) {
	expect(t, Parser{}, "int", "007 -> 7 | +12.0 -> 12 | 1E3 -> 1000 | -0 -> 0 | 1,234,567 -> 1234567 | 1 234 -> 1234 | 12- -> -12 | (12) -> -12 | −5 -> -5")
	expect(t, Parser{}, "int", "-9223372036854775808 -> -9223372036854775808 | 9223372036854775808 !! too large | 1.5 !! fraction | 1,234 !! `thousands | 1.000 !! `thousands")
	expect(t, Parser{}, "int", "0x10 !! not a number | 1_000 !! not a number | - !! not a number | 1e !! not a number | 12 34 !! not a number | --1 !! not a number | 1.2.3 !! not a number")
	expect(t, Parser{}, "decimal(7,3)", ".5 -> 0.500 | 1.234 -> 1.234 | 12,5 -> 12.500 | 0,123 -> 0.123 | 1,234.5 -> 1234.500 | 1.234,5 -> 1234.500 | 1.23400 -> 1.234")
	expect(t, Parser{}, "decimal(7,3)", "1.2345 !! scale | 10000 !! precision | 1,234 !! `decimal | $5 !! not a number | 1,23.5 !! not a number")
	expect(t, Parser{}, "decimal(38,2)", "-999999999999999999999999999999999999.99 -> -999999999999999999999999999999999999.99 | 1e36 !! precision")
	expect(t, Parser{Decimal: ','}, "decimal(9,3)", "1,234 -> 1.234 | 1.234,5 -> 1234.500 | 1.234 !! `thousands | 1.5 !! `decimal` | 1,234.5 !! `decimal`")
	expect(t, Parser{Thousands: ','}, "decimal(9,3)", "1,234 -> 1234.000 | 1.234 -> 1.234 | 12,5 !! `thousands`")
	expect(t, Parser{Thousands: '.'}, "int", "1.000 -> 1000 | 12,0 -> 12")
	expect(t, Parser{Thousands: ' '}, "decimal(9,3)", "1 234,5 -> 1234.500 | 1,234 !! `decimal")
	expect(t, Parser{}, "float", "-0.0 -> 0 | 1e-7 -> 1e-07 | NaN !! not a number | Inf !! not a number | 1e999 !! range | 1e-999 !! range")
}

func TestOtherKinds(t *testing.T) {
	expect(t, Parser{}, "bool", "Y -> true | TRUE -> true | 0 -> false | No -> false | 2 !! not a bool | falsely !! not a bool")
	const id = "00112233-4455-6677-8899-aabbccddeeff"
	expect(t, Parser{}, "uuid", "{"+strings.ToUpper(id)+"} -> "+id+" | "+strings.ReplaceAll(id, "-", "")+" -> "+id+" | g"+id[1:]+" !! not a uuid")
}

func TestMoments(t *testing.T) {
	expect(t, Parser{}, "date", "2027/1/2 -> 2027-01-02 | 20270102 -> 2027-01-02 | 2 Jan 2027 -> 2027-01-02 | Sat, January 2nd, 2027 -> 2027-01-02 | 02JAN2027 -> 2027-01-02")
	expect(t, Parser{}, "date", "31.12.2026 -> 2026-12-31 | 12/31/2026 -> 2026-12-31 | 03/03/2027 -> 2027-03-03 | 2027-01-02T00:00:00 -> 2027-01-02")
	expect(t, Parser{}, "date", "02/01/2027 !! `format` | 31/12/26 !! four digits | 2027-02-29 !! no such | 0000-01-01 !! no such | 2027-01-02 03:00 !! timestamp | 46389 !! `format`")
	expect(t, Parser{}, "timestamp", "2027-01-02 -> 2027-01-02 00:00:00 | 2027-01-02T03:04:05.1200000+01:30 -> 2027-01-02 01:34:05.12 | 20270102T030405Z -> 2027-01-02 03:04:05")
	expect(t, Parser{}, "timestamp", "1/13/2027 12:04 AM -> 2027-01-13 00:04:00 | 2027-01-02 03:04:05.1234567 !! microsecond | 9999-12-31 23:00-02 !! no such | 2027-01-02 03:04 CET !! `format`")
	expect(t, Parser{}, "time", "3:04 pm -> 15:04:00 | 00:30:00+01:00 -> 23:30:00 | 24:00 !! no such | 0304 !! `format`")
}

func TestLayouts(t *testing.T) {
	for format, cases := range map[string]string{
		"dd/MM/yyyy":                  "2/1/2027 -> 2027-01-02 00:00:00 | 2027-01-02 -> 2027-01-02 00:00:00 | 01/13/2027 !! no such | 01-02-2027 !! dd/MM/yyyy",
		"DDMMYY":                      "020149 -> 2049-01-02 00:00:00 | 020150 -> 1950-01-02 00:00:00 | 20150 !! does not match",
		"ddd d MMM yyyy 'at' h:mm tt": "Sat 2 Jan 2027 at 3:04 PM -> 2027-01-02 15:04:00",
		"yyyy-MM-ddTHH:mm:ss.fffzzz":  "2027-01-02T03:04:05.678-01:00 -> 2027-01-02 04:04:05.678",
	} {
		layout, err := NewLayout(format, table.Timestamp)
		if err != nil {
			t.Fatal(err)
		}
		expect(t, Parser{Layout: layout}, "timestamp", cases)
	}
	for _, format := range []string{"dd/mm/yyyy", "%Y-%m-%d", "yyy-MM", "yyyy-MM-dd HH:MM", "yyyy-MM 'x", "2006-01-02"} {
		if _, err := NewLayout(format, table.Timestamp); err == nil {
			t.Errorf("%s was taken for a format", format)
		}
	}
}

var standardNumber = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?$`)

func FuzzNumbers(f *testing.F) {
	for _, seed := range []string{"0", "-12.50", "1e3", "9223372036854775807", ".00001", "1,234.5", "123456789012345678901234567890.1234", "1." + strings.Repeat("1", 3000)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		p := Parser{Decimal: '.'}
		whole, intErr := parse(p, "int", text)
		decimal, decimalErr := parse(p, "decimal(38,4)", text)
		float, floatErr := parse(p, "float", text)
		if !standardNumber.MatchString(text) {
			return
		}
		exact, _ := new(big.Rat).SetString(text)
		if fits := exact.IsInt() && exact.Num().IsInt64(); fits != (intErr == nil) || fits && whole != exact.Num().String() {
			t.Errorf("%s as an int: %s, %v", text, whole, intErr)
		}
		scaled := new(big.Rat).Mul(exact, big.NewRat(10000, 1))
		if fits := scaled.IsInt() && len(strings.TrimPrefix(scaled.Num().String(), "-")) <= 38; fits != (decimalErr == nil) || fits && decimal != exact.FloatString(4) {
			t.Errorf("%s as a decimal: %s, %v", text, decimal, decimalErr)
		}
		want, err := strconv.ParseFloat(text, 64)
		got, _ := strconv.ParseFloat(float, 64)
		if fits := err == nil && (want != 0 || exact.Sign() == 0); fits != (floatErr == nil) || fits && got != want {
			t.Errorf("%s as a float: %s, %v", text, float, floatErr)
		}
	})
}

var standardMoment = regexp.MustCompile(`^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,6})?(Z|[-+][01]\d:[0-5]\d)$`)

func FuzzMoments(f *testing.F) {
	for _, seed := range []string{"2028-02-29T23:59:59.999999-05:30", "0001-01-01T00:00:00Z", "2 Jan 2027 3:04 pm"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := parse(Parser{}, "timestamp", text)
		if again, _ := parse(Parser{}, "timestamp", got); again != got {
			t.Errorf("%s gives %s, which reads as %s", text, got, again)
		}
		want, wantErr := time.Parse(time.RFC3339, text)
		valid := wantErr == nil && want.Year() >= 1 && want.UTC().Year() >= 1 && want.UTC().Year() <= 9999
		if standardMoment.MatchString(text) && (valid != (err == nil) || valid && got != want.UTC().Format("2006-01-02 15:04:05.999999")) {
			t.Errorf("%s: got %s, %v, want %v, %v", text, got, err, want, wantErr)
		}
	})
}
