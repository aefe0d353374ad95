package yamlfile

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"sync"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// These limits bound the time and memory that any input can take. Each item of a large list counts as a document of its
// own, so the dump of a large cluster is never held in memory whole.
const (
	maxFileBytes     = 8 << 30
	maxDocuments     = 5_000_000
	maxBlankBytes    = 16 << 20
	maxAliasBytes    = 16 << 20
	maxDocumentBytes = 8 << 20
	maxValues        = 1_500_000
	maxDepth         = 100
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

// ReadFile calls each for every non-empty document of a file, in order, and stops at the first error.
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

// Read reads a stream as ReadFile reads a file. Errors use name as the file's name. The stream may be UTF-8, or UTF-16
// with a byte-order mark.
func Read(name string, stream io.Reader, each func(*Document) error) error {
	limited := &io.LimitedReader{R: stream, N: maxFileBytes + 1}
	r := &reader{name: name, each: each, in: transform.NewReader(limited, unicode.BOMOverride(transform.Nop))}
	if bytes.HasPrefix(r.peek(), []byte(bom)) {
		r.take(len(bom)) // A file that had a byte-order mark before its conversion to UTF-16 has two.
	}
	var err error
	for err == nil && len(r.peek()) > 0 {
		err = r.split()
	}
	switch {
	case limited.N == 0:
		return FileError(name, errFileTooLarge)
	case r.readErr != nil:
		return FileError(name, r.readErr)
	}
	// The chunks that are still queued precede the one that failed, so their error comes first.
	earlierErr := r.drain(0)
	return cmp.Or(earlierErr, err)
}

// reader cuts a stream into chunks, which are parsed on all cores and delivered in order.
type reader struct {
	name    string
	each    func(*Document) error
	in      io.Reader
	readErr error
	// ahead holds the input that has been read but not yet cut into chunks. offset counts the lines before it.
	ahead  bytes.Buffer
	offset int
	// queue holds the chunks that have been cut but not yet delivered, oldest first.
	queue []chunk

	// These counters are checked against maxDocuments, maxBlankBytes and maxAliasBytes.
	documents, blankBytes, aliasBytes int
}

// chunk is a part of the stream that can be parsed on its own.
type chunk struct {
	// offset is the number of lines before the chunk, and size is its length in bytes.
	offset, size int
	// parse parses the chunk on the first call, and returns the same result on every call.
	parse func() ([]*yaml.Node, error)
}

// maxQueued limits how many chunks are parsed ahead of delivery.
const maxQueued = 8

// cut queues the next size bytes as a chunk, and starts parsing it in the background. If the queue is then too long, it
// delivers the oldest chunk.
func (r *reader) cut(size int, format parser) error {
	c := chunk{offset: r.offset, size: size}
	text := r.take(size)
	c.parse = sync.OnceValues(func() ([]*yaml.Node, error) { return parse(text, format) })
	// Parsing takes up to 100 times the text's size in memory, so a large chunk is parsed only when it is delivered.
	if size < 4*batchBytes {
		go func() { _, _ = c.parse() }()
	}
	r.queue = append(r.queue, c)
	return r.drain(maxQueued)
}

// drain delivers the oldest chunks, until at most keep are left.
func (r *reader) drain(keep int) error {
	for ; len(r.queue) > keep; r.queue = r.queue[1:] {
		if err := r.deliver(r.queue[0]); err != nil {
			r.queue = nil
			return err
		}
	}
	return nil
}

// deliver waits for a chunk to be parsed, enforces the file's limits, and calls r.each for its documents. A syntax
// error is returned after the documents that precede it have been delivered.
func (r *reader) deliver(c chunk) error {
	nodes, parseErr := c.parse()
	if len(nodes) == 0 && parseErr == nil {
		r.blankBytes += max(c.size, 16) // Even a tiny empty document takes time to process.
	}
	if r.blankBytes > maxBlankBytes {
		return r.errorf(c.offset+1, "more than %d MiB of empty documents, the limit for one file", maxBlankBytes>>20)
	}
	r.documents += len(nodes)
	if r.documents > maxDocuments {
		return r.errorf(0, "more than %d documents, the limit for one file", maxDocuments)
	}
	// Allow aliases to expand to 16 times each chunk's size for free. Normal use of anchors grows with the size of the
	// file, whereas an alias bomb is small.
	r.aliasBytes = max(r.aliasBytes-16*c.size, 0)
	if err := r.expand(nodes, c.offset, 0, false); err != nil {
		return err
	}
	for _, node := range nodes {
		if err := r.each(&Document{r.name, node}); err != nil {
			return err
		}
	}
	return r.locateError(parseErr, c.offset)
}

func (r *reader) errorf(line int, format string, args ...any) error {
	return &Error{File: r.name, Line: line, Cause: fmt.Sprintf(format, args...)}
}
