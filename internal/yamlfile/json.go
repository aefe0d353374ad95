package yamlfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
)

var jsonOpening = regexp.MustCompile(`\A(?:---)?\s*(\{)\s*"`)

// jsonStart returns where text's JSON object begins, or -1 if it does not look like one.
func jsonStart(text []byte) int {
	if found := jsonOpening.FindSubmatchIndex(text[:min(len(text), 1024)]); found != nil {
		return found[2]
	}
	return -1
}

// jsonValues returns where each value ends if text is JSON, and otherwise nil. jq
// writes one value after another, which YAML does not allow.
func jsonValues(text []byte) (ends []int) {
	start := jsonStart(text)
	if start < 0 {
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(text[start:]))
	for {
		if err := decoder.Decode(new(json.RawMessage)); errors.Is(err, io.EOF) {
			return ends
		} else if err != nil {
			return nil
		}
		ends = append(ends, start+int(decoder.InputOffset()))
	}
}

func (r *reader) parseJSON(text []byte, ends []int, each func(*Document) error) error {
	defer func(offset int) { r.offset = offset }(r.offset)
	start := 0
	for _, end := range ends {
		if err := r.parseYAML(asYAML(text[start:end]), each); err != nil {
			return err
		}
		r.offset += bytes.Count(text[start:end], []byte("\n"))
		start = end
	}
	return nil
}

// jsonOnly matches an escaped backslash, so as to pass over it, and what JSON allows
// and the YAML parser does not: tabs, an escaped slash and surrogate pairs.
var jsonOnly = regexp.MustCompile(`\\\\|\\/|\\u[dD][89abAB]..\\u....|\t`)

// asYAML keeps every line where it is, so that errors name the right one.
func asYAML(text []byte) []byte {
	if !bytes.ContainsAny(text, "\\\t") {
		return text
	}
	return jsonOnly.ReplaceAllFunc(text, func(found []byte) []byte {
		var plain string
		switch {
		case found[0] == '\t':
			return []byte(" ")
		case found[1] == '\\', json.Unmarshal([]byte(`"`+string(found)+`"`), &plain) != nil:
			return found
		}
		return []byte(plain)
	})
}

// largeJSON reads an object's items one at a time.
func (r *reader) largeJSON() error {
	r.unread(r.text)
	r.text = nil
	// The limit is renewed for each value, so that no one value can be huge.
	limited, taken := &io.LimitedReader{R: r.in, N: maxDocumentBytes}, &bytes.Buffer{}
	decoder, position := json.NewDecoder(io.TeeReader(limited, taken)), int64(0)
	// next returns a value, and moves the line count up to its start. done moves it past.
	next := func() ([]byte, error) {
		var value json.RawMessage
		limited.N = maxDocumentBytes
		if err := decoder.Decode(&value); err != nil {
			return nil, err
		}
		passed := taken.Next(int(decoder.InputOffset() - position))
		position = decoder.InputOffset()
		r.offset += bytes.Count(passed[:len(passed)-len(value)], []byte("\n"))
		return value, nil
	}
	done := func(value []byte) { r.offset += bytes.Count(value, []byte("\n")) }

	hasItems := false
	_, err := decoder.Token()
	for fields := 0; err == nil && decoder.More(); fields++ {
		var key json.Token
		if key, err = decoder.Token(); err != nil || fields > 16 {
			return r.jsonError(err, limited)
		}
		if key != "items" {
			var value []byte
			value, err = next()
			done(value)
			continue
		}
		if open, err := decoder.Token(); open != json.Delim('[') {
			return r.jsonError(err, limited)
		}
		for hasItems = true; decoder.More(); {
			item, err := next()
			if err != nil || item[0] != '{' {
				return r.jsonError(err, limited)
			}
			if err := r.parseYAML(asYAML(item), r.counted); err != nil {
				return err
			}
			done(item)
		}
		_, err = decoder.Token()
	}
	if err == nil {
		_, err = decoder.Token()
	}
	if err != nil || !hasItems {
		return r.jsonError(err, limited)
	}
	done(taken.Next(int(decoder.InputOffset() - position)))
	r.unread(taken.Bytes())
	return nil
}

func (r *reader) jsonError(err error, limited *io.LimitedReader) error {
	if err == nil || limited.N == 0 {
		return r.tooLarge()
	}
	return &Error{File: r.name, Line: r.offset + 1, Cause: "not valid JSON from here on: " + err.Error()}
}
