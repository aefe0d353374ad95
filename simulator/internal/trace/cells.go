package trace

import (
	"cmp"
	"math"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/internal/resources"
)

// heading returns the file's heading for a standard column, or "" if the table lacks it.
func (t *table) heading(column string) string {
	if i, found := t.indexes[column]; found {
		return t.headings[i]
	}
	return ""
}

// fail records an error at a column of the current row, unless there is one already.
func (t *table) fail(column, format string, args ...any) {
	if t.err == nil {
		t.err = t.errorAt(t.line, t.heading(column), format, args...)
	}
}

// cell returns the current row's value in a column, or "" if the table lacks the column. A row that ends before the
// column is an error.
func (t *table) cell(column string) string {
	i, found := t.indexes[column]
	if found && i >= len(t.cells) {
		t.fail(column, "the row ends before this column; it has %d cells, and the header %d",
			len(t.cells), len(t.headings))
	}
	if !found || i >= len(t.cells) {
		return ""
	}
	return t.cells[i]
}

// text returns a cell, or "" if it holds one of the usual words for a missing value.
func (t *table) text(column string) string {
	text := t.cell(column)
	if len(text) <= len("unknown") && missingValues.Has(strings.ToLower(text)) {
		return ""
	}
	return text
}

var missingValues = sets.New("-", "na", "n/a", "nan", "nat", "null", "none", "unknown")

// number parses a cell as a plain number, and converts it from the column's unit to seconds, cores or bytes.
func (t *table) number(column string) (_ float64, ok bool) {
	value, ok := t.numbers.parse(numberCell{t.line, column, t.text(column)})
	return value * t.options.unit(column), ok
}

// integer parses a cell as a whole number within the bounds. It returns ifEmpty for an empty or invalid cell.
func (t *table) integer(column string, ifEmpty, minValue, maxValue int64) int64 {
	text := t.text(column)
	if text == "" {
		return ifEmpty
	}
	value, ok := t.number(column)
	if !ok || value != math.Trunc(value) || value < float64(minValue) || value > float64(maxValue) {
		t.fail(column, "want a whole number from %d to %d, got %.60q", minValue, maxValue, text)
		return ifEmpty
	}
	return int64(value)
}

// quantity parses a cell as a plain number or a Kubernetes quantity, and returns cores or bytes. An empty cell is 0.
func (t *table) quantity(column string) float64 {
	text := t.text(column)
	if text == "" {
		return 0
	}
	value, isPlain := t.number(column)
	if !isPlain {
		quantity, err := resources.Parse(text)
		value = quantity.AsApproximateFloat64()
		if err != nil {
			t.fail(column, "%v", err)
		}
	}
	if value < 0 || value > 1e15 {
		t.fail(column, "%.60q is negative or too large; check it, and the step's units", text)
	}
	return value
}

// timestamp parses a cell as a date or a plain number, and returns seconds. An empty cell is NaN.
func (t *table) timestamp(column string) float64 {
	text := t.text(column)
	if text == "" {
		return math.NaN()
	}
	var seconds float64
	var err error
	if unit := t.options.unitName(column); unit == dateUnit {
		seconds, err = t.dates.parse(expandCompactDate(text), t.line)
	} else if number, isPlain := t.number(column); isPlain {
		seconds = number
		err = t.dates.checkForm(asNumber, t.line)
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

// duration parses a cell as a plain number or a duration such as 1h30m, and returns seconds. An empty cell is NaN.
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
