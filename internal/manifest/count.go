package manifest

import (
	"bufio"
	"bytes"
	"os"
	"regexp"
)

// objectLine matches a line that appears once in each object: in block style, in flow style, or in an item of a list
// that kubectl has written as YAML or as JSON.
var objectLine = regexp.MustCompile(`^(kind: |(--- )?\{"?(apiVersion|kind)"?: ?|- apiVersion: | {12}"kind": )`)

// CountAtLeast returns a lower bound on the number of objects in a file or a folder, and stops counting once that
// exceeds limit. It parses nothing, and so is much faster than reading them. It misses objects with an unusual layout,
// and leaves all errors for the Reader to report.
func CountAtLeast(path string, limit int) (count int) {
	files, _ := filesUnder(path)
	for i := 0; i < len(files) && count <= limit; i++ {
		count += countObjects(files[i], limit-count)
	}
	return count
}

// countObjects counts the lines of one file that match objectLine, until the count exceeds limit.
func countObjects(path string, limit int) (count int) {
	// Count only regular files. A pipe can be read only once, and the Reader needs its content.
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return 0
	}
	file, err := os.Open(path)
	if err != nil {
		return 0
	}
	defer func() { _ = file.Close() }()
	lines := bufio.NewScanner(file)
	for count <= limit && lines.Scan() {
		line := lines.Bytes()
		isCandidate := bytes.Contains(line, []byte("kind")) || bytes.Contains(line, []byte("apiVersion"))
		if isCandidate && objectLine.Match(line) && !bytes.Contains(line, []byte("List")) {
			count++
		}
	}
	return count
}
