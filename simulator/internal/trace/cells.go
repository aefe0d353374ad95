package trace

import (
	"cmp"
	"math"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/internal/resources"
)

func (t *table) heading(column string) string {
	if i, found := t.places[column]; found {
		return t.headings[i]
	}
	return ""
}

func (t *table) fail(column, format string, args ...any) {
	if t.err == nil {
		t.err = t.errorAt(t.line, t.heading(column), format, args...)
	}
}

// cell is empty for a column that the table lacks.
func (t *table) cell(column string) string {
	i, found := t.places[column]
	if found && i >= len(t.cells) {
		t.fail(column, "the row ends before this column; it has %d cells, and the header %d",
			len(t.cells), len(t.headings))
	}
	if !found || i >= len(t.cells) {
		return ""
	}
	return t.cells[i]
}

// text is cell, with the usual words for a missing value taken as empty.
func (t *table) text(column string) string {
	text := t.cell(column)
	if len(text) <= len("unknown") && missingValues.Has(strings.ToLower(text)) {
		return ""
	}
	return text
}

var missingValues = sets.New("-", "na", "n/a", "nan", "nat", "null", "none", "unknown")

// number reads a plain number, in the column's unit.
func (t *table) number(column string) (_ float64, ok bool) {
	value, ok := t.numbers.parse(numberCell{t.line, column, t.text(column)})
	return value * t.options.unit(column), ok
}

func (t *table) whole(column string, ifEmpty, least, most int64) int64 {
	text := t.text(column)
	if text == "" {
		return ifEmpty
	}
	value, ok := t.number(column)
	if !ok || value != math.Trunc(value) || value < float64(least) || value > float64(most) {
		t.fail(column, "want a whole number from %d to %d, got %.60q", least, most, text)
		return ifEmpty
	}
	return int64(value)
}

// quantity is in cores or bytes.
func (t *table) quantity(column string) float64 {
	text := t.text(column)
	if text == "" {
		return 0
	}
	value, isPlain := t.number(column)
	if !isPlain {
		quantity, err := resources.Parse(text)
		if value = quantity.AsApproximateFloat64(); err != nil {
			t.fail(column, "%v", err)
		}
	}
	if value < 0 || value > 1e15 {
		t.fail(column, "%.60q is negative or too large; check it, and the step's units", text)
	}
	return value
}

// instant is in seconds, or NaN for an empty cell.
func (t *table) instant(column string) float64 {
	text := t.text(column)
	if text == "" {
		return math.NaN()
	}
	var seconds float64
	var err error
	if unit := t.options.unitName(column); unit == dateUnit {
		seconds, err = t.dates.parse(expandCompactDate(text), t.line)
	} else if number, isPlain := t.number(column); isPlain {
		seconds, err = number, t.dates.note(asNumber, t.line)
		if unit == "" {
			err = cmp.Or(err, t.dates.checkSeconds(numberCell{t.line, column, text}, seconds))
		}
	} else {
		seconds, err = t.dates.parse(text, t.line)
	}
	if err != nil {
		t.fail(column, "%.60q %v", text, err)
	}
	return seconds
}

// duration is in seconds, or NaN for an empty cell.
func (t *table) duration(column string) float64 {
	text := t.text(column)
	if text == "" {
		return math.NaN()
	}
	seconds, isPlain := t.number(column)
	t.hasPlainDuration = t.hasPlainDuration || isPlain
	var err error
	if !isPlain {
		seconds, err = parseDuration(text, t.isSacct)
	}
	if err != nil {
		t.fail(column, "%.60q %v", text, err)
	} else if seconds < 0 {
		t.fail(column, "%.60q is negative; a job cannot end before its start", text)
	}
	return seconds
}
