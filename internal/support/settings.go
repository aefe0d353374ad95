package support

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Flag checks a flag that the built-in loop does not follow. source says where it was given.
func (t Target) Flag(source, name, value string) []Finding {
	row := rowOfFlag(name)
	if t.RealAutoscaler || t.levelOf(row) != Unplayed || row.excepts(value) {
		return nil
	}
	const format = "%s: --%s is not simulated by the built-in loop, so %s; use --autoscaler for a real one"
	return []Finding{{Name: "--" + name, Warning: fmt.Sprintf(format, source, name, cmp.Or(row.Note, unknownEffect))}}
}

// DroppedFlag checks a flag of the configuration that a run does not pass on to its autoscaler.
func (t Target) DroppedFlag(source, name, value string) []Finding {
	row := rowOfFlag(name)
	if row.Live == Harmless || row.excepts(value) {
		return nil
	}
	const format = "%s: --%s does not reach a run's autoscaler; repeat it under the scenario's autoscalerFlags"
	return []Finding{{Name: "--" + name, Warning: fmt.Sprintf(format, source, name)}}
}

func rowOfFlag(name string) *Row {
	for row := range rows {
		if lists(row.Flags, name) {
			return row
		}
	}
	return unlisted
}

// Column checks a column of a trace that is not read. hasRunTime is set if the columns that are read say how long
// each job ran.
func (t Target) Column(file, heading string, hasRunTime bool) []Finding {
	words := wordsOf(heading)
	for row := range rows {
		if !slices.ContainsFunc(words, func(word string) bool { return lists(row.Columns, word) }) {
			continue
		}
		if row.Columns == outcomeTimes && !hasRunTime {
			continue
		}
		if t.levelOf(row) != Unplayed {
			return nil
		}
		const format = "%s: the column %q is not read, so %s; name it under columns in the step, or remove it"
		warning := fmt.Sprintf(format, file, heading, row.Note)
		return []Finding{{Name: "column " + heading, Subject: file, Warning: warning}}
	}
	return nil
}

var (
	wordInHeading = regexp.MustCompile(`[A-Z]+[a-z]*|[a-z]+`)
	// A prefix or a suffix may be joined to a word, as in NCPUS, numgpus or walltime.
	affixed = regexp.MustCompile(`^(?:n|num|req|alloc|max|ave|total)?(.+?)(times?)?$`)
)

// wordsOf splits a heading such as gpu_num, ReqMem or starttime into words in lower case, in every likely way.
func wordsOf(heading string) (words []string) {
	for _, word := range wordInHeading.FindAllString(heading, -1) {
		word = strings.ToLower(word)
		words = append(words, word, strings.TrimPrefix(word, "num"))
		words = append(words, affixed.FindStringSubmatch(word)[1:]...)
	}
	return words
}
