package trace

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/internal/yamlfile"
)

// table reads a delimited file one row at a time. The methods that parse a cell record the first error in err, so that
// their callers need not check each one.
type table struct {
	*collector
	*header
	options Options
	numbers numberParser
	dates   dateParser

	// cells and line are those of the current row.
	cells []string
	line  int
	err   error
	// totals holds back a row that looks like a sum of the others, and totalsLine is its line. It is skipped if it
	// turns out to be the last row.
	totals     []string
	totalsLine int
	// unstarted holds the lines of the rows whose start is empty.
	unstarted []int
	// hasPlainDuration is set once a duration has been a number with no unit.
	hasPlainDuration bool
}

// readTable reads a delimited file with a header, such as a CSV file or the output of sacct -P.
func readTable(into *collector, text *bufio.Reader, options Options) (err error) {
	t := &table{collector: into, options: options}
	t.header, err = findHeader(t.path, text, options)
	if err != nil {
		return err
	}
	// The last line may have no end.
	lines := io.MultiReader(text, strings.NewReader("\n"))
	reader := t.newReader(io.TeeReader(lines, &commentedRows{table: t, line: t.header.line}))
	reader.ReuseRecord = true
	for t.err == nil {
		t.cells, err = reader.Read()
		if errors.Is(err, io.EOF) {
			return t.finishTable()
		}
		if parseErr, ok := errors.AsType[*csv.ParseError](err); ok {
			return t.errorAt(t.header.line+parseErr.StartLine, "",
				"%v; put a cell that holds a quote in quotes, and write that quote twice", parseErr.Err)
		}
		if err != nil {
			return yamlfile.FileError(t.path, err)
		}
		line, _ := reader.FieldPos(0)
		t.line = t.header.line + line
		t.readRow()
	}
	return t.err
}

// readRow adds the current row as a job, unless it is empty, a repeated header or a comment. A row that looks like
// totals is held back.
func (t *table) readRow() {
	filled := 0
	for i := range t.cells {
		t.cells[i] = strings.TrimSpace(t.cells[i])
		if t.cells[i] != "" {
			filled = i + 1
		}
	}
	switch {
	case filled == 0, slices.Equal(t.cells, t.headings):
	case strings.HasPrefix(t.cells[0], "#"):
		// The CSV reader misses a comment in quotes, which is how a spreadsheet saves one.
		if filled > 1 {
			t.skip(areComments, fmt.Sprint("line ", t.line))
		}
	case filled > len(t.headings):
		t.fail("", "the row has %d cells, and the header %d; put a cell that holds %q in quotes",
			filled, len(t.headings), t.delimiter)
	case t.isSacct:
		t.readSacctRow()
	default:
		t.readHeldRow()
		if wordsForTotals.Has(normalizeHeading(t.cells[0])) && (t.indexes[tenant] == 0 || t.cell(tenant) == "") {
			t.totals, t.totalsLine = slices.Clone(t.cells), t.line
		} else {
			t.readPlainRow()
		}
	}
}

var wordsForTotals = sets.New("total", "totals", "total:", "grandtotal", "sum")

// readHeldRow adds the row that looked like totals as a job after all, because another row has come after it.
func (t *table) readHeldRow() {
	if t.totals != nil {
		cells, line := t.cells, t.line
		t.cells, t.line = t.totals, t.totalsLine
		t.readPlainRow()
		t.cells, t.line = cells, line
		t.totals = nil
	}
}

// readPlainRow adds the current row of a table with the standard columns as a job.
func (t *table) readPlainRow() {
	r := t.readTimes()
	r.duration = t.duration(duration)
	if math.IsNaN(r.duration) && !t.has(end) {
		t.fail(duration, "is empty; write how long the job ran, or give the table a column end")
	}
	if t.has(start) && math.IsNaN(r.start) && math.IsNaN(r.duration) && !math.IsNaN(r.submit) {
		t.unstarted = append(t.unstarted, t.line)
	}
	r.Pods = int(t.integer(pods, 1, 1, maxPods))
	r.GPUType = t.text(gpuType)
	r.Priority = int32(t.integer(priority, 0, -maxPriority, maxPriority))
	r.setSize(t.quantity(cpu), t.quantity(memory), t.integer(gpus, 0, 0, maxGPUs), t.options.Totals)
	t.addRow(r)
}

// readTimes returns a row with the current line's submit, start and end times.
func (t *table) readTimes() row {
	return row{line: t.line, submit: t.timestamp(submit), start: t.timestamp(start), end: t.timestamp(end)}
}

// addRow adds a row with the current line's tenant and name, unless one of its cells was invalid.
func (t *table) addRow(r row) {
	if t.err == nil {
		t.err = t.add(r, t.cell(tenant), t.cell(name))
	}
}

// finishTable runs the checks that need the whole file. It fails if dates or numbers are ambiguous, warns of likely
// mistakes in units and columns, and records the unread columns that could affect a run.
func (t *table) finishTable() error {
	if t.totals != nil {
		t.skip(areTotals, fmt.Sprint("line ", t.totalsLine))
	}
	if cell := t.dates.likeDate; cell != nil && !t.dates.unlikeDate {
		return t.errorAt(cell.line, t.heading(cell.column), "%q %s", cell.text, mayBeCompactDate)
	}
	// A spreadsheet counts days from 1900, which makes these the years from 2009 to 2036.
	first, last := t.span()
	unit := t.options.unitName(submit)
	hasFraction := first != math.Trunc(first) || last != math.Trunc(last)
	if t.dates.form == asNumber && unit == "" && first > 40_000 && last < 50_000 && hasFraction {
		t.warn("the times are read as seconds; if they are a spreadsheet's days, write units: {submit: d} in the step")
	}
	if t.hasPlainDuration && t.options.Units[duration] == "" && unit != "" && unit != "s" && unit != dateUnit {
		t.warn(fmt.Sprintf("the times are in %s, but duration has no unit and is read as seconds; "+
			"write units: {duration: %[1]s} or {duration: s} in the step", unit))
	}
	if len(t.unstarted) > 0 {
		t.warn(fmt.Sprintf("rows with no start are taken to run from their submit: %d, such as line %d; "+
			"remove them if those jobs never ran", len(t.unstarted), t.unstarted[0]))
	}
	for _, heading := range t.unread() {
		t.unplayed = append(t.unplayed, eitherEngine.CheckColumn(t.path, heading, t.fieldsRead())...)
	}
	if !t.isSacct && !slices.ContainsFunc([]string{cpu, memory, gpus}, t.has) {
		t.warn("there is no column cpu, memory or gpus, so the jobs ask for nothing; name them under columns")
	}
	if cell := t.numbers.firstAmbiguous(t.delimiter); cell != nil {
		return t.errorAt(cell.line, t.heading(cell.column),
			"%q may have a decimal mark or a thousands mark; save the numbers with a decimal point alone, "+
				"and with commas between the cells", cell.text)
	}
	return nil
}
