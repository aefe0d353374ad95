package ledger

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
)

// A node's name ends in a base-36 number with a fixed count of digits.
const (
	suffixDigits = 8
	// suffixCount is the number of distinct suffixes.
	suffixCount = 36 * 36 * 36 * 36 * 36 * 36 * 36 * 36
)

// NewNames returns count consecutive node names for a group, from a random start. The ledger stores them as one run,
// however many they are.
func NewNames(group string, count int) []string {
	return consecutiveNames(group+"-", rand.Int64N(suffixCount-int64(count)), count)
}

// NamesFrom returns count consecutive node names from a given start, for callers that need the same names each time.
func NamesFrom(group string, first, count int) []string {
	return consecutiveNames(group+"-", int64(first), count)
}

// consecutiveNames returns count names, each of which is prefix and a zero-padded base-36 number, starting at first.
func consecutiveNames(prefix string, first int64, count int) []string {
	names := make([]string, count)
	for i := range names {
		number := strconv.FormatInt(first+int64(i), 36)
		names[i] = prefix + strings.Repeat("0", max(suffixDigits-len(number), 0)) + number
	}
	return names
}

// splitName splits a name into its prefix and the number in its suffix. ok is false if the name does not end in
// suffixDigits lower-case base-36 digits.
func splitName(name string) (prefix string, number int64, ok bool) {
	if len(name) < suffixDigits {
		return "", 0, false
	}
	prefix, suffix := name[:len(name)-suffixDigits], name[len(name)-suffixDigits:]
	parsed, err := strconv.ParseUint(suffix, 36, 63)
	return prefix, int64(parsed), err == nil && suffix == strings.ToLower(suffix)
}

// compress sorts names, and replaces each sequence of consecutive ones with a run: the first name, a plus sign and how
// many follow it. For example, "g-00000001+2" stands for three names.
func compress(names []string) (runs []string) {
	names = slices.Sorted(slices.Values(names))
	for len(names) > 0 {
		prefix, first, ok := splitName(names[0])
		length := 1
		for ; ok && length < len(names); length++ {
			if p, number, ok := splitName(names[length]); !ok || p != prefix || number != first+int64(length) {
				break
			}
		}
		if length == 1 {
			runs = append(runs, names[0])
		} else {
			runs = append(runs, fmt.Sprintf("%s+%d", names[0], length-1))
		}
		names = names[length:]
	}
	return runs
}

// expand is the reverse of compress. It subtracts the length of each run from *budget, and fails on a run that is
// malformed or exceeds the budget.
func expand(runs []string, budget *int) (names []string, _ error) {
	for _, text := range runs {
		name, following, isRun := strings.Cut(text, "+")
		if !isRun {
			names = append(names, name)
			continue
		}
		prefix, first, ok := splitName(name)
		count, err := strconv.Atoi(following)
		if !ok || err != nil || count < 0 || count >= *budget {
			return nil, fmt.Errorf("%q is not a name with a count that this release can hold", text)
		}
		*budget -= count + 1
		names = append(names, consecutiveNames(prefix, first, count+1)...)
	}
	return names, nil
}
