//go:build !purego

package scan

import "unsafe"

// lanes is a value for each of four cells.
type lanes [4]uint64

func each(x uint64) lanes { return lanes{x, x, x, x} }

// picking is a byte shuffle within each lane, where 0x80 gives 0.
func picking(bytes uint64) lanes {
	const nextLane = 0x0808080808080808
	return lanes{bytes, bytes + nextLane, bytes, bytes + nextLane}
}

type timeConstants struct {
	datePattern, dateLimits, dateDigits, dayPattern, dayLimits, space lanes
	clockPattern, clockLimits, clockDigits, lastSecond                lanes
	tens, hundreds, seconds, microsPerSecond, microsPerDayOver8192    lanes
	twelve, march, daysIn32Months, monthRounding                      lanes
	hundredth, daysIn4Years, epoch                                    lanes

	monthLengths [2][16]byte
}

var shortMonths = [16]byte{0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}

// The days before a month, from March on, are (979*month - 2919) / 32, from Neri and Schneider,
// "Euclidean affine functions and their application to calendar algorithms".
var timeTables = timeConstants{
	datePattern: each(0x2d30302d30303030), dateLimits: each(0x0009090009090909), dateDigits: picking(0x8080060503020100),
	dayPattern: each(0x203030), dayLimits: each(0xffffffffffff0909), space: each(0xff0000),
	clockPattern: each(0x30303a30303a3030), clockLimits: each(0x0909000909000909), clockDigits: picking(0x8080070604030100),
	lastSecond: each(59<<32 | 59<<16 | 23),
	tens:       each(0x010a010a010a010a), hundreds: each(1<<16 | 100), seconds: each(1<<32 | 60<<16 | 3600),
	microsPerSecond: each(1e6), microsPerDayOver8192: each(86400e6 / 8192),
	twelve: each(12), march: each(3), daysIn32Months: each(979), monthRounding: each(1<<64 - 2919),
	hundredth: each(1<<19/100 + 1), daysIn4Years: each(1461), epoch: each(1<<64 - 719469),
	monthLengths: [2][16]byte{shortMonths, shortMonths},
}

//go:noescape
func timesAVX2(text *byte, ends *uint32, stride int, distance uint64, withClock bool, k *timeConstants, out []int64) int

// Times reads cells like 2027-01-02 as days since 1970, or withClock like 2027-01-02 03:04:05 as
// microseconds, and returns how many it read. It is a head start for a loop of the caller's: it
// leaves leap days and the last few cells, and reads none without vector instructions.
func Times(c Column, withClock bool, out []int64) int {
	if !hasAVX2 {
		return 0
	}
	length := len("2027-01-02")
	if withClock {
		length += len(" 03:04:05")
	}
	return timesAVX2(unsafe.SliceData(c.Text), unsafe.SliceData(c.Ends), c.Stride, uint64(length)+uint64(c.Cut)+1, withClock, &timeTables, out)
}
