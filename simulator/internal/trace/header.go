package trace

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/quotamark/quotamark/internal/support"
	"github.com/quotamark/quotamark/internal/yamlfile"
)

const (
	maxLine = 1 << 20
	// maxTitleLines is how many lines may stand above the header, besides comments and empty ones.
	maxTitleLines = 20
)

// header is a line that may be a table's header.
type header struct {
	line      int
	delimiter rune
	headings  []string
	// places holds the index of each column that is read.
	places map[string]int
	// isSacct is set for the output of sacct.
	isSacct bool
	// fault is empty if the table can be read.
	fault string
}

// findHeader reads up to the first line that has the columns, with any of the usual delimiters.
// If none has, the error is about the line that comes closest.
func findHeader(path string, text *bufio.Reader, options Options) (*header, error) {
	var closest *header
	var firstLine []byte
	for number, titles := 1, 0; titles <= maxTitleLines; number++ {
		line, err := text.ReadSlice('\n')
		if errors.Is(err, bufio.ErrBufferFull) {
			return nil, &yamlfile.Error{File: path, Line: number, Cause: "the line is over 1 MiB; is this a table?"}
		} else if err != nil && !errors.Is(err, io.EOF) {
			return nil, yamlfile.FileError(path, err)
		}
		if content := bytes.Trim(line, " \t\r\n,;\""); len(content) > 0 {
			// Some programs write the header as a comment.
			line, isComment := bytes.CutPrefix(line, []byte("#"))
			if !isComment {
				titles++
			}
			if firstLine == nil && !isComment {
				firstLine = bytes.Clone(content)
			}
			for _, delimiter := range ",;\t|" {
				h := parseHeader(line, delimiter, options)
				if h.line = number; h.fault == "" {
					return h, nil
				}
				if (!isComment || len(h.places) > 1) && (closest == nil || h.isCloserThan(closest)) {
					closest = h
				}
			}
		}
		if err != nil {
			break
		}
	}
	if closest == nil {
		return nil, &yamlfile.Error{File: path, Cause: "the file is empty"}
	}
	if len(closest.places) == 0 && sacctRow.Match(firstLine) {
		closest.fault = "there is no header, so the columns are not known; if this is sacct's output, " +
			"leave out -n and --noheader, as in " + sacctCommand
	}
	return nil, &yamlfile.Error{File: path, Line: closest.line, Cause: closest.fault}
}

func (h *header) isCloserThan(other *header) bool {
	return cmp.Or(len(h.places)-len(other.places), len(h.headings)-len(other.headings)) > 0
}

func parseHeader(line []byte, delimiter rune, options Options) *header {
	h := &header{delimiter: delimiter, places: map[string]int{}}
	h.headings, _ = h.newReader(bytes.NewReader(line)).Read() // a line that does not parse has no columns
	h.isSacct = isSacct(h.headings, options)
	columns, required := standardColumns, [][]string{{tenant}, {submit}, {duration, end}}
	if h.isSacct {
		columns = slices.Concat(sacctColumns, slices.Sorted(maps.Keys(options.Columns)))
	}
	for _, column := range columns {
		wanted, isNamed := options.Columns[column]
		if h.locate(column, wanted); isNamed {
			required = append(required, []string{column})
		}
	}
	// Without its start, a job's wait would count as run time.
	for _, heading := range startHeadings {
		if !h.has(duration) && !h.has(start) {
			h.locate(start, heading)
		}
		if i, found := h.places[start]; found && options.Columns[start] == "" && i == h.places[submit] {
			delete(h.places, start)
		}
	}
	for _, anyOf := range required {
		if h.fault == "" && !slices.ContainsFunc(anyOf, h.has) {
			h.fault = h.describeMissing(anyOf, options)
		}
	}
	return h
}

var startHeadings = []string{"start time", "start date", "started", "started at", "begin", "begin time"}

// locate finds a column by the heading that the user gave it, or else by its usual ones.
func (h *header) locate(column, given string) {
	candidates := []string{cmp.Or(given, column)}
	if usual := sacctHeadings[column]; h.isSacct && given == "" && usual != nil {
		candidates = usual
	}
	for _, candidate := range candidates {
		matches := func(heading string) bool { return fold(heading) == fold(candidate) }
		if i := slices.IndexFunc(h.headings, matches); i >= 0 {
			if h.places[column] = i; slices.ContainsFunc(h.headings[i+1:], matches) {
				h.fault = fmt.Sprintf("two columns are named %s; rename one of them", candidate)
			}
			return
		}
	}
}

func (h *header) has(column string) bool {
	_, found := h.places[column]
	return found
}

func (h *header) describeMissing(anyOf []string, options Options) string {
	has := fmt.Sprintf("the header has %.300q", strings.Join(h.headings, ", "))
	switch given := options.Columns[anyOf[0]]; {
	case given != "":
		return fmt.Sprintf("there is no column %s, which columns.%s names; %s", given, anyOf[0], has)
	case h.isSacct:
		return fmt.Sprintf("there is no column %s; write the file with %s", sacctHeadings[anyOf[0]][0], sacctCommand)
	case len(options.Columns) == 0 && strings.Contains(has, "JobID") && strings.Contains(has, "Account"):
		has += "; if this is sacct's, write it with " + sacctCommand
	}
	return fmt.Sprintf("there is no column %s; %s; if one of those is it, write columns: {%s: NAME} in the step",
		strings.Join(anyOf, " or "), has, anyOf[0])
}

// unread lists the headings of the columns that are not read. Those that sacct has as second choices are left out.
func (h *header) unread() (headings []string) {
	read := slices.Collect(maps.Values(h.places))
	for i, heading := range h.headings {
		if !slices.Contains(read, i) && (!h.isSacct || !isSacctHeading(heading)) {
			headings = append(headings, strings.TrimSpace(heading))
		}
	}
	return headings
}

func (h *header) newReader(text io.Reader) *csv.Reader {
	reader := csv.NewReader(text)
	reader.Comma, reader.Comment, reader.FieldsPerRecord = h.delimiter, '#', -1
	// sacct quotes nothing, and a job's name may hold a quote.
	reader.LazyQuotes = h.delimiter == '|'
	reader.TrimLeadingSpace = h.delimiter != '\t'
	return reader
}

// fieldsRead says what the columns that are read supply. sacct's own columns give a job's whole size.
func (h *header) fieldsRead() support.TraceFields {
	return support.TraceFields{
		RunTime: h.has(duration) || h.has(start),
		CPU:     h.isSacct || h.has(cpu),
		Memory:  h.isSacct || h.has(memory),
		GPUs:    h.isSacct || h.has(gpus),
		GPUType: h.isSacct || h.has(gpuType),
	}
}
