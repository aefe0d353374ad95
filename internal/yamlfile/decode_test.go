package yamlfile

import (
	"reflect"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
)

type settings struct {
	metav1.TypeMeta
	Labels   map[string]string   `json:"labels"`
	Replicas *int32              `json:"replicas"`
	Paused   bool                `json:"paused"`
	Price    float64             `json:"price"`
	Data     []byte              `json:"data"`
	Hard     corev1.ResourceList `json:"hard"`
	Timeout  metav1.Duration     `json:"timeout"`
	Taints   []corev1.Taint      `json:"taints"`
	Probe    *corev1.ExecAction  `json:"probe"`
}

// asSettings returns the JSON, and then each warning on a line of its own.
func asSettings(text string, dumped bool) (result string, err error) {
	err = Read("f", strings.NewReader(text), func(d *Document) error {
		warn := func(warning *Error) { result += "\n" + warning.Error() }
		data, err := d.JSON(reflect.TypeFor[settings](), Options{Dumped: dumped, Warn: warn})
		result = string(data) + result
		return err
	})
	return result, err
}

// A decoder that types the YAML first, as kubectl's does, changes or refuses most of these.
func TestTheFieldDecidesAValuesType(t *testing.T) {
	for text, want := range map[string]string{
		"labels: {a: 1.10, b: 010, c: yes, d: 1e3}": `{"labels":{"a":"1.10","b":"010","c":"yes","d":"1e3"}}`,
		`{"labels": {"a": 1.10, "b": true}}`:        `{"labels":{"a":"1.10","b":"true"}}`,
		`{replicas: "3", paused: "On", price: "2"}`: `{"paused":true,"price":2,"replicas":3}`,
		"{replicas: 0x10, data: eA==, kind: 1}":     `{"data":"eA==","kind":"1","replicas":16}`,
		"hard: {cpu: 0.10, memory: ' 1Gi '}":        `{"hard":{"cpu":"0.10","memory":"1Gi"}}`,
		"{labels: ~, taints: [], timeout: 1m}":      `{"labels":null,"taints":[],"timeout":"1m"}`,
	} {
		got, err := asSettings(text, false)
		testcheck.NoError(t, err)
		testcheck.Equal(t, text, want, got)
	}
}

func TestAnErrorNamesItsLineAndField(t *testing.T) {
	for text, want := range map[string]string{
		"\nreplicas: 1.5":                              `f:2: replicas: want a whole number, got "1.5"`,
		"replicas: 3000000000":                         "f:1: replicas: want a whole number",
		"paused: 1":                                    "f:1: paused: want true or false",
		"labels: [a]":                                  "f:1: labels: want a map, got a list",
		"taints:\n- key: a\n- key: {}":                 "f:3: taints[1].key: want text, got a map",
		"{\"taints\": [\n{},\n\t{\"key\":\n[]}]}":      "f:4: taints[1].key: want text, got a list",
		"timeout: 90":                                  "f:1: timeout: want a duration with its unit",
		"hard: {cpu: [1]}":                             "f:1: hard.cpu: want a quantity",
		"replica: 1":                                   `f:1: replica: unknown field; did you mean "replicas"?`,
		"labels: {<<: 1}":                              "f:1: labels: << must name a map",
		"labels: {<<: {a: b,\na: c}}":                  `f:2: labels: duplicate key "a"`,
		"{}\n---\nlabels: &a {a: b}\nhard: *a":         `f:3: hard.a: "b" is not a quantity`,
		"{}\n{\"paused\": true,\n\"paused\": false}":   `f:3: duplicate key "paused", first given on line 2`,
		"{}\n{\"kind\": \"caf\xe9\"}":                  "f:2: not valid JSON: invalid UTF-8",
		"{}\n---\n# The line counts on.\nkind: a: b\n": "f:4: not valid YAML",
	} {
		_, err := asSettings(text, false)
		testfiles.WantError(t, err, want)
	}
}

func TestWhatKubernetesToleratesIsAWarning(t *testing.T) {
	for text, want := range map[string]string{
		"replica: 1":           "{}\nf:1: replica: unknown field; the fields here are apiVersion, data,",
		"command: [a]":         "{}\nf:1: command: unknown field here, so it has no effect; it belongs under \"probe\"",
		"hard: {memory: 512m}": "\"512m\"}}\nf:1: hard.memory: 512m means 512 thousandths of a byte",
		"hard: {cpu: }":        "null}}\nf:1: hard.cpu: has no value",
	} {
		got, err := asSettings(text, true)
		testcheck.NoError(t, err)
		testcheck.Contains(t, text, got, want)
	}
}
