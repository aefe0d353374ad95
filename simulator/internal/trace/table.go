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
	// totals is a row that sums up the others if it is the last, and totalsLine its line.
	totals     []string
	totalsLine int
	// unstarted holds the lines of the rows whose start is empty.
	unstarted []int
	// hasPlainDuration is set once a duration has been a number with no unit.
	hasPlainDuration bool
}

func readTable(into *rows, text *bufio.Reader, options Options) (err error) {
	t := &table{rows: into, options: options}
	if t.header, err = findHeader(t.path, text, options); err != nil {
		return err
	}
	// The last line may have no end.
	lines := io.MultiReader(text, strings.NewReader("\n"))
	reader := t.newReader(io.TeeReader(lines, &commentedRows{table: t, line: t.header.line}))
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
	case filled == 0, slices.Equal(t.cells, t.headings):
	case strings.HasPrefix(t.cells[0], "#"):
		// It is in quotes, as a spreadsheet saves a comment.
		if filled > 1 {
			t.leaveOut(areComments, fmt.Sprint("line ", t.line))
		}
	case filled > len(t.headings):
		t.fail("", "the row has %d cells, and the header %d; put a cell that holds %q in quotes",
			filled, len(t.headings), t.delimiter)
	case t.isSacct:
		t.readSacctRow()
	default:
		t.readHeldRow()
		if wordsForTotals.Has(fold(t.cells[0])) && (t.places[tenant] == 0 || t.cell(tenant) == "") {
			t.totals, t.totalsLine = slices.Clone(t.cells), t.line
		} else {
			t.readPlainRow()
		}
	}
}

var wordsForTotals = sets.New("total", "totals", "total:", "grandtotal", "sum")

// readHeldRow reads the row that looked like totals, now that another has come after it.
func (t *table) readHeldRow() {
	if t.totals != nil {
		cells, line := t.cells, t.line
		t.cells, t.line = t.totals, t.totalsLine
		t.readPlainRow()
		t.cells, t.line, t.totals = cells, line, nil
	}
}

func (t *table) readPlainRow() {
	r := t.readTimes()
	if r.duration = t.duration(duration); math.IsNaN(r.duration) && !t.has(end) {
		t.fail(duration, "is empty; write how long the job ran, or give the table a column end")
	}
	if t.has(start) && math.IsNaN(r.start) && math.IsNaN(r.duration) && !math.IsNaN(r.submit) {
		t.unstarted = append(t.unstarted, t.line)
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
	if t.totals != nil {
		t.leaveOut(areTotals, fmt.Sprint("line ", t.totalsLine))
	}
	if cell := t.dates.likeDate; cell != nil && !t.dates.unlikeDate {
		return t.errorAt(cell.line, t.heading(cell.column), "%q %s", cell.text, mayBeCompactDate)
	}
	// A spreadsheet counts days from 1900, which makes these the years from 2009 to 2036.
	if first, last := t.span(); t.dates.form == asNumber && t.options.unitName(submit) == "" &&
		first > 40_000 && last < 50_000 && (first != math.Trunc(first) || last != math.Trunc(last)) {
		t.warn("the times are read as seconds; if they are a spreadsheet's days, write units: {submit: d} in the step")
	}
	if unit := t.options.unitName(submit); t.hasPlainDuration && t.options.Units[duration] == "" &&
		unit != "" && unit != "s" && unit != dateUnit {
		t.warn(fmt.Sprintf("the times are in %s, but duration has no unit and is read as seconds; "+
			"write units: {duration: %[1]s} or {duration: s} in the step", unit))
	}
	if len(t.unstarted) > 0 {
		t.warn(fmt.Sprintf("rows with no start are taken to run from their submit: %d, such as line %d; "+
			"remove them if those jobs never ran", len(t.unstarted), t.unstarted[0]))
	}
	for _, heading := range t.unread() {
		t.unplayed = append(t.unplayed, runs.Column(t.path, heading, t.fieldsRead())...)
	}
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
