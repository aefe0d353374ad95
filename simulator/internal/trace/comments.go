package trace

import (
	"bytes"
	"fmt"
)

// commentedRows is an io.Writer that receives a copy of a table's text. It reports the comment lines that have as many
// cells as a row, which the CSV reader drops silently. Such a line may be a job whose name starts with #.
type commentedRows struct {
	*table
	// line is the number of the current line, and delimiters counts those seen in it if it is a comment.
	line, delimiters int
	isComment        bool
	// isMidLine is set if the last write ended within a line.
	isMidLine bool
}

// Write scans the next part of the text, which may start or end within a line.
func (c *commentedRows) Write(text []byte) (int, error) {
	for part := range bytes.Lines(text) {
		if !c.isMidLine {
			c.line++
			c.delimiters = 0
			c.isComment = part[0] == '#'
		}
		if c.isComment {
			c.delimiters += bytes.Count(part, []byte{byte(c.delimiter)})
		}
		c.isMidLine = part[len(part)-1] != '\n'
		if !c.isMidLine && c.delimiters+1 == len(c.headings) {
			c.skip(areComments, fmt.Sprint("line ", c.line))
		}
	}
	return len(text), nil
}
