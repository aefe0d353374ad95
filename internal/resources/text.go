package resources

import (
	"bytes"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Text is a quantity that is yet to be parsed. Unlike a resource.Quantity, a bad one does not stop the decoding of its
// object, and the later error can name its field.
type Text string

// UnmarshalJSON stores any JSON value without its quotes, and leaves validation to Parse.
func (t *Text) UnmarshalJSON(data []byte) error {
	*t = Text(bytes.Trim(data, `" `))
	return nil
}

// Parse parses the quantity, and rejects a negative one.
func (t Text) Parse() (resource.Quantity, error) {
	quantity, err := Parse(string(t))
	if err == nil && quantity.Sign() < 0 {
		return quantity, fmt.Errorf("%s is negative; a quantity must be 0 or more", t)
	}
	return quantity, err
}

// TextList is a ResourceList that is yet to be parsed.
type TextList map[corev1.ResourceName]Text

// Parse parses every quantity of the list. Its error names the first bad one as field[resource].
func (l TextList) Parse(field string) (corev1.ResourceList, error) {
	list := make(corev1.ResourceList, len(l))
	for _, name := range slices.Sorted(maps.Keys(l)) {
		quantity, err := l[name].Parse()
		if err != nil {
			return nil, fmt.Errorf("%s[%s]: %w", field, name, err)
		}
		list[name] = quantity
	}
	return list, nil
}

var (
	// bytesUnit matches a size with a unit that Kubernetes does not accept, such as 16GB.
	bytesUnit = regexp.MustCompile(`^([0-9.]+) ?([kKmMgGtTpP])[iI]?[bB]?$`)
	// hugeExponent matches exponents that are rejected unparsed, since parsing 1e999999999 would take hours.
	hugeExponent = regexp.MustCompile(`[eE][-+]?[0-9]{3,}$`)
)

// Parse parses a Kubernetes quantity. Its error suggests what was meant.
func Parse(text string) (resource.Quantity, error) {
	// Kubernetes reads a bare unit or sign as 0, which nobody means.
	isHuge := len(text) >= 64 || (strings.ContainsAny(text, "eE") && hugeExponent.MatchString(text))
	if strings.ContainsAny(text, "0123456789") && !isHuge {
		if value, err := resource.ParseQuantity(text); err == nil {
			return value, nil
		}
	}
	hint := "one such as 2, 500m or 16Gi"
	if m := bytesUnit.FindStringSubmatch(text); m != nil {
		binary := m[1] + strings.ToUpper(m[2])
		hint = fmt.Sprintf("%si (powers of 1024) or %s (powers of 1000)", binary, strings.Replace(binary, "K", "k", 1))
	}
	return resource.Quantity{}, fmt.Errorf("%.60q is not a quantity; write %s", text, hint)
}
