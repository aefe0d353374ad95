package yamlfile

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/quotamark/quotamark/internal/resources"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
)

func render(stream io.Reader, vars map[string]string) (out []string, err error) {
	err = Read("f", stream, func(d *Document) error {
		isUnread := func(path []string) bool { return path[0] == "args" }
		data, err := d.JSON(nil, Options{Vars: vars, IsUnread: isUnread})
		out = append(out, string(data))
		return err
	})
	return out, err
}

func TestVariables(t *testing.T) {
	vars := map[string]string{"N": "10", "TRICK": "x\nb: {c"}
	for text, want := range map[string]string{
		`{a: ${N}, b: "${N}", c: "${{N}}"}`:   `{"a":10,"b":"10","c":10}`,
		`a: ${N*7/10+1}`:                      `{"a":8}`,
		`a: ${TRICK}`:                         `{"a":"x\nb: {c"}`,
		"a: $${UNSET} # ${UNSET}":             `{"a":"${UNSET}"}`,
		`args: ["${N} ${UNSET} ${HOME:-x}"]`:  `{"args":["10 ${UNSET} ${HOME:-x}"]}`,
		`a: "${trialParameters.rate} $(POD)"`: `{"a":"${trialParameters.rate} $(POD)"}`,
	} {
		if got, err := render(strings.NewReader(text), vars); err != nil || got[0] != want {
			t.Errorf("%s: got %s, %v; want %s", text, got, err, want)
		}
	}
}

func TestMergesAndJSON(t *testing.T) {
	for text, want := range map[string]string{
		"{a: &a {x: 1, y: 1}, b: {<<: [{y: 2}, *a], x: 3}}":            `{"a":{"x":1,"y":1},"b":{"x":3,"y":2}}`,
		"{a: &a {x: 1}, b: &b {<<: *a}, c: {<<: *b}}":                  `{"a":{"x":1},"b":{"x":1},"c":{"x":1}}`,
		"{a: <<, <<: {b: 1}}":                                          `{"a":"<<","b":1}`,
		"%YAML 1.2\n---\na: 1\n---\nb: 2\n---\n%YAML":                  `{"a":1} {"b":2}`,
		`{"a": "\u0024{N}", "b": "${N\/2}"}`:                           `{"a":"${N}","b":"5"}`,
		"---\n\ufeff{\"a\": \"\\/\"}":                                  `{"a":"/"}`,
		"\ufeff\ufeff{\"b\": \"\\/\"}":                                 `{"b":"/"}`,
		"{<<: {n10: 1}, 'n${N}': 2}":                                   `{"n10":2}`,
		"{\"a\":\t\"\\/\\ud83d\\ude00\"}\n{\"b\": [1e3, null, false]}": `{"a":"/😀"} {"b":[1000,null,false]}`,
		`{"a": 1} null {"b": 2}`:                                       `{"a":1} {"b":2}`,
		"a: 1\n---\n\u00a0\n":                                          `{"a":1}`,
		`{"a": "${N}", "b": ${N}}`:                                     `{"a":"10","b":10}`,
		"# caf\xe9\n---\na: 1":                                         `{"a":1}`,
	} {
		got, err := render(strings.NewReader(text), map[string]string{"N": "10"})
		testcheck.NoError(t, err)
		testcheck.Equal(t, text, want, strings.Join(got, " "))
	}
}

func TestErrorsComeInTheFilesOrder(t *testing.T) {
	_, err := render(strings.NewReader("a: 1\n---\na: ${UNSET}\n"+strings.Repeat("---\n]\n", 50)), nil)
	testfiles.WantError(t, err, "f:3: a: variable UNSET is not set")
}

// endless repeats a text for ever, and counts what was read of it.
type endless struct {
	text string
	read int
}

func (e *endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = e.text[(e.read+i)%len(e.text)]
	}
	e.read += len(p)
	return len(p), nil
}

func TestJunkIsRefusedAfterLittleOfItIsRead(t *testing.T) {
	for _, c := range []struct{ start, repeated, want string }{
		{"", "\x00", "larger than 8 MiB"},
		{"", "x", "larger than 8 MiB"},
		{"", "some words\n", "larger than 8 MiB"},
		{"", "# a comment\n", "larger than 8 MiB"},
		{"", "---\n", "empty documents"},
		{"", "--- ~\n", "empty documents"},
		{`{"items": ["`, "x", "larger than 8 MiB"},
		{`{"a": 1`, `, "a": 1`, "larger than 8 MiB"},
		{"items:\n- a\nrest:\n", " words\n", "larger than 8 MiB"},
	} {
		junk := &endless{text: c.repeated}
		_, err := render(io.MultiReader(strings.NewReader(c.start), junk), nil)
		testfiles.WantError(t, err, c.want)
		if junk.read > 3*maxDocumentBytes {
			t.Errorf("%q: read %d MiB", c.repeated, junk.read>>20)
		}
	}
}

func TestBombsAreRefused(t *testing.T) {
	aliases, merges := "a0: &a0 [x]\n", "a0: &a0 {x: 1}\n"
	for i := 1; i < 40; i++ {
		earlier := strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9)
		aliases += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, earlier)
		merges += fmt.Sprintf("a%d: &a%[1]d {<<: [%s]}\n", i, earlier)
	}
	for text, want := range map[string]string{
		aliases:          "aliases expand to more than 16 MiB",
		merges:           "aliases expand to more than 16 MiB",
		"a: &a [*a]":     "inside its own anchor",
		"a: &a {<<: *a}": "inside its own anchor",
		"[" + strings.Repeat("a,", maxValues) + "]":         "more than 1500000 values",
		strings.Repeat("[", 200) + strings.Repeat("]", 200): "nested more than 100 levels",
	} {
		_, err := render(strings.NewReader(text), nil)
		testfiles.WantError(t, err, want)
	}
	_, err := resources.Parse("1e999999999")
	testfiles.WantError(t, err, "is not a quantity")
}

func FuzzRead(f *testing.F) {
	for _, seed := range []string{
		"a: &x {b: [1, 0x2, .inf, '${N+1}']}\nc: {<<: *x}\n---\n- ~",
		`{"a": "\ud83d\ude00\/"} {"b": 1e3}`,
		"\xff\xfea\x00:\x00 \x001\x00",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		documents, err := render(strings.NewReader(text), map[string]string{"N": "1"})
		if err != nil {
			testfiles.WantError(t, err, "f:")
			return
		}
		for _, document := range documents {
			if !json.Valid([]byte(document)) {
				t.Errorf("not JSON: %s", document)
			}
		}
	})
}
