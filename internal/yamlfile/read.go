package yamlfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ReadOne reads a file that holds exactly one document.
func ReadOne(path string) (*Document, error) {
	var only *Document
	err := ReadFile(path, func(d *Document) error {
		if only != nil {
			return d.Errorf("", "a second document; this file takes one")
		}
		only = d
		return nil
	})
	if err == nil && only == nil {
		return nil, &Error{File: path, Cause: "the file is empty"}
	}
	return only, err
}

// ReadFile calls each for every document of a file that is not empty.
func ReadFile(path string, each func(*Document) error) error {
	file, err := os.Open(path)
	if err != nil {
		return FileError(path, err)
	}
	defer func() { _ = file.Close() }()
	if info, err := file.Stat(); err == nil && info.Size() > maxFileBytes {
		return fileTooLarge(path)
	}
	return Read(path, file, each)
}

// FileError is an Error for a file that cannot be opened or read.
func FileError(path string, err error) *Error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return &Error{File: path, Cause: err.Error()}
}

func fileTooLarge(path string) *Error {
	return &Error{File: path, Cause: fmt.Sprintf("larger than %d GiB, the limit for one file", maxFileBytes>>30)}
}

// Read is ReadFile for a stream, which errors call by the given name.
func Read(name string, stream io.Reader, each func(*Document) error) error {
	limited := &io.LimitedReader{R: stream, N: maxFileBytes + 1}
	text := transform.NewReader(limited, unicode.BOMOverride(transform.Nop))
	r := &reader{name: name, in: bufio.NewReaderSize(text, 64<<10), each: each, budget: maxAliasBytes}
	err := r.documents()
	if limited.N == 0 {
		return fileTooLarge(name)
	}
	return err
}

// reader cuts a stream into documents, so that only one is parsed at a time.
type reader struct {
	name   string
	in     *bufio.Reader
	each   func(*Document) error
	text   []byte // read, but not yet parsed
	offset int    // lines before text
	count  int
	blank  int
	budget int
}

func (r *reader) documents() error {
	for {
		start, err := r.readLine()
		if err != nil {
			return err
		}
		switch {
		case start == len(r.text):
			return r.emit(start)
		case isSeparator(r.text[start:]):
			err = r.emit(start)
		case len(r.text) > maxDocumentBytes:
			err = r.largeList()
		}
		if err != nil {
			return err
		}
	}
}

// readLine appends a line to text and returns where it starts, which is the end
// of text when the stream is over. It stops short in a line over the limit.
func (r *reader) readLine() (int, error) {
	start := len(r.text)
	for {
		part, err := r.in.ReadSlice('\n')
		if bytes.IndexByte(part, 0) >= 0 {
			return 0, &Error{File: r.name, Cause: "not a text file: it holds a NUL byte; save it as UTF-8, or as UTF-16 with a byte-order mark"}
		}
		r.text = append(r.text, part...)
		if errors.Is(err, bufio.ErrBufferFull) {
			if len(r.text)-start <= maxDocumentBytes {
				continue
			}
		} else if err != nil && !errors.Is(err, io.EOF) {
			return 0, FileError(r.name, err)
		}
		// Joining files with cat leaves byte-order marks in the middle.
		if line, found := bytes.CutPrefix(r.text[start:], []byte("\ufeff")); found {
			r.text = append(r.text[:start], line...)
		}
		return start, nil
	}
}

func isSeparator(line []byte) bool {
	rest, found := bytes.CutPrefix(line, []byte("---"))
	return found && (len(rest) == 0 || strings.IndexByte(" \t\r\n", rest[0]) >= 0)
}

func (r *reader) tooLarge() error {
	return &Error{File: r.name, Line: r.offset + 1, Cause: fmt.Sprintf(
		"a document larger than %d MiB; only a list as kubectl writes it (-o yaml or -o json) may be, so split this one with ---", maxDocumentBytes>>20)}
}

func (r *reader) tooBlank() error {
	return &Error{File: r.name, Line: r.offset + 1, Cause: fmt.Sprintf("more than %d MiB of empty documents, the limit for one file", maxBlankBytes>>20)}
}

