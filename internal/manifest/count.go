package manifest

import (
	"bufio"
	"bytes"
	"os"
	"regexp"
)

// objectLine is a line that only an object has, and has once: in block style, in flow style, or as an item of a
// list that kubectl has written as YAML or as JSON.
var objectLine = regexp.MustCompile(`^(kind: |(--- )?\{"?(apiVersion|kind)"?: ?|- apiVersion: | {12}"kind": )`)

// CountAtLeast counts the objects in a file or a folder, and stops once it is past a limit. It parses nothing, and
// so takes a fraction of the time of reading them. It misses the objects that are laid out in an unusual way, and
// leaves all errors to the Reader.
func CountAtLeast(path string, limit int) (count int) {
	files, _ := filesUnder(path)
	for i := 0; i < len(files) && count <= limit; i++ {
		count += countObjects(files[i], limit-count)
	}
	return count
}

// countObjects stops once it is past the limit.
func countObjects(path string, limit int) (count int) {
	// A pipe can be read only once.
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
