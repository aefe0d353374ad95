package trace

import (
	"bufio"
	"encoding/csv"
	"errors"
	"io"
	"math"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/internal/resources"
	"github.com/quotamark/quotamark/internal/yamlfile"
)

// table reads the cells of one row at a time. It keeps the first error, so that a row reads as a list of its fields.
type table struct {
	*rows
	*header
	options Options
	numbers numbers
	dates   dates

	cells []string
	line  int
	err   error
}

func readTable(into *rows, text *bufio.Reader, options Options) (err error) {
	t := &table{rows: into, options: options}
	if t.header, err = findHeader(t.path, text, options); err != nil {
		return err
	}
	reader := t.newReader(text)
	reader.ReuseRecord = true
	for t.err == nil {
		if t.cells, err = reader.Read(); errors.Is(err, io.EOF) {
			return t.finishTable()
		} else if fault, ok := errors.AsType[*csv.ParseError](err); ok {
			return t.errorAt(t.header.line+fault.StartLine, "",
				"%v; put a cell that holds a quote in quotes, and write that quote twice", fault.Err)
		} else if err != nil {
			return yamlfile.FileError(t.path, err)
		}
		line, _ := reader.FieldPos(0)
		t.line = t.header.line + line
		t.readRow()
	}
	return t.err
}

func (t *table) readRow() {
	filled := 0
	for i := range t.cells {
		if t.cells[i] = strings.TrimSpace(t.cells[i]); t.cells[i] != "" {
			filled = i + 1
		}
	}
	switch {
	case filled == 0, strings.HasPrefix(t.cells[0], "#"), slices.Equal(t.cells, t.headings):
	case filled > len(t.headings):
		t.fail("", "the row has %d cells, and the header %d; put a cell that holds %q in quotes",
			filled, len(t.headings), t.delimiter)
	case t.isSacct:
		t.readSacctRow()
	default:
		t.readPlainRow()
	}
}

func (t *table) readPlainRow() {
	r := t.readTimes()
	if r.duration = t.duration(duration); math.IsNaN(r.duration) && !t.has(end) {
		t.fail(duration, "is empty; write how long the job ran, or give the table a column end")
	}
	r.Pods, r.GPUType = int(t.whole(pods, 1, 1, maxPods)), t.text(gpuType)
	r.Priority = int32(t.whole(priority, 0, -maxPriority, maxPriority))
	r.setSize(t.quantity(cpu), t.quantity(memory), t.whole(gpus, 0, 0, maxGPUs), t.options.Totals)
	t.keep(r)
}

// maxPriority is the highest that a user's PriorityClass can have.
const maxPriority, maxGPUs = 1_000_000_000, 1_000_000

func (t *table) readTimes() row {
	return row{line: t.line, submit: t.instant(submit), start: t.instant(start), end: t.instant(end)}
}

func (t *table) keep(r row) {
	if t.err == nil {
		t.err = t.add(r, t.cell(tenant), t.cell(name))
	}
}

func (t *table) finishTable() error {
	if !t.isSacct && !slices.ContainsFunc([]string{cpu, memory, gpus}, t.has) {
		t.warn("there is no column cpu, memory or gpus, so the jobs ask for nothing; name them under columns")
	}
	if doubt := t.numbers.firstInDoubt(t.delimiter); doubt != nil {
		return t.errorAt(doubt.line, t.heading(doubt.column),
			"%q may have a decimal mark or a thousands mark; save the numbers with a decimal point alone, "+
				"and with commas between the cells", doubt.text)
	}
	return nil
}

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
	seconds, isPlain := t.number(column)
	var err error
	if isPlain {
		err = t.dates.note(asNumber, t.line)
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
