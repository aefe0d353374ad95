package yamlfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"slices"
)

const (
	// windowBytes holds a document, and the start of the line that ends it.
	windowBytes = maxDocumentBytes + 16
	// batchBytes is how much of a large YAML list is parsed at a time.
	batchBytes = 64 << 10
)

var (
	separator = regexp.MustCompile(`\A\x{feff}?---(\s|\z)`)
	// jq writes one value after another, and null where it finds none.
	jsonStart = regexp.MustCompile(`\A\x{feff}?(?:---)?\s*(\{|null[\s{])`)
	jsonItems = regexp.MustCompile(`"items"\s*:\s*\[`)
	jsonComma = regexp.MustCompile(`\A\s*,\s*`)
	yamlItems = regexp.MustCompile(`(?m)^items:[ \t\r]*\n(?:[ \t\r]*(?:#.*)?\n)*( *-)[ \r\n]`)
	moreItems = regexp.MustCompile(`(?m)^items:|^ *- |"items"`)
)

// split cuts off the next document or, if that is over the size limit and a list, its items.
func (r *reader) split() error {
	start := jsonStart.FindSubmatchIndex(r.peek())
	if start != nil {
		r.take(start[2])
		// What fails here may be YAML in flow style.
		if size, err := r.jsonSize(nil); err == nil {
			return r.cut(size, parseJSON)
		}
	}
	switch size, err := r.until(func(size int, line []byte) bool { return size > 0 && separator.Match(line) }); {
	case err == nil:
		return r.cut(size, parseYAML)
	case start != nil:
		return r.splitJSONList()
	}
	return r.splitYAMLList()
}

func (r *reader) splitYAMLList() error {
	found := yamlItems.FindSubmatchIndex(r.peek())
	// Anything before the items but the list's own fields would be lost.
	if found == nil || bytes.Contains(r.peek()[:found[0]], []byte("\nspec:")) {
		return r.tooLarge()
	}
	dash := bytes.Clone(r.peek()[found[2]:found[3]])
	r.take(found[2])
	opensItem := func(line []byte) bool {
		return len(line) > len(dash) && bytes.HasPrefix(line, dash) && line[len(dash)] <= ' '
	}
	for opensItem(r.peek()) {
		size, err := r.until(func(size int, line []byte) bool {
			if opensItem(line) {
				return size >= batchBytes
			}
			return line[0] > ' ' && line[0] != '#'
		})
		if err == nil {
			err = r.cut(size, parseItems)
		}
		if err != nil {
			return err
		}
	}
	return r.skipListFields(r.until(func(_ int, line []byte) bool { return separator.Match(line) }))
}

func (r *reader) splitJSONList() error {
	found := jsonItems.FindIndex(r.peek())
	if found == nil || !json.Valid(slices.Concat(r.peek()[:found[1]], []byte("]}"))) {
		return r.tooLarge()
	}
	r.take(found[1])
	for {
		size, err := r.jsonSize(nil)
		if err == nil {
			err = r.cut(size, parseJSON)
		}
		if err != nil {
			return err
		}
		comma := jsonComma.Find(r.peek())
		if comma == nil {
			return r.skipListFields(r.jsonSize([]byte(`{"items":[{}`)))
		}
		r.take(len(comma))
	}
}

// skipListFields passes over the kind and metadata that follow a list's items.
func (r *reader) skipListFields(size int, err error) error {
	if moreItems.Match(r.peek()[:size]) {
		return r.errorf(r.offset+1, `items follow the list's end, or a duplicate key "items"; `+
			"put --- between two lists")
	}
	r.take(size)
	return err
}

// until returns how many bytes come before the first line that ends a chunk, or before the end of the stream.
func (r *reader) until(ends func(size int, line []byte) bool) (size int, err error) {
	for line := range bytes.Lines(r.peek()) {
		if ends(size, line) {
			break
		}
		size += len(line)
	}
	if size == windowBytes {
		err = r.tooLarge()
	}
	return size, err
}

// jsonSize returns how many bytes complete a JSON value that has begun as given, with the white space after it.
func (r *reader) jsonSize(begun []byte) (int, error) {
	decoder := json.NewDecoder(io.MultiReader(bytes.NewReader(begun), bytes.NewReader(r.peek())))
	switch err := decoder.Decode(new(json.RawMessage)); {
	case errors.Is(err, io.ErrUnexpectedEOF) && r.ahead.Len() == windowBytes:
		return 0, r.tooLarge()
	case err != nil:
		return 0, r.errorf(r.offset+1, "not valid JSON from here on: %v", err)
	}
	decoder.More() // It passes over the white space.
	return int(decoder.InputOffset()) - len(begun), nil
}

func (r *reader) tooLarge() error {
	return r.errorf(r.offset+1, "a document larger than %d MiB; only a list as kubectl writes it (-o yaml or -o json) "+
		"may be, so split this one with ---", maxDocumentBytes>>20)
}

// peek returns the next windowBytes of the stream, or all that is left.
func (r *reader) peek() []byte {
	if _, err := r.ahead.ReadFrom(io.LimitReader(r.in, int64(windowBytes-r.ahead.Len()))); err != nil {
		r.readErr = FileError(r.name, err)
	}
	return r.ahead.Bytes()
}

// take removes the next size bytes. It drops the byte-order marks that joining files with cat leaves in the middle.
func (r *reader) take(size int) []byte {
	text := bytes.TrimPrefix(r.ahead.Next(size), []byte("\ufeff"))
	r.offset += bytes.Count(text, []byte("\n"))
	return bytes.ReplaceAll(text, []byte("\n\ufeff"), []byte("\n"))
}
