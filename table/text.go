package table

import (
	"encoding/binary"
	"encoding/hex"
	"math"
	"math/bits"
	"strconv"
	"time"
)

// Units of the time types.
const (
	MicrosPerSecond = 1_000_000
	MicrosPerDay    = 86_400 * MicrosPerSecond
)

// AppendText appends the one canonical spelling of row i, which must not be NULL:
// 12.50, true, 2027-01-02, 2027-01-02 03:04:05 with a fraction only if there is one.
func (v *Vector) AppendText(dst []byte, i int) []byte {
	switch v.Type.Kind {
	case Text:
		return append(dst, v.At(i)...)
	case Int:
		return AppendInteger(dst, v.Ints[i])
	case Decimal:
		if len(v.Offsets) > 0 {
			return placePoint(v.Decimal(i).BigInt().Append(dst, 10), len(dst), v.Type.Scale)
		}
		return AppendDecimal(dst, v.Ints[i], v.Type.Scale)
	case Float:
		f := v.Float(i)
		if abs := math.Abs(f); abs != 0 && (abs < 1e-6 || abs >= 1e21) {
			return strconv.AppendFloat(dst, f, 'e', -1, 64)
		}
		return strconv.AppendFloat(dst, f, 'f', -1, 64)
	case Bool:
		return strconv.AppendBool(dst, v.Ints[i] != 0)
	case Date:
		return AppendDate(dst, v.Ints[i])
	case Time:
		return AppendTime(dst, v.Ints[i])
	case Timestamp:
		return AppendTimestamp(dst, v.Ints[i])
	}
	b := v.At(i)
	dst = hex.AppendEncode(dst, b[:4])
	for _, group := range [][]byte{b[4:6], b[6:8], b[8:10], b[10:]} {
		dst = hex.AppendEncode(append(dst, '-'), group)
	}
	return dst
}

// String spells row i for a message.
func (v *Vector) String(i int) string {
	if v.IsNull(i) {
		return "NULL"
	}
	return string(v.AppendText(nil, i))
}

// placePoint turns the integer spelled at dst[start:] into a decimal of the given scale.
func placePoint(dst []byte, start, scale int) []byte {
	if scale == 0 {
		return dst
	}
	if dst[start] == '-' {
		start++
	}
	for len(dst)-start <= scale {
		dst = append(dst, 0)
		copy(dst[start+1:], dst[start:])
		dst[start] = '0'
	}
	dst = append(dst, 0)
	point := len(dst) - 1 - scale
	for i := len(dst) - 1; i > point; i-- {
		dst[i] = dst[i-1]
	}
	dst[point] = '.'
	return dst
}

// fourDigits spreads each number below 10,000 over four bytes, first digit lowest.
var fourDigits = func() (digits [10_000]uint32) {
	for x := range uint32(len(digits)) {
		digits[x] = x/1000 | x/100%10<<8 | x/10%10<<16 | x%10<<24
	}
	return digits
}()

// eightDigits does the same for x below 1e8.
func eightDigits(x uint64) uint64 {
	high := uint32(x) / 10_000
	return uint64(fourDigits[high]) | uint64(fourDigits[uint32(x)-high*10_000])<<32
}

const asciiZeros = 0x3030303030303030

// ShortInteger spells x, which must be below 1e8, in the first bytes of a little-endian word.
func ShortInteger(x uint64) (text uint64, length int) {
	digits := eightDigits(x)
	padding := bits.TrailingZeros64(digits|1<<56) & 56
	return (digits | asciiZeros) >> padding, 8 - padding>>3
}

