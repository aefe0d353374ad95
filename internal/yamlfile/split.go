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
	// windowBytes is how far the reader looks ahead: the largest document, and the start of the line that ends it.
	windowBytes = maxDocumentBytes + 16
	// batchBytes is how much of a large YAML list is parsed at a time.
	batchBytes = 64 << 10
	// bom is the byte-order mark in UTF-8.
	bom = "\ufeff"
)

var (
	separator = regexp.MustCompile(`\A---(\s|\z)`)
	// jsonStart matches the start of a JSON document. It accepts null, which jq writes where it finds no value.
	jsonStart = regexp.MustCompile(`\A(?:---)?\s*(\{|null[\s{])`)
	jsonComma = regexp.MustCompile(`\A\s*,\s*`)
	// yamlItems matches the top-level key "items" of a YAML list, and captures the indented dash of its first item.
	yamlItems = regexp.MustCompile(`(?m)^items:[ \t\r]*\n(?:[ \t\r]*(?:#.*)?\n)*( *-)[ \r\n]`)
)

// split cuts the next document off the stream as one chunk. If the document is over the size limit and is a list, it
// cuts the list's items into several chunks instead.
func (r *reader) split() error {
	start := jsonStart.FindSubmatchIndex(r.peek())
	if start != nil {
		r.take(start[2]) // Skip the separator and white space, which YAML does not need either.
		// If it is not valid JSON, it may still be YAML in flow style.
		if size, err := r.jsonSize(nil); err == nil {
			return r.cut(size, parseJSON)
		}
	}
	size, fits := r.measureUntil(func(size int, line []byte) bool { return size > 0 && separator.Match(line) })
	switch {
	case fits:
		return r.cut(size, parseYAML)
	case start != nil:
		return r.splitJSONList()
	}
	return r.splitYAMLList()
}

// splitYAMLList cuts the items of an oversized YAML list into chunks of about batchBytes. It fails if the document is
// not laid out as kubectl writes a list.
func (r *reader) splitYAMLList() error {
	found := yamlItems.FindSubmatchIndex(r.peek())
	// Everything before the items is discarded, so reject a document with a spec, which is no plain list.
	if found == nil || bytes.Contains(r.peek()[:found[0]], []byte("\nspec:")) {
		return r.tooLarge()
	}
	dash := bytes.Clone(r.peek()[found[2]:found[3]])
	head := slices.Concat(r.take(found[2]), dash, []byte("\n"))
	opensItem := func(line []byte) bool {
		return len(line) > len(dash) && bytes.HasPrefix(line, dash) && line[len(dash)] <= ' '
	}
	for opensItem(r.peek()) {
		size, fits := r.measureUntil(func(size int, line []byte) bool {
			if opensItem(line) {
				return size >= batchBytes
			}
			// An unindented line that is not a comment ends the list.
			return line[0] > ' ' && line[0] != '#'
		})
		if !fits {
			return r.tooLarge()
		}
		if err := r.cut(size, parseItems); err != nil {
			return err
		}
	}
	size, fits := r.measureUntil(func(_ int, line []byte) bool { return separator.Match(line) })
	if !fits {
		return r.tooLarge()
	}
	return r.skipTail(head, size, parseYAML)
}

// splitJSONList cuts each item of an oversized JSON list as a chunk of its own. It fails if the document has no
// top-level array "items".
func (r *reader) splitJSONList() error {
	decoder := json.NewDecoder(bytes.NewReader(r.peek()))
	_, _ = decoder.Token() // The opening brace.
	for key, _ := decoder.Token(); key != "items"; key, _ = decoder.Token() {
		if decoder.Decode(new(json.RawMessage)) != nil {
			return r.tooLarge()
		}
	}
	if opening, _ := decoder.Token(); opening != json.Delim('[') {
		return r.tooLarge()
	}
	head := append(r.take(int(decoder.InputOffset())), `"the items"`...)
	for more := true; more; {
		size, err := r.jsonSize(nil)
		if err != nil {
			return err
		}
		if err := r.cut(size, parseJSON); err != nil {
			return err
		}
		commaSize := len(jsonComma.Find(r.peek()))
		r.take(commaSize)
		more = commaSize > 0
	}
	size, err := r.jsonSize(head)
	if err != nil {
		return err
	}
	return r.skipTail(head, size, parseJSON)
}

// skipTail discards the size bytes that follow a list's items, which normally hold its kind and metadata. head is the
// text before the items, with a placeholder for them. Head and tail must parse as one map with no duplicate key, since
// otherwise the tail may hold another object that would be lost.
func (r *reader) skipTail(head []byte, size int, format parser) error {
	line := r.offset + 1
	nodes, err := parse(slices.Concat(head, r.take(size)), format)
	if err != nil || len(nodes) != 1 || (&Document{r.name, nodes[0]}).CheckKeys() != nil {
		return r.errorf(line, "after the items comes bad syntax or a duplicate key; "+
			"put --- between two lists or objects")
	}
	return nil
}

// measureUntil returns the number of bytes before the first line for which ends is true, or before the end of the
// stream. ends also gets the number of bytes before its line. fits is false if the look-ahead window ran out first.
func (r *reader) measureUntil(ends func(size int, line []byte) bool) (size int, fits bool) {
	for line := range bytes.Lines(r.peek()) {
		if ends(size, line) {
			break
		}
		size += len(line)
	}
	return size, size < windowBytes
}

// jsonSize returns the length of the JSON value at the front of the stream, with the white space after it. prefix is
// the start of that value if it has already been consumed, and is not counted.
func (r *reader) jsonSize(prefix []byte) (int, error) {
	decoder := json.NewDecoder(io.MultiReader(bytes.NewReader(prefix), bytes.NewReader(r.peek())))
	switch err := decoder.Decode(new(json.RawMessage)); {
	case errors.Is(err, io.ErrUnexpectedEOF) && r.ahead.Len() == windowBytes:
		return 0, r.tooLarge()
	case err != nil:
		return 0, r.errorf(r.offset+1, "not valid JSON from here on: %v", err)
	}
	decoder.More() // This skips the white space.
	return int(decoder.InputOffset()) - len(prefix), nil
}

// tooLarge returns the error for a document, at the current line, that exceeds maxDocumentBytes.
func (r *reader) tooLarge() error {
	return r.errorf(r.offset+1, "a document larger than %d MiB; only a list as kubectl writes it (-o yaml or -o json) "+
		"may be, so split this one with ---", maxDocumentBytes>>20)
}

// peek returns the next windowBytes of the stream, or all that is left, without consuming them. It removes byte-order
// marks at the start of a line. A read error is kept in r.readErr.
func (r *reader) peek() []byte {
	for read := int64(1); read > 0 && r.readErr == nil; {
		// Search the end of the old data again, since a mark may straddle two reads.
		seam := max(r.ahead.Len()-len(bom), 0)
		read, r.readErr = r.ahead.ReadFrom(io.LimitReader(r.in, int64(windowBytes-r.ahead.Len())))
		// Joining files with cat leaves byte-order marks in the middle.
		if fresh := r.ahead.Bytes()[seam:]; bytes.Contains(fresh, []byte(bom)) {
			fresh = bytes.ReplaceAll(fresh, []byte("\n"+bom), []byte("\n"))
			r.ahead.Truncate(seam)
			r.ahead.Write(fresh)
		}
	}
	return r.ahead.Bytes()
}

// take consumes the next size bytes, which must have been peeked, and returns a copy of them.
func (r *reader) take(size int) []byte {
	text := bytes.Clone(r.ahead.Next(size))
	r.offset += bytes.Count(text, []byte("\n"))
	return text
}
