package report

import (
	"fmt"
	"math"
	"strconv"

	"github.com/dustin/go-humanize"
)

const (
	minute = 60
	hour   = 60 * minute
	day    = 24 * hour
)

// Duration formats seconds in their two largest units, such as 2.5s, 4m5s or 3d4h.
func Duration(seconds float64) string {
	if tenths := math.Round(seconds*10) / 10; tenths < minute {
		return fmt.Sprintf("%gs", tenths)
	}
	units := []struct {
		size float64
		name string
	}{{day, "d"}, {hour, "h"}, {minute, "m"}, {1, "s"}}
	// Find the largest unit that the value reaches once it is rounded.
	i := 0
	for i < 2 && math.Round(seconds/units[i+2].size)*units[i+2].size < units[i].size {
		i++
	}
	large, small := units[i], units[i+1]
	seconds = math.Round(seconds/small.size) * small.size
	text := fmt.Sprintf("%.0f%s", math.Floor(seconds/large.size), large.name)
	if rest := math.Mod(seconds, large.size) / small.size; rest > 0 {
		text += fmt.Sprintf("%.0f%s", rest, small.name)
	}
	return text
}

// Amount formats a cost or a number of hours with at least three significant digits, and thousands separators.
func Amount(value float64) string {
	decimals := 2
	switch size := math.Abs(value); {
	case size < 1e-6:
		return "0"
	case size >= 999.995:
		return humanize.Commaf(math.Round(value))
	case size < 1:
		decimals -= int(math.Floor(math.Log10(size)))
	}
	return strconv.FormatFloat(value, 'f', decimals, 64)
}

// Count formats a whole number with thousands separators.
func Count(n int) string { return humanize.Comma(int64(n)) }

// Percent formats part as a percentage of whole, or returns "-" if whole is 0.
func Percent(part, whole float64) string {
	if whole == 0 {
		return "-"
	}
	return fmt.Sprintf("%.0f%%", 100*part/whole)
}

// ShortDuration is like Duration, but formats less than a second in milliseconds.
func ShortDuration(seconds float64) string {
	switch {
	case seconds < 0.00995:
		return fmt.Sprintf("%.1fms", 1000*seconds)
	case seconds < 0.9995:
		return fmt.Sprintf("%.0fms", 1000*seconds)
	}
	return Duration(seconds)
}

const mebibyte = 1 << 20

// Bytes formats an amount of memory in MiB.
func Bytes(bytes float64) string { return wholeNumber(bytes/mebibyte) + "Mi" }

func wholeNumber(value float64) string { return strconv.FormatFloat(value, 'f', 0, 64) }