// emit hands over the first n bytes of text as a document.
func (r *reader) emit(n int) error {
	defer r.drop(n)
	if isBlank(r.text[:n]) {
		// Blank documents have a limit in bytes, so that a file of nothing else is refused quickly.
		if r.blank += n; r.blank > maxBlankBytes {
			return r.tooBlank()
		}
		return nil
	}
	if ends := jsonValues(r.text[:n]); ends != nil {
		return r.parseJSON(r.text[:n], ends, r.counted)
	}
	return r.parseYAML(r.text[:n], r.counted)
}

func (r *reader) counted(d *Document) error {
	if r.count++; r.count > maxDocuments {
		return &Error{File: r.name, Cause: fmt.Sprintf("more than %d documents, the limit for one file", maxDocuments)}
	}
	return r.each(d)
}

// unread puts text back before the rest of the stream.
func (r *reader) unread(text []byte) {
	r.in = bufio.NewReaderSize(io.MultiReader(bytes.NewReader(text), r.in), 64<<10)
}

func (r *reader) drop(n int) {
	r.offset += bytes.Count(r.text[:n], []byte("\n"))
	r.text = append(r.text[:0], r.text[n:]...)
}

// parseYAML calls each for the documents in text, which starts after line offset.
func (r *reader) parseYAML(text []byte, each func(*Document) error) error {
	if isTooDense(text) {
		return &Error{File: r.name, Line: r.offset + 1, Cause: fmt.Sprintf("a document of more than %d values; split it with ---", maxValues)}
	}
	// Honest use of anchors grows with the file, and a bomb does not.
	limits := meter{min(r.budget+16*len(text), maxAliasBytes), map[*yaml.Node]extent{}}
	defer func() { r.budget = limits.budget }()
	decoder := yaml.NewDecoder(bytes.NewReader(mask(text)))
	for {
		var root yaml.Node
		if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return r.syntaxError(text, err)
		}
		if len(root.Content) == 0 || isNull(root.Content[0]) {
			if r.blank += len(text) + 64; r.blank > maxBlankBytes {
				return r.tooBlank()
			}
			continue
		}
		if _, at, err := limits.measure(root.Content[0]); err != nil {
			return &Error{File: r.name, Line: r.offset + at.Line, Cause: err.Error()}
		}
		if err := each(&Document{file: r.name, offset: r.offset, node: root.Content[0]}); err != nil {
			return err
		}
	}
}

// isBlank reports whether text has only separators, directives and comments.
func isBlank(text []byte) bool {
	for line := range bytes.Lines(text) {
		if isSeparator(line) {
			line = line[3:]
		}
		line = bytes.TrimSpace(line)
		// A lone carriage return ends a line too, and a comment with it.
		if bytes.IndexByte(line, '\r') >= 0 {
			return false
		}
		if len(line) > 0 && line[0] != '#' && !bytes.HasPrefix(line, []byte("%YAML")) && string(line) != "..." {
			return false
		}
	}
	return true
}

var syntaxLine = regexp.MustCompile(`^yaml: (?:line ([0-9]+): )?`)

func (r *reader) syntaxError(text []byte, err error) error {
	fault := &Error{File: r.name, Line: r.offset + 1, Cause: err.Error()}
	if m := syntaxLine.FindStringSubmatch(fault.Cause); m != nil {
		line, _ := strconv.Atoi(m[1]) // left out for the first line
		fault.Line = r.offset + max(line, 1)
		fault.Cause = "not valid YAML: " + shorten(fault.Cause[len(m[0]):])
	}
	switch {
	case strings.Contains(fault.Cause, "UTF-8"):
		fault.Cause += "; save the file as UTF-8"
	case bytes.Contains(text, []byte("\n\t")):
		fault.Cause += "; indent with spaces, not tabs"
	case bytes.Contains(text, []byte("\u00a0")):
		fault.Cause += "; replace its no-break spaces with plain ones"
	case bytes.Contains(text, []byte("```")):
		fault.Cause += "; remove the Markdown fence"
	case bytes.Contains(text, []byte("{{")):
		fault.Cause += "; is a {{placeholder}} left unfilled?"
	}
	return fault
}
