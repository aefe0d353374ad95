package yamlfile

import (
	"bytes"
	"fmt"
	"regexp"
	"strconv"
	"strings"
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

func mask(text []byte) []byte {
	if !bytes.Contains(text, []byte("${")) {
		return text
	}
	return written.ReplaceAllFunc(text, func(ref []byte) []byte { return []byte(masker.Replace(string(ref))) })
}

func unmask(text string) string {
	if !strings.Contains(text, maskOpen) {
		return text
	}
	return unmasker.Replace(text)
}

// fill replaces the references in a value. With keepUnset, one that has no
// variable stays as it was written.
func fill(text string, vars map[string]string, keepUnset bool) (string, error) {
	var failure error
	filled := masked.ReplaceAllStringFunc(text, func(ref string) string {
		if strings.HasPrefix(ref, "$$") {
			return unmask(ref[1:])
		}
		parts := masked.FindStringSubmatch(ref)
		value, ok := vars[parts[1]]
		if !ok {
			if !keepUnset {
				failure = fmt.Errorf("variable %s is not set; pass --var %[1]s=VALUE, or write $${%[1]s} for the text itself", parts[1])
			}
			return unmask(ref)
		}
		value, err := calculate(value, parts[2])
		if err != nil {
			failure = fmt.Errorf("%s: %w", unmask(ref), err)
		}
		return value
	})
	return filled, failure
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
