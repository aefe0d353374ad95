package trace

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// timeForm is how a time is written. Times of different forms cannot be compared.
type timeForm string

const (
	asNumber    timeForm = "a plain number"
	withZone    timeForm = "a date with a time zone"
	withoutZone timeForm = "a date with no time zone"
)

// dateParser parses a file's times, and checks that they all have the same form.
type dateParser struct {
	// form is that of the file's first time, and line is where that is.
	form timeForm
	line int
	// likeDate is the first plain number that could be a compact date, and unlikeDate is set once one could not.
	likeDate   *numberCell
	unlikeDate bool
}

var compactDate = regexp.MustCompile(
	`^((?:19[7-9]|20\d)\d)(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(?:([01]\d|2[0-3])(?:([0-5]\d)([0-5]\d)?)?)?` +
		`(?:[.,]0+)?$`)

// expandCompactDate writes 202604030930 as 2026-04-03 09:30:00. It returns any other text as it is.
func expandCompactDate(text string) string {
	m := compactDate.FindStringSubmatch(text)
	if m == nil {
		return text
	}
	return fmt.Sprintf("%s-%s-%s %02s:%02s:%02s", m[1], m[2], m[3], m[4], m[5], m[6])
}

const mayBeCompactDate = "may be a date or a number of seconds; write units: {submit: date} or {submit: s} in the step"

// checkSeconds rejects a time that has no unit and is too large to be seconds since 1970. Guessing its unit would leave
// that of the durations unknown. It also tracks whether all such times look like compact dates.
func (d *dateParser) checkSeconds(cell numberCell, number float64) error {
	const year5000 = 1e11
	// The first number that is no date settles it for the file.
	if !d.unlikeDate && !compactDate.MatchString(cell.text) {
		d.unlikeDate = true
	}
	if !d.unlikeDate && d.likeDate == nil {
		d.likeDate = &cell
	}
	if number < year5000 {
		return nil
	}
	if compactDate.MatchString(cell.text) {
		return errors.New(mayBeCompactDate)
	}
	unit := []string{"ms", "us", "ns"}[min(int(math.Log10(number/year5000)/3), 2)]
	return fmt.Errorf("is too large for seconds; if it counts %s since 1970, "+
		"write units: {submit: %[1]s} in the step, and give duration its unit too", unit)
}

// checkForm records the form of the file's first time, and rejects a later time of another form.
func (d *dateParser) checkForm(form timeForm, line int) error {
	if d.form == "" {
		d.form, d.line = form, line
	}
	if form != d.form {
		return fmt.Errorf("is %s, but line %d has %s; write all times in one way", form, d.line, d.form)
	}
	return nil
}

var (
	isoDate = regexp.MustCompile(`^(\d{4})[-/](\d\d?)[-/](\d\d?)` +
		`(?:[T ]+(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)? ?(Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?(?: UTC)?)?$`)
	yearLast = regexp.MustCompile(`^\d\d?[-/.]\d\d?[-/.]\d\d`)
)

// parse converts a year-first date to seconds since 1970. A date with no zone is read as UTC, which shifts all of them
// alike.
func (d *dateParser) parse(text string, line int) (float64, error) {
	const fix = "write it as 2026-04-03 09:30:00"
	m := isoDate.FindStringSubmatch(text)
	if m == nil && yearLast.MatchString(text) {
		return 0, errors.New("is ambiguous, since the day or the month may come first; " + fix)
	}
	if m == nil {
		return 0, errors.New("is not a time; " + fix + ", or as a number")
	}
	form := withZone
	offset := strings.ReplaceAll(m[8], ":", "")
	switch offset {
	case "":
		form = withoutZone
		offset = "+00"
	case "Z", "UTC", "GMT":
		offset = "+00"
	}
	standard := fmt.Sprintf("%s-%02s-%02s %02s:%02s:%02s.%s0 %s",
		m[1], m[2], m[3], m[4], m[5], m[6], m[7], (offset + "00")[:5])
	at, err := time.Parse("2006-01-02 15:04:05 -0700", standard)
	if err != nil {
		return 0, errors.New("is no date of the calendar; " + fix)
	}
	return secondsOf(at), d.checkForm(form, line)
}

func secondsOf(t time.Time) float64 { return float64(t.UnixMicro()) / 1e6 }

var (
	// days comes before the rest of a duration, as in 2-03:00:00, 2d3h or "2 days, 3:00:00".
	days      = regexp.MustCompile(`^(\d+)(?:-| ?days?,? ?|d ?)`)
	stopwatch = regexp.MustCompile(`^(?:(\d+):)?(\d+):([0-5]\d(?:[.,]\d+)?)$`)
)

// parseDuration converts a text such as 1h30m, 1:30:00 or 2-03:00:00 to seconds. It rejects 1:30 as ambiguous, except
// from sacct, which means minutes and seconds by it.
func parseDuration(text string, isSacct bool) (seconds float64, _ error) {
	number := func(digits string) float64 {
		value, _ := strconv.ParseFloat(strings.Replace(digits, ",", ".", 1), 64) // an empty part is 0
		return value
	}
	if m := days.FindStringSubmatch(text); m != nil {
		seconds = number(m[1]) * timeUnits["d"]
		text = text[len(m[0]):]
		if text == "" {
			return seconds, nil
		}
	}
	if m := stopwatch.FindStringSubmatch(text); m != nil {
		if m[1] == "" && !isSacct {
			return 0, errors.New("may be hours and minutes, or minutes and seconds; write it as 1:30:00 or 0:01:30")
		}
		return seconds + number(m[1])*3600 + number(m[2])*60 + number(m[3]), nil
	}
	rest, err := time.ParseDuration(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		return 0, errors.New("is not a duration; write it as 90s, 1h30m or 1:30:00, or as a number")
	}
	return seconds + rest.Seconds(), nil
}
