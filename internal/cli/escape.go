package cli

import (
	"fmt"
	"io"
	"unicode"
	"unicode/utf8"
)

// escapingWriter keeps the text of a user's file from controlling the terminal. It writes each control character but
// a line break and a tab as \u001b and the like, which within JSON is still the same character.
// A write must not end inside a character.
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

func controlsTerminal(r rune) bool {
	if r <= unicode.MaxLatin1 {
		return unicode.IsControl(r) && r != '\n' && r != '\t'
	}
	return unicode.Is(unicode.Bidi_Control, r)
}
