package trace

import (
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
	"k8s.io/apimachinery/pkg/util/validation"
)

// toDNSLabel converts a text to a DNS label: in lower case, without accents, and with a dash for any other character.
// The result is empty if the text has no Latin letter or digit.
func toDNSLabel(text string) string {
	label := strings.Map(func(r rune) rune {
		if (r >= 'a' && r <= 'z') || (r >= '0' && r <= '9') {
			return r
		}
		return '-'
	}, withoutAccents(strings.ToLower(text)))
	label = strings.TrimLeft(label, "-")
	return strings.TrimRight(label[:min(len(label), validation.DNS1123LabelMaxLength)], "-")
}

// plainLetters replaces the Latin letters that Unicode does not split into a base and an accent.
var plainLetters = strings.NewReplacer(
	"ß", "ss", "æ", "ae", "œ", "oe", "ø", "o", "ł", "l", "đ", "d", "ð", "d", "þ", "th", "ı", "i")

func withoutAccents(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Mn, r) {
			return -1
		}
		return r
	}, plainLetters.Replace(norm.NFD.String(text)))
}
