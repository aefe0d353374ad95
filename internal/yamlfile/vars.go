package yamlfile

import (
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// In flow style, as in {a: ${B}}, the braces of a variable reference would end the value. So they are masked with
// private-use characters before parsing, and variables are substituted value by value afterwards. A variable can thus
// never change a file's structure.
const (
	maskOpen  = "\ue000"
	maskClose = "\ue001"
	// reference captures a variable's name and any arithmetic after it, as in SIZE*7/10.
	reference = `([A-Za-z_][A-Za-z0-9_]*)((?:[-+*/][0-9]+)*)`
)

var (
	// unmasked matches a reference as the user writes it: ${NAME}, or an OpenShift Template's ${{NAME}}.
	unmasked = regexp.MustCompile(`\$\{\{` + reference + `\}\}|\$\{` + reference + `\}`)
	// masked matches a reference after masking, with the second $ that escapes it, if there is one.
	masked   = regexp.MustCompile(`\$?\$` + maskOpen + `+` + reference + maskClose + `+`)
	operator = regexp.MustCompile(`[-+*/][0-9]+`)
	masker   = strings.NewReplacer("{", maskOpen, "}", maskClose)
	unmasker = strings.NewReplacer(maskOpen, "{", maskClose, "}")
)

// Escape doubles the $ of each ${NAME} in text, so that reading the text back substitutes nothing.
func Escape(text string) string { return unmasked.ReplaceAllString(text, "$$$0") }

// mask replaces the braces of each variable reference in text with maskOpen and maskClose.
func mask(text string) string {
	if !strings.Contains(text, "${") {
		return text
	}
	return unmasked.ReplaceAllStringFunc(text, masker.Replace)
}

// Text returns the scalar under the given keys without substituting variables, or "" if there is none.
func (d *Document) Text(keys ...string) string {
	text, _ := d.Filled(Options{Literal: true}, keys...) // Only a variable can fail.
	return text
}

// Filled returns the scalar under the given keys with variables substituted, or "" if there is none.
func (d *Document) Filled(opts Options, keys ...string) (string, error) {
	node, found := find(d.node, keys)
	if !found || isNull(node) {
		return "", nil
	}
	c := converter{Options: opts, file: d.File, path: keys}
	text := c.text(node)
	return text, c.err
}

// text returns a scalar with its variables substituted. An escaped reference, $${NAME}, becomes the text ${NAME}. An
// unset variable is an error, except in an unread field, where it stays as it is written.
func (c *converter) text(node *yaml.Node) string {
	if !strings.Contains(node.Value, maskOpen) {
		return node.Value
	}
	if c.Literal {
		return unmasker.Replace(node.Value)
	}
	return masked.ReplaceAllStringFunc(node.Value, func(ref string) string {
		parts := masked.FindStringSubmatch(ref)
		value, isSet := c.Vars[parts[1]]
		switch {
		case strings.HasPrefix(ref, "$$"):
			return unmasker.Replace(ref[1:])
		case !isSet && c.IsUnread != nil && c.IsUnread(c.path):
			return unmasker.Replace(ref)
		case !isSet:
			c.failUnset(node, parts[1])
		}
		value, err := calculate(value, parts[2])
		if err != nil {
			c.failf(node, "%s: %v", unmasker.Replace(ref), err)
		}
		return value
	})
}

// isUnreadVariable reports whether a node is an unset variable in an unread field whose type does not allow text. Such
// a value is written as null.
func (c *converter) isUnreadVariable(node *yaml.Node, t reflect.Type) bool {
	if c.Literal || c.IsUnread == nil || t == untyped || t.Kind() == reflect.String || infoOf(t).isUnmarshaler {
		return false
	}
	parts := masked.FindStringSubmatch(node.Value)
	if parts == nil {
		return false
	}
	_, isSet := c.Vars[parts[1]]
	return !isSet && c.IsUnread(c.path)
}

func (c *converter) failUnset(node *yaml.Node, variable string) {
	c.failf(node, "variable %s is not set; pass --var %[1]s=VALUE, or write $${%[1]s} for the text itself", variable)
}

// calculate applies integer arithmetic such as *7/10 to a variable's value, from left to right. The value and every
// intermediate result must fit in 32 bits. With no steps, it returns the value unchanged.
func calculate(value, steps string) (string, error) {
	if steps == "" {
		return value, nil
	}
	n, err := strconv.ParseInt(value, 10, 32)
	if err != nil {
		return "", fmt.Errorf("%q is not a whole number", value)
	}
	for _, step := range operator.FindAllString(steps, -1) {
		operand, err := strconv.ParseInt(step[1:], 10, 32)
		if err != nil || (step[0] == '/' && operand == 0) {
			return "", fmt.Errorf("cannot work out %s", step)
		}
		switch step[0] {
		case '+':
			n += operand
		case '-':
			n -= operand
		case '*':
			n *= operand
		case '/':
			n /= operand
		}
		if n != int64(int32(n)) {
			return "", fmt.Errorf("%s gives a number that is too large", step)
		}
	}
	return strconv.FormatInt(n, 10), nil
}
