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
	// maxTitleLines is how many lines may come before the header, besides comments and empty ones.
	maxTitleLines = 20
)

// header is a line of a file, parsed as a table's header with one delimiter.
type header struct {
	line      int
	delimiter rune
	headings  []string
	// indexes maps each column that is read to its index in headings.
	indexes map[string]int
	// isSacct is set for the output of sacct.
	isSacct bool
	// problem says why the line is not a usable header. It is empty if it is one.
	problem string
}

// findHeader consumes the text up to the first line that has the required columns, with any of the usual delimiters. If
// no line has them, the error is about the one that comes closest.
func findHeader(path string, text *bufio.Reader, options Options) (*header, error) {
	var closest *header
	var firstLine []byte
	for number, titles := 1, 0; titles <= maxTitleLines; number++ {
		line, err := text.ReadSlice('\n')
		if errors.Is(err, bufio.ErrBufferFull) {
			return nil, &yamlfile.Error{File: path, Line: number, Cause: "the line is over 1 MiB; is this a table?"}
		}
		if err != nil && !errors.Is(err, io.EOF) {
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
				h.line = number
				if h.problem == "" {
					return h, nil
				}
				if (!isComment || len(h.indexes) > 1) && (closest == nil || h.isCloserThan(closest)) {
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
	if len(closest.indexes) == 0 && sacctRow.Match(firstLine) {
		closest.problem = "there is no header, so the columns are not known; if this is sacct's output, " +
			"leave out -n and --noheader, as in " + sacctCommand
	}
	return nil, &yamlfile.Error{File: path, Line: closest.line, Cause: closest.problem}
}

// isCloserThan reports whether h has more known columns than other or, on a tie, more cells.
func (h *header) isCloserThan(other *header) bool {
	return cmp.Or(len(h.indexes)-len(other.indexes), len(h.headings)-len(other.headings)) > 0
}

// parseHeader splits a line at a delimiter, and locates the columns in it. It sets problem if a required column is
// missing, or if one appears twice.
func parseHeader(line []byte, delimiter rune, options Options) *header {
	h := &header{delimiter: delimiter, indexes: map[string]int{}}
	h.headings, _ = h.newReader(bytes.NewReader(line)).Read() // a line that does not parse has no columns
	h.isSacct = isSacct(h.headings, options)
	columns := standardColumns
	// The table needs at least one column of each entry.
	required := [][]string{{tenant}, {submit}, {duration, end}}
	if h.isSacct {
		columns = slices.Concat(sacctColumns, slices.Sorted(maps.Keys(options.Columns)))
	}
	for _, column := range columns {
		wanted, isNamed := options.Columns[column]
		h.locate(column, wanted)
		if isNamed {
			required = append(required, []string{column})
		}
	}
	// Try other usual headings for the start: without it, a job's wait would count as run time. A heading that is
	// already read as the submit time is not the start too.
	for _, heading := range startHeadings {
		if !h.has(duration) && !h.has(start) {
			h.locate(start, heading)
		}
		if i, found := h.indexes[start]; found && options.Columns[start] == "" && i == h.indexes[submit] {
			delete(h.indexes, start)
		}
	}
	for _, anyOf := range required {
		if h.problem == "" && !slices.ContainsFunc(anyOf, h.has) {
			h.problem = h.describeMissing(anyOf, options)
		}
	}
	return h
}

var startHeadings = []string{"start time", "start date", "started", "started at", "begin", "begin time"}

// locate records the index of a column, which it finds by the heading that the user gave, or else by its usual ones. It
// sets problem if that heading appears twice.
func (h *header) locate(column, given string) {
	candidates := []string{cmp.Or(given, column)}
	if usual := sacctHeadings[column]; h.isSacct && given == "" && usual != nil {
		candidates = usual
	}
	for _, candidate := range candidates {
		matches := func(heading string) bool { return normalizeHeading(heading) == normalizeHeading(candidate) }
		if i := slices.IndexFunc(h.headings, matches); i >= 0 {
			h.indexes[column] = i
			if slices.ContainsFunc(h.headings[i+1:], matches) {
				h.problem = fmt.Sprintf("two columns are named %s; rename one of them", candidate)
			}
			return
		}
	}
}

func (h *header) has(column string) bool {
	_, found := h.indexes[column]
	return found
}

// describeMissing returns the message for a header that has none of the given columns, with a hint at the fix.
func (h *header) describeMissing(anyOf []string, options Options) string {
	has := fmt.Sprintf("the header has %.300q", strings.Join(h.headings, ", "))
	given := options.Columns[anyOf[0]]
	switch {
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

// unread lists the headings of the columns that are not read, except sacct's alternatives to those that are.
func (h *header) unread() (headings []string) {
	read := slices.Collect(maps.Values(h.indexes))
	for i, heading := range h.headings {
		if !slices.Contains(read, i) && (!h.isSacct || !isSacctHeading(heading)) {
			headings = append(headings, strings.TrimSpace(heading))
		}
	}
	return headings
}

// newReader returns a CSV reader for this header's delimiter, which skips comments and allows rows of any length.
func (h *header) newReader(text io.Reader) *csv.Reader {
	reader := csv.NewReader(text)
	reader.Comma = h.delimiter
	reader.Comment = '#'
	reader.FieldsPerRecord = -1
	// sacct quotes nothing, and a job's name may hold a quote.
	reader.LazyQuotes = h.delimiter == '|'
	reader.TrimLeadingSpace = h.delimiter != '\t'
	return reader
}

// fieldsRead reports which properties of a job the table supplies. sacct's own columns give a job's whole size.
func (h *header) fieldsRead() support.TraceFields {
	return support.TraceFields{
		RunTime: h.has(duration) || h.has(start),
		CPU:     h.isSacct || h.has(cpu),
		Memory:  h.isSacct || h.has(memory),
		GPUs:    h.isSacct || h.has(gpus),
		GPUType: h.isSacct || h.has(gpuType),
	}
}
