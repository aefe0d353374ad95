package yamlfile

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Braces end a plain value inside {a: ${B}}, so references are masked with
// private-use characters before parsing, and filled value by value afterwards.
// A variable can thus never change a file's structure.
const (
	maskOpen  = "\ue000"
	maskClose = "\ue001"
	reference = `([A-Za-z_][A-Za-z0-9_]*)((?:[-+*/][0-9]+)*)`
)

var (
	written  = regexp.MustCompile(`\$\{\{` + reference + `\}\}|\$\{` + reference + `\}`)
	masked   = regexp.MustCompile(`\$?\$` + maskOpen + `+` + reference + maskClose + `+`)
	operator = regexp.MustCompile(`[-+*/][0-9]+`)
	masker   = strings.NewReplacer("{", maskOpen, "}", maskClose)
	unmasker = strings.NewReplacer(maskOpen, "{", maskClose, "}")
)

// Escape keeps what looks like a variable in a text from being filled.
func Escape(text string) string { return written.ReplaceAllString(text, "$$$0") }

func mask(text string) string {
	if !strings.Contains(text, "${") {
		return text
	}
	return written.ReplaceAllStringFunc(text, masker.Replace)
}

// text returns a scalar with its variables filled.
func (e *encoder) text(node *yaml.Node) (_ string, err error) {
	if !strings.Contains(node.Value, maskOpen) {
		return node.Value, nil
	}
	if e.opts.Literal {
		return unmasker.Replace(node.Value), nil
	}
	// A shell may be meant to fill it.
	inCommand := slices.Contains(e.path, "command") || slices.Contains(e.path, "args")
	filled := masked.ReplaceAllStringFunc(node.Value, func(ref string) string {
		parts := masked.FindStringSubmatch(ref)
		value, isSet := e.opts.Vars[parts[1]]
		switch {
		case strings.HasPrefix(ref, "$$"):
			return unmasker.Replace(ref[1:])
		case !isSet && inCommand:
			return unmasker.Replace(ref)
		case !isSet:
			err = e.errorf(node, "variable %s is not set; pass --var %[1]s=VALUE, "+
				"or write $${%[1]s} for the text itself", parts[1])
			return ""
		}
		value, cause := calculate(value, parts[2])
		if cause != nil {
			err = e.errorf(node, "%s: %v", unmasker.Replace(ref), cause)
		}
		return value
	})
	return filled, err
}

// calculate applies whole-number steps such as *7/10, from left to right.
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
