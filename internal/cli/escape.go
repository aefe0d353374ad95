package cli

import (
	"fmt"
	"io"
	"unicode"
	"unicode/utf8"
)

// escapingWriter keeps text quoted from a user's file from controlling the terminal. It writes every control character
// except newline and tab as an escape such as \u001b, which inside a JSON string still means the same character.
// Invalid UTF-8 is escaped too, so a write must not end in the middle of a character.
type escapingWriter struct{ io.Writer }

func (w escapingWriter) Write(text []byte) (int, error) {
	escaped := make([]byte, 0, len(text))
	for rest := text; len(rest) > 0; {
		r, size := utf8.DecodeRune(rest)
		switch {
		case r == utf8.RuneError && size == 1:
			escaped = fmt.Appendf(escaped, `\x%02x`, rest[0])
		case controlsTerminal(r):
			escaped = fmt.Appendf(escaped, `\u%04x`, r)
		default:
			escaped = append(escaped, rest[:size]...)
		}
		rest = rest[size:]
	}
	if _, err := w.Writer.Write(escaped); err != nil {
		return 0, err
	}
	return len(text), nil
}

// controlsTerminal reports whether r is a control character other than newline and tab, or changes text direction.
func controlsTerminal(r rune) bool {
	if r <= unicode.MaxLatin1 {
		return unicode.IsControl(r) && r != '\n' && r != '\t'
	}
	return unicode.Is(unicode.Bidi_Control, r)
}
