package yamlfile

import (
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var (
	quantityType = reflect.TypeFor[resource.Quantity]()
	durationType = reflect.TypeFor[metav1.Duration]()
)

func (e *encoder) null(node *yaml.Node, t reflect.Type) error {
	e.out = append(e.out, "null"...)
	if t == quantityType {
		return e.doubt(node, "has no value, which reads as 0; give a quantity or remove the key")
	}
	return nil
}

func (e *encoder) scalar(node *yaml.Node, t reflect.Type) error {
	text, err := e.text(node)
	if err != nil {
		return err
	}
	if t == nil {
		e.out = appendUntyped(e.out, node, text)
		return nil
	}
	var literal string
	switch kind := t.Kind(); {
	case kind == reflect.String, kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		e.out = appendString(e.out, text)
		return nil
	case kind == reflect.Bool:
		literal = booleans[strings.ToLower(text)]
	case kind >= reflect.Int && kind <= reflect.Int64:
		// Manifests use octal for file modes. Our own files have no use for it.
		if e.opts.Warn == nil && octal.MatchString(text) {
			return e.errorf(node, leadingZero, text)
		}
		if n, err := strconv.ParseInt(text, 0, t.Bits()); err == nil {
			literal = strconv.FormatInt(n, 10)
		}
	case kind == reflect.Float32, kind == reflect.Float64:
		literal = number(text)
	}
	if literal == "" {
		return e.errorf(node, "want %s, got %q", kindName(t), shorten(text))
	}
	e.out = append(e.out, literal...)
	return nil
}

var octal = regexp.MustCompile(`^0[0-9]+$`)

const leadingZero = "%s may be read as octal; remove the leading zero"

// booleans are those of YAML 1.1, which kubectl reads.
var booleans = map[string]string{"true": "true", "yes": "true", "on": "true", "false": "false", "no": "false", "off": "false"}

func number(text string) string {
	if n, err := strconv.ParseInt(text, 0, 64); err == nil {
		return strconv.FormatInt(n, 10)
	}
	if f, err := strconv.ParseFloat(text, 64); err == nil && !math.IsInf(f, 0) && !math.IsNaN(f) {
		return strconv.FormatFloat(f, 'g', -1, 64)
	}
	return ""
}

// appendUntyped writes a scalar as YAML types it. A value made by an unquoted
// variable, or by a Template's ${{NAME}}, is typed by what it became.
func appendUntyped(out []byte, node *yaml.Node, text string) []byte {
	filled := text != node.Value && (node.Style == 0 || strings.HasPrefix(node.Value, "$"+maskOpen+maskOpen))
	if node.Tag == "!!bool" || (filled && (text == "true" || text == "false")) {
		return strconv.AppendBool(out, strings.EqualFold(text, "true"))
	}
	if filled || node.Tag == "!!int" || node.Tag == "!!float" {
		if literal := number(text); literal != "" {
			return append(out, literal...)
		}
	}
	return appendString(out, text)
}

// selfReading handles a type with its own UnmarshalJSON, which is tried here,
// while the line is still known.
func (e *encoder) selfReading(node *yaml.Node, t reflect.Type) error {
	if t == quantityType {
		return e.quantity(node)
	}
	start := len(e.out)
	if err := e.value(node, nil); err != nil {
		return err
	}
	written := e.out[start:]
	if err := json.Unmarshal(written, reflect.New(t).Interface()); err != nil {
		if t == durationType {
			return e.errorf(node, "want a duration with its unit, such as 90s or 5m, got %s", shorten(string(written)))
		}
		return e.errorf(node, "%v", err)
	}
	return nil
}

var (
	bytesUnit = regexp.MustCompile(`^([0-9.]+) ?([kKmMgGtTpP])[iI]?[bB]?$`)
	milliUnit = regexp.MustCompile(`^([0-9]{1,6})m$`)
	// Parsing 1e999999999 would take hours.
	hugeExponent = regexp.MustCompile(`[eE][-+]?[0-9]{3,}$`)
)

func (e *encoder) quantity(node *yaml.Node) error {
	if node.Kind != yaml.ScalarNode {
		return e.errorf(node, "want a quantity, such as 2, 500m or 16Gi")
	}
	text, err := e.text(node)
	if err != nil {
		return err
	}
	text = strings.TrimSpace(text)
	if node.Tag == "!!int" && octal.MatchString(text) {
		return e.errorf(node, leadingZero, text)
	}
	value, err := ParseQuantity(text)
	if err != nil {
		return e.errorf(node, "%v", err)
	}
	e.out = appendString(e.out, text)
	key := ""
	if len(e.path) > 0 {
		key = e.path[len(e.path)-1]
	}
	if value.Sign() < 0 {
		return e.errorf(node, "%s is negative; a quantity must be 0 or more", text)
	}
	if strings.HasSuffix(text, "m") && (strings.HasSuffix(key, "memory") || strings.HasSuffix(key, "storage")) {
		if m := milliUnit.FindStringSubmatch(text); m != nil {
			return e.doubt(node, "%s means %s thousandths of a byte; write %[2]sMi or %[2]sM", text, m[1])
		}
	}
	return nil
}

// ParseQuantity parses a Kubernetes quantity. Its error suggests what was meant.
func ParseQuantity(text string) (resource.Quantity, error) {
	// Kubernetes reads a bare unit or sign as 0, which nobody means.
	if len(text) < 64 && strings.ContainsAny(text, "0123456789") && (!strings.ContainsAny(text, "eE") || !hugeExponent.MatchString(text)) {
		if value, err := resource.ParseQuantity(text); err == nil {
			return value, nil
		}
	}
	if m := bytesUnit.FindStringSubmatch(text); m != nil {
		unit := strings.ToUpper(m[2])
		return resource.Quantity{}, fmt.Errorf("%q is not a quantity; write %s%si (powers of 1024) or %[2]s%[4]s (powers of 1000)",
			text, m[1], unit, strings.Replace(unit, "K", "k", 1))
	}
	return resource.Quantity{}, fmt.Errorf("%q is not a quantity; write one such as 2, 500m or 16Gi", shorten(text))
}

func appendString(out []byte, text string) []byte {
	for i := range len(text) {
		if c := text[i]; c < ' ' || c == '"' || c == '\\' || c >= utf8.RuneSelf {
			quoted, _ := json.Marshal(text) // a string always marshals
			return append(out, quoted...)
		}
	}
	return append(append(append(out, '"'), text...), '"')
}

func shorten(text string) string {
	if len(text) > 60 {
		return strings.ToValidUTF8(text[:60], "") + "..."
	}
	return text
}
