package reader

import (
	"math"
	"strconv"

	"github.com/starload/starload/reader/value"
	"github.com/starload/starload/table"
)

// Day 0 of a workbook's two date systems.
const (
	epoch1900 = -25569 // 1899-12-30
	epoch1904 = -24107
)

func (p *Part) serialEpoch() int64 {
	switch {
	case p.Format != XLSX:
		return 0
	case p.Date1904:
		return epoch1904
	}
	return epoch1900
}

// appendSerial spells a workbook's count of days as a date, a timestamp or, if
// timeOnly, a time of day. A number that is none of them is appended as it is.
func appendSerial(dst, number []byte, epoch int64, timeOnly bool) []byte {
	serial, err := strconv.ParseFloat(string(number), 64)
	if err != nil || !(serial >= 0 && serial < float64(value.LastDay+1-epoch)) {
		return append(dst, number...)
	}
	// A spreadsheet keeps time to the millisecond; the rest is the noise of a float.
	days, clock := table.SplitTimestamp(int64(math.Round(serial*86_400_000)) * 1000)
	const falseLeapDay = 60 // the 1900 system counts 29 February 1900
	switch {
	case timeOnly && days == 0:
		return table.AppendTime(dst, clock)
	case epoch == epoch1900 && (days == 0 || days == falseLeapDay), epoch+days > value.LastDay:
		return append(dst, number...)
	case epoch == epoch1900 && days < falseLeapDay:
		days++
	}
	if clock == 0 {
		return table.AppendDate(dst, epoch+days)
	}
	return table.AppendTimestamp(dst, (epoch+days)*table.MicrosPerDay+clock)
}

// spreadsheetDigits is how many digits of a number a spreadsheet shows and means.
const spreadsheetDigits = 15

// appendRespelled appends a number as strconv.AppendFloat spells it.
func appendRespelled(dst, number []byte, format byte, precision int) []byte {
	f, err := strconv.ParseFloat(string(number), 64)
	if err != nil {
		return append(dst, number...)
	}
	return strconv.AppendFloat(dst, f, format, precision, 64)
}
