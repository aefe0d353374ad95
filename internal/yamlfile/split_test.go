package yamlfile

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
)

// manyItems is the number of items that makes a list exceed the limit on one document.
const manyItems = 300

// items returns manyItems items, joined by between. format gets an item's number and 30 kB of padding.
func items(format, between string) string {
	all := make([]string, manyItems)
	for i := range all {
		all[i] = fmt.Sprintf(format, i, strings.Repeat("x", 30_000))
	}
	return strings.Join(all, between)
}

func TestALargeListComesItemByItem(t *testing.T) {
	yamlItems, jsonItems := items("- n: %d\n  pad: %s\n", ""), items("{\"n\": %d,\n\"pad\": \"%s\"}", ",\n")
	for name, text := range map[string]string{
		"YAML":                   "apiVersion: v1\nitems:\n" + yamlItems + "kind: List\nmetadata:\n  a: b\n",
		"YAML with nothing more": "kind: List\nitems:\n" + yamlItems,
		"indented, with CRLF":    "\r\nitems:\r\n" + items("  - n: %d\r\n    pad: %s\r\n", ""),
		"JSON":                   "{\"apiVersion\": \"v1\",\n\"items\": [\n" + jsonItems + "\n], \"kind\": \"List\"}\n",
		"JSON after a separator": "---\n{\"items\":[\n" + jsonItems + "]}\n",
		"other lists around":     "a: [{items: []}]\nitems:\n" + yamlItems + "results:\n- \"items\"\n",
		"the same in JSON":       "{\"a\": {\"items\": [1]},\n\"items\": [\n" + jsonItems + "], \"b\": \"items\"}\n",
		"byte-order marks":       "---\n\ufeffitems:\n" + items("\ufeff- n: %d\n  pad: %s\n", ""),
		"JSON values in a row":   "\n\n" + items("{\"n\": %d,\n\"pad\": \"%s\"}\n", ""),
	} {
		t.Run(name, func(t *testing.T) {
			var want, got []string
			for i := range manyItems {
				want = append(want, fmt.Sprintf("%d on line %d", i, 3+2*i))
			}
			lines := strings.Count(text, "\n")
			want = append(want, fmt.Sprintf("next on line %d", lines+2))
			testcheck.NoError(t, Read("f", strings.NewReader(text+"\ufeff---\nn: next"), func(d *Document) error {
				got = append(got, fmt.Sprintf("%s on line %d", d.Text("n"), d.Line()))
				return nil
			}))
			testcheck.Equal(t, "documents", want, got)
		})
	}
}

func TestNoItemOfALargeListIsSilentlyLost(t *testing.T) {
	yamlList, jsonItems := "items:\n"+items("- n: %d\n  pad: %s\n", ""), items(`{"n": %d, "pad": "%s"}`, ",\n")
	for name, c := range map[string]struct{ text, want string }{
		"two lists":           {yamlList + "kind: List\nitems:\n- n: 1\n", "f:602: after the items comes"},
		"an object after it":  {"kind: List\n" + yamlList + "kind: ResourceQuota\n", "f:603: after the items comes"},
		"an object before it": {"kind: ResourceQuota\n" + yamlList + "kind: List\n", "f:603: after the items comes"},
		"a stray line":        {yamlList + "Warning: from stderr\n- n: 1\n", "f:602: after the items comes"},
		"a broken item":       {yamlList + "- n: 1\n  pad: a: b\n", "f:603: not valid YAML"},
		"a spec before them":  {"kind: Big\nspec: {}\n" + yamlList, "f:1: a document larger than 8 MiB"},
		"items twice":         {`{"items": [` + jsonItems + `], "items": [{}]}`, "f:300: after the items comes"},
		"a missing comma":     {`{"items": [` + jsonItems + ` {}]}`, "f:300: not valid JSON"},
		"cut short":           {`{"items": [` + jsonItems, "f:300: not valid JSON"},
		"items further down":  {`{"spec": {"items": [` + jsonItems + `]}}`, "f:1: a document larger than 8 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := render(strings.NewReader(c.text), nil)
			testfiles.WantError(t, err, c.want)
		})
	}
}

func TestAnItemOfALargeListMayBeAnAlias(t *testing.T) {
	got, err := render(strings.NewReader("items:\n- &a {n: 1}\n- *a\n"+items("- n: %d\n  pad: %s\n", "")), nil)
	testcheck.NoError(t, err)
	testcheck.Equal(t, "the first items", []string{`{"n":1}`, `{"n":1}`}, got[:2])
}

func TestAFailedReadIsNotTheEndOfTheFile(t *testing.T) {
	_, err := render(io.MultiReader(strings.NewReader("a: 1\n"), iotest.ErrReader(errors.New("disk gone"))), nil)
	testfiles.WantError(t, err, "f: disk gone")
}
