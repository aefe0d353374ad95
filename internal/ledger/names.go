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
	digits  = 8
	numbers = 36 * 36 * 36 * 36 * 36 * 36 * 36 * 36
)

// NewNames returns consecutive names from a random start. They take the room of
// one in the ledger, however many they are.
func NewNames(group string, count int) []string {
	return run(group+"-", rand.Int64N(numbers-int64(count)), count)
}

// NamesFrom is NewNames from a given start, for a run that must be the same each time.
func NamesFrom(group string, first, count int) []string { return run(group+"-", int64(first), count) }

func run(prefix string, first int64, count int) []string {
	names := make([]string, count)
	for i := range names {
		number := strconv.FormatInt(first+int64(i), 36)
		names[i] = prefix + strings.Repeat("0", max(digits-len(number), 0)) + number
	}
	return names
}

// split returns ok false for a name that does not end in such a number.
func split(name string) (prefix string, number int64, ok bool) {
	if len(name) < digits {
		return "", 0, false
	}
	prefix, suffix := name[:len(name)-digits], name[len(name)-digits:]
	parsed, err := strconv.ParseUint(suffix, 36, 63)
	return prefix, int64(parsed), err == nil && suffix == strings.ToLower(suffix)
}

// compress writes consecutive names as the first, a plus sign and how many follow it.
func compress(names []string) (runs []string) {
	names = slices.Sorted(slices.Values(names))
	for len(names) > 0 {
		prefix, first, ok := split(names[0])
		length := 1
		for ; ok && length < len(names); length++ {
			if p, number, ok := split(names[length]); !ok || p != prefix || number != first+int64(length) {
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

// expand is the reverse of compress. left is how many more names the runs may expand to, and it is counted down.
func expand(runs []string, left *int) (names []string, _ error) {
	for _, text := range runs {
		name, following, isRun := strings.Cut(text, "+")
		if !isRun {
			names = append(names, name)
			continue
		}
		prefix, first, ok := split(name)
		count, err := strconv.Atoi(following)
		if !ok || err != nil || count < 0 || count >= *left {
			return nil, fmt.Errorf("%q is not a name with a count that this release can hold", text)
		}
		*left -= count + 1
		names = append(names, run(prefix, first, count+1)...)
	}
	return names, nil
}
