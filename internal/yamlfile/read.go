package yamlfile

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The limits on one file. A list's items count as documents of their own, so
// a dump of a large cluster is never held whole.
const (
	maxFileBytes     = 8 << 30
	maxDocumentBytes = 8 << 20
	maxDocuments     = 5_000_000
	maxBlankBytes    = 16 << 20
)

var errFileTooLarge = fmt.Errorf("larger than %d GiB, the limit for one file", maxFileBytes>>30)

// ReadOne reads a file that holds exactly one document.
func ReadOne(path string) (only *Document, err error) {
	err = ReadFile(path, func(d *Document) error {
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
		return FileError(path, errFileTooLarge)
	}
	return Read(path, file, each)
}

// Read is ReadFile for a stream, which errors call by the given name.
func Read(name string, stream io.Reader, each func(*Document) error) error {
	limited := &io.LimitedReader{R: stream, N: maxFileBytes + 1}
	text := transform.NewReader(limited, unicode.BOMOverride(transform.Nop))
	r := &reader{name: name, in: bufio.NewReader(text), each: each, aliases: aliases{budget: maxAliasBytes}}
	err := r.split()
	if limited.N == 0 {
		return FileError(name, errFileTooLarge)
	}
	return cmp.Or(r.deliver(0), err)
}

// reader cuts a stream into chunks, which are parsed on all cores and delivered in order.
type reader struct {
	name string
	in   *bufio.Reader
	each func(*Document) error
	// text has been read and not yet parsed. It starts after line offset.
	text    []byte
	offset  int
	parsing []chunk

	documents, blankBytes int
	aliases               aliases
}

type chunk struct {
	offset, size int
	parse        func() ([]*yaml.Node, error)
	// isItems is set for a run of a large list's items.
	isItems bool
}

var separator = regexp.MustCompile(`\A---(\s|\z)`)

func (r *reader) split() error {
	for {
		start, err := r.readLine()
		switch {
		case err != nil:
		case start == len(r.text):
			return r.cut(start, false)
		case r.text[start] == '-' && separator.Match(r.text[start:]):
			err = r.cut(start, false)
		case len(r.text) > maxDocumentBytes:
			err = r.splitList()
		}
		if err != nil {
			return err
		}
	}
}

// readLine appends a line to text and returns where it starts, which is the end
// of text when the stream is over. It stops short in a line over the limit.
func (r *reader) readLine() (start int, err error) {
	start, err = len(r.text), bufio.ErrBufferFull
	for errors.Is(err, bufio.ErrBufferFull) && len(r.text)-start <= maxDocumentBytes {
		var part []byte
		part, err = r.in.ReadSlice('\n')
		r.text = append(r.text, part...)
	}
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull) {
		return 0, FileError(r.name, err)
	}
	// Joining files with cat leaves byte-order marks in the middle.
	r.text = append(r.text[:start], bytes.TrimPrefix(r.text[start:], []byte("\ufeff"))...)
	return start, nil
}

// take removes the first n bytes of text.
func (r *reader) take(n int) []byte {
	taken := bytes.Clone(r.text[:n])
	r.offset += bytes.Count(taken, []byte("\n"))
	r.text = append(r.text[:0], r.text[n:]...)
	return taken
}

// cut starts to parse the first n bytes of text.
func (r *reader) cut(n int, isItems bool) error {
	c := chunk{offset: r.offset, size: n, isItems: isItems}
	text := r.take(n)
	c.parse = sync.OnceValues(func() ([]*yaml.Node, error) { return parse(text) })
	r.parsing = append(r.parsing, c)
	// Parsing takes up to 100 times the text's memory, so a large chunk is not kept waiting.
	if n > 4*batchBytes {
		return r.deliver(0)
	}
	go func() { _, _ = c.parse() }()
	return r.deliver(4 * runtime.GOMAXPROCS(0))
}

// deliver hands the oldest chunks over, until at most keep are left.
func (r *reader) deliver(keep int) (err error) {
	for len(r.parsing) > keep && err == nil {
		next := r.parsing[0]
		r.parsing = r.parsing[1:]
		if err = r.deliverChunk(next); err != nil {
			r.parsing = nil
		}
	}
	return err
}

func (r *reader) deliverChunk(c chunk) error {
	nodes, err := c.parse()
	if c.isItems && len(nodes) > 0 {
		nodes = nodes[0].Content
	}
	// Blank documents have a limit in bytes, so that a file of nothing else is refused quickly.
	if len(nodes) == 0 && err == nil {
		if r.blankBytes += c.size + 16; r.blankBytes > maxBlankBytes {
			err = fmt.Errorf("more than %d MiB of empty documents, the limit for one file", maxBlankBytes>>20)
		}
	}
	r.aliases.reset(c.size)
	for _, node := range nodes {
		if err := r.deliverDocument(node, c.offset); err != nil {
			return err
		}
	}
	return r.placed(err, c.offset)
}

func (r *reader) deliverDocument(node *yaml.Node, offset int) error {
	if r.documents++; r.documents > maxDocuments {
		return &Error{File: r.name, Cause: fmt.Sprintf("more than %d documents, the limit for one file", maxDocuments)}
	}
	if _, err := r.aliases.expand(&node); err != nil {
		return r.placed(err, offset)
	}
	return r.each(&Document{file: r.name, offset: offset, node: node})
}

var linePrefix = regexp.MustCompile(`^(yaml: )?(?:line ([0-9]+): )?`)

// placed turns an error in a chunk, which may start with its line there, into an Error.
func (r *reader) placed(err error, offset int) error {
	if err == nil {
		return nil
	}
	prefix := linePrefix.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(prefix[2]) // left out for the first line
	cause := strings.TrimPrefix(err.Error(), prefix[0])
	if prefix[1] != "" {
		cause = "not valid YAML: " + shorten(cause)
	}
	return &Error{File: r.name, Line: offset + max(line, 1), Cause: cause}
}
