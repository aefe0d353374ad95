// Package typo finds what a misspelt word was meant to be.
package typo

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the candidate that word is most likely a typo for, or "" if none is close. It ignores case, and
// allows one edit, or two in a word longer than six bytes. Swapping two letters counts as one edit. Of equally close
// candidates, the first wins.
func Nearest(word string, candidates []string) string {
	// No name is this long, and the edit distance takes time in proportion to the length.
	if len(word) > 64 {
		return ""
	}
	best := ""
	bestDistance := 2 // a candidate must be closer than this
	if len(word) > 6 {
		bestDistance = 3
	}
	word = strings.ToLower(word)
	for _, candidate := range candidates {
		lower := strings.ToLower(candidate)
		distance := levenshtein.ComputeDistance(word, lower)
		if distance == 2 && slices.Equal(sortedBytes(word), sortedBytes(lower)) {
			distance = 1 // two letters swapped
		}
		if distance < bestDistance {
			best, bestDistance = candidate, distance
		}
	}
	return best
}

func sortedBytes(word string) []byte { return slices.Sorted(slices.Values([]byte(word))) }
