package trace

import (
	"bytes"
	"fmt"
)

// commentedRows is written the text that a table is read from, and finds the # lines that have as many cells as
// a row. Such a line may be a job whose name starts with #.
type commentedRows struct {
	*table
	// line is the present one's number, and delimiters counts those in it.
	line, delimiters      int
	isComment, hasStarted bool
}

func (c *commentedRows) Write(text []byte) (int, error) {
	for part := range bytes.Lines(text) {
		if !c.hasStarted {
			c.line, c.delimiters, c.isComment = c.line+1, 0, part[0] == '#'
		}
		if c.isComment {
			c.delimiters += bytes.Count(part, []byte{byte(c.delimiter)})
		}
		if c.hasStarted = part[len(part)-1] != '\n'; !c.hasStarted && c.delimiters+1 == len(c.headings) {
			c.leaveOut(areComments, fmt.Sprint("line ", c.line))
		}
	}
	return len(text), nil
}