// AppendInteger is strconv.AppendInt, several times as fast on keys and amounts.
func AppendInteger(dst []byte, x int64) []byte {
	switch {
	case x <= -1e16 || x >= 1e16:
		return strconv.AppendInt(dst, x, 10)
	case x < 0:
		dst, x = append(dst, '-'), -x
	}
	if x >= 1e8 {
		return binary.LittleEndian.AppendUint64(AppendInteger(dst, x/1e8), eightDigits(uint64(x%1e8))|asciiZeros)
	}
	text, length := ShortInteger(uint64(x))
	return binary.LittleEndian.AppendUint64(dst, text)[:len(dst)+length]
}

var units = [...]int64{1, 10, 100, 1e3, 1e4, 1e5, 1e6, 1e7}

// AppendDecimal appends an unscaled decimal.
func AppendDecimal(dst []byte, x int64, scale int) []byte {
	if scale == 0 || scale >= len(units) || x == math.MinInt64 {
		return placePoint(AppendInteger(dst, x), len(dst), scale)
	}
	if x < 0 {
		dst, x = append(dst, '-'), -x
	}
	whole := x / units[scale]
	dst = AppendInteger(dst, whole)
	places := (eightDigits(uint64(x-whole*units[scale])) | asciiZeros) >> (8 * (8 - scale))
	return binary.LittleEndian.AppendUint64(dst, places<<8|'.')[:len(dst)+1+scale]
}

// Civil returns the calendar date of a day number.
func Civil(days int64) (year, month, day int) {
	y, m, d := time.Unix(days*86400, 0).UTC().Date()
	return y, int(m), d
}

// Days returns the day number of a valid date in the years 1 to 9999.
func Days(year, month, day int) int64 {
	y, m := uint32(year), uint32(month)
	if m <= 2 {
		y, m = y-1, m+12
	}
	return int64(y*1461/4-y/100+y/400+(979*m-2919)/32) + int64(day) - 719469
}

// SplitTimestamp returns a timestamp's day number and time of day.
func SplitTimestamp(micros int64) (days, timeOfDay int64) {
	days, timeOfDay = micros/MicrosPerDay, micros%MicrosPerDay
	if timeOfDay < 0 {
		return days - 1, timeOfDay + MicrosPerDay
	}
	return days, timeOfDay
}

// AppendDate appends a day number as 2027-01-02.
func AppendDate(dst []byte, days int64) []byte {
	y, m, d := Civil(days)
	w := eightDigits(uint64(y*10000+m*100+d)) | asciiZeros
	dst = binary.LittleEndian.AppendUint64(dst, w&0xffffffff|'-'<<32|w>>32&0xffff<<40|'-'<<56)
	return binary.LittleEndian.AppendUint16(dst, uint16(w>>48))
}

// AppendTime appends a time of day as 03:04:05, with a fraction if there is one.
func AppendTime(dst []byte, micros int64) []byte {
	seconds, fraction := uint64(micros)/MicrosPerSecond, uint64(micros)%MicrosPerSecond
	w := eightDigits(seconds/3600*10000+seconds/60%60*100+seconds%60)>>16 | asciiZeros
	dst = binary.LittleEndian.AppendUint64(dst, w&0xffff|':'<<16|w>>16&0xffff<<24|':'<<40|w>>32<<48)
	if fraction == 0 {
		return dst
	}
	digits := eightDigits(fraction) >> 8
	dst = binary.LittleEndian.AppendUint64(dst, (digits|asciiZeros)&^0xff|'.')
	return dst[:len(dst)-bits.LeadingZeros64(digits)/8]
}

// AppendTimestamp appends a timestamp as 2027-01-02 03:04:05, with a fraction if there is one.
func AppendTimestamp(dst []byte, micros int64) []byte {
	days, timeOfDay := SplitTimestamp(micros)
	return AppendTime(append(AppendDate(dst, days), ' '), timeOfDay)
}

// Moment spells a timestamp for a message: as a date alone if it is midnight.
func Moment(micros int64) string {
	if days, timeOfDay := SplitTimestamp(micros); timeOfDay == 0 {
		return string(AppendDate(nil, days))
	}
	return string(AppendTimestamp(nil, micros))
}
