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
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/internal/resources"
)

const leadingZero = "%s may be read as octal; remove the leading zero"

var (
	quantityType = reflect.TypeFor[resource.Quantity]()
	// booleans maps the booleans of YAML 1.1, which kubectl accepts, to their JSON.
	booleans = map[string]string{
		"true": "true", "yes": "true", "on": "true", "false": "false", "no": "false", "off": "false",
	}
	octal = regexp.MustCompile(`^0[0-9]+$`)
	// milliUnit matches a quantity such as 512m, which for memory is almost always a mistake for 512Mi.
	milliUnit = regexp.MustCompile(`^([0-9]{1,6})m$`)
)

// scalar writes a scalar as the JSON for type t. The Go type decides, and not the quoting: "3" is a valid integer, and
// 1.10 a valid string.
func (c *converter) scalar(node *yaml.Node, t reflect.Type) {
	text := c.text(node)
	literal := "" // the JSON of a boolean or a number
	switch kind := t.Kind(); {
	case t == untyped:
		literal = untypedLiteral(node, text)
	case kind == reflect.Bool:
		literal = booleans[strings.ToLower(text)]
	case kind == reflect.Float32, kind == reflect.Float64:
		literal = number(text)
	case kind >= reflect.Int && kind <= reflect.Int64:
		// Manifests use octal for file modes. Quotamark's own files, which are read without Warn, never need it.
		if c.Warn == nil && octal.MatchString(text) {
			c.failf(node, leadingZero, text)
		}
		if n, err := strconv.ParseInt(text, 0, t.Bits()); err == nil {
			literal = strconv.FormatInt(n, 10)
		}
	}
	switch {
	case literal != "":
		c.write(literal)
	case t == untyped, t.Kind() == reflect.String, infoOf(t).element == reflect.TypeFor[byte]():
		c.quote(text)
	case !c.Literal && unmasked.MatchString(text) && masked.MatchString(node.Value):
		// An unset variable was left as text in an unread field, but the field's type does not allow text.
		c.failUnset(node, masked.FindStringSubmatch(node.Value)[1])
	default:
		c.failf(node, "want %s, got %.60q", kindName(t), text)
	}
}

// kindName describes the values of a type in an error message.
func kindName(t reflect.Type) string {
	return cmp.Or(map[reflect.Kind]string{
		reflect.Struct: "a map", reflect.Map: "a map", reflect.Slice: "a list", reflect.String: "text",
		reflect.Bool: "true or false", reflect.Float32: "a number", reflect.Float64: "a number",
	}[t.Kind()], "a whole number")
}

// number returns text as a JSON number, or "" if it is not a finite number.
func number(text string) string {
	if n, err := strconv.ParseInt(text, 0, 64); err == nil {
		return strconv.FormatInt(n, 10)
	}
	if f, err := strconv.ParseFloat(text, 64); err == nil && !math.IsInf(f, 0) && !math.IsNaN(f) {
		return strconv.FormatFloat(f, 'g', -1, 64)
	}
	return ""
}

// untypedLiteral returns the JSON of a scalar that YAML types as a boolean or a number, and "" for a string. text is
// the scalar after substitution. If it comes from an unquoted variable, or from a Template's ${{NAME}}, the substituted
// text decides the type.
func untypedLiteral(node *yaml.Node, text string) string {
	isPlain := node.Style == 0
	substituted := text != node.Value && (isPlain || strings.HasPrefix(node.Value, "$"+maskOpen+maskOpen))
	switch {
	case node.Tag == "!!bool" || (substituted && (text == "true" || text == "false")):
		return strconv.FormatBool(strings.EqualFold(text, "true"))
	case substituted || node.Tag == "!!int" || node.Tag == "!!float":
		return number(text)
	}
	return ""
}

// unmarshaler writes a value whose type has its own UnmarshalJSON. It calls that method now to validate the value,
// while the line is still known.
func (c *converter) unmarshaler(node *yaml.Node, t reflect.Type) {
	start := len(c.out)
	c.value(node, untyped)
	err := reflect.New(t).Interface().(json.Unmarshaler).UnmarshalJSON(c.out[start:])
	switch {
	case err != nil && t == reflect.TypeFor[metav1.Duration]():
		c.failf(node, "want a duration with its unit, such as 90s or 5m, got %.60s", c.out[start:])
	case err != nil:
		c.failf(node, "%v", err)
	}
}

// quantity writes a resource.Quantity as a string and validates it. It warns of two likely mistakes: a missing value,
// and memory or storage given in millibytes.
func (c *converter) quantity(node *yaml.Node) {
	if isNull(node) {
		c.write("null")
		c.warnf(node, "has no value, which reads as 0; give a quantity or remove the key")
		return
	}
	text := strings.TrimSpace(c.text(node))
	c.quote(text)
	key := strings.Join(c.path[max(len(c.path)-1, 0):], "")
	_, err := resources.Text(text).Parse()
	switch {
	case node.Kind != yaml.ScalarNode:
		c.failf(node, "want a quantity, such as 2, 500m or 16Gi")
	case node.Tag == "!!int" && octal.MatchString(text):
		c.failf(node, leadingZero, text)
	case err != nil:
		c.failf(node, "%v", err)
	case (strings.HasSuffix(key, "memory") || strings.HasSuffix(key, "storage")) && milliUnit.MatchString(text):
		c.warnf(node, "%s means %s thousandths of a byte; write %[2]sMi or %[2]sM", text, text[:len(text)-1])
	}
}
