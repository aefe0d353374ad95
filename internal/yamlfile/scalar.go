package yamlfile

import (
	"cmp"
	"encoding/json"
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/quotamark/quotamark/internal/resources"
)

const leadingZero = "%s may be read as octal; remove the leading zero"

var (
	quantityType = reflect.TypeFor[resource.Quantity]()
	// booleans are those of YAML 1.1, which kubectl reads.
	booleans = map[string]string{
		"true": "true", "yes": "true", "on": "true",
		"false": "false", "no": "false", "off": "false",
	}

	octal     = regexp.MustCompile(`^0[0-9]+$`)
	milliUnit = regexp.MustCompile(`^([0-9]{1,6})m$`)
)

func (e *encoder) scalar(node *yaml.Node, t reflect.Type) error {
	text, err := e.text(node)
	var literal string
	switch {
	case err != nil:
		return err
	case t == nil:
		literal = untyped(node, text)
	case t.Kind() == reflect.Bool:
		literal = booleans[strings.ToLower(text)]
	case t.Kind() == reflect.Float32, t.Kind() == reflect.Float64:
		literal = number(text)
	case t.Kind() < reflect.Int || t.Kind() > reflect.Int64:
	// Manifests use octal for file modes. Our own files have no use for it.
	case e.opts.Warn == nil && octal.MatchString(text):
		return e.errorf(node, leadingZero, text)
	default:
		if n, err := strconv.ParseInt(text, 0, t.Bits()); err == nil {
			literal = strconv.FormatInt(n, 10)
		}
	}
	switch {
	case literal != "":
		e.out = append(e.out, literal...)
	case t == nil || t.Kind() == reflect.String || (t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8):
		e.out = appendString(e.out, text)
	default:
		return e.errorf(node, "want %s, got %q", kindName(t), shorten(text))
	}
	return nil
}

func kindName(t reflect.Type) string {
	return cmp.Or(map[reflect.Kind]string{
		reflect.Struct: "a map", reflect.Map: "a map", reflect.Slice: "a list", reflect.String: "text",
		reflect.Bool: "true or false", reflect.Float32: "a number", reflect.Float64: "a number",
	}[t.Kind()], "a whole number")
}

func number(text string) string {
	if n, err := strconv.ParseInt(text, 0, 64); err == nil {
		return strconv.FormatInt(n, 10)
	}
	if f, err := strconv.ParseFloat(text, 64); err == nil && !math.IsInf(f, 0) && !math.IsNaN(f) {
		return strconv.FormatFloat(f, 'g', -1, 64)
	}
	return ""
}

// untyped returns a scalar's JSON as YAML types it, or "" for text. A value made by
// an unquoted variable, or by a Template's ${{NAME}}, is typed by what it became.
func untyped(node *yaml.Node, text string) string {
	filled := text != node.Value && (node.Style == 0 || strings.HasPrefix(node.Value, "$"+maskOpen+maskOpen))
	switch {
	case node.Tag == "!!bool" || (filled && (text == "true" || text == "false")):
		return strconv.FormatBool(strings.EqualFold(text, "true"))
	case filled || node.Tag == "!!int" || node.Tag == "!!float":
		return number(text)
	}
	return ""
}

func appendString(out []byte, text string) []byte {
	if strings.ContainsFunc(text, func(c rune) bool { return c < ' ' || c == '"' || c == '\\' || c > '~' }) {
		quoted, _ := json.Marshal(text) // a string always marshals
		return append(out, quoted...)
	}
	return append(append(append(out, '"'), text...), '"')
}

func (e *encoder) quantity(node *yaml.Node) error {
	if isNull(node) {
		e.out = append(e.out, "null"...)
		return e.warnf(node, "has no value, which reads as 0; give a quantity or remove the key")
	}
	text, err := e.text(node)
	text = strings.TrimSpace(text)
	e.out = appendString(e.out, text)
	key := strings.Join(e.path[max(len(e.path)-1, 0):], "")
	switch _, parseErr := resources.Text(text).Parse(); {
	case err != nil:
		return err
	case node.Kind != yaml.ScalarNode:
		return e.errorf(node, "want a quantity, such as 2, 500m or 16Gi")
	case node.Tag == "!!int" && octal.MatchString(text):
		return e.errorf(node, leadingZero, text)
	case parseErr != nil:
		return e.errorf(node, "%v", parseErr)
	case (strings.HasSuffix(key, "memory") || strings.HasSuffix(key, "storage")) && milliUnit.MatchString(text):
		return e.warnf(node, "%s means %s thousandths of a byte; write %[2]sMi or %[2]sM", text, text[:len(text)-1])
	}
	return nil
}
