// Package typo finds what a misspelt word was meant to be.
package typo

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the candidate that word is most likely a typo for, or "".
func Nearest(word string, candidates []string) string {
	if len(word) > 64 {
		return ""
	}
	best, bestDistance := "", 2
	if len(word) > 6 {
		bestDistance = 3
	}
	word = strings.ToLower(word)
	for _, candidate := range candidates {
		lower := strings.ToLower(candidate)
		distance := levenshtein.ComputeDistance(word, lower)
		if distance == 2 && slices.Equal(letters(word), letters(lower)) {
			distance = 1 // two letters swapped
		}
		if distance < bestDistance {
			best, bestDistance = candidate, distance
		}
	}
	return best
}

func letters(word string) []byte { return slices.Sorted(slices.Values([]byte(word))) }
