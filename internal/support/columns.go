package support

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// TraceFields says which of a job's attributes are supplied by the trace columns that are read.
type TraceFields struct{ RunTime, CPU, Memory, GPUs, GPUType bool }

// CheckColumn returns a finding for an unread column of a trace, if its heading suggests that it could change the
// result. A column is never harmless if it may hold an attribute that no other column supplies. For example, gpu_limit
// is harmless beside a column gpus, and is a finding without one.
func (t Target) CheckColumn(file, heading string, read TraceFields) []Finding {
	words := wordsOf(heading)
	mayHoldMissingField := read.lacksFieldIn(words)
	if words.hasAny(gpuWords+cpuWords) && words.hasAny(timeUnitWords) {
		// A product such as gpu_hours records what the job used, and not what it requested.
		words = append(words, "usage")
	}
	for row := range rows {
		isHarmless := t.levelOf(row) != Unplayed
		if !words.hasAny(row.Columns) || (isHarmless && mayHoldMissingField) {
			continue
		}
		if isHarmless {
			return nil
		}
		const format = "%s: the column %q is not read, so %s; name it under columns in the step, or remove it"
		warning := fmt.Sprintf(format, file, heading, row.Note)
		return []Finding{{Name: "column " + heading, Subject: file, Warning: warning}}
	}
	return nil
}

// lacksFieldIn reports whether a heading suggests an attribute that the columns which are read do not supply.
func (read TraceFields) lacksFieldIn(words headingWords) bool {
	isAboutGPUs := words.hasAny(gpuWords)
	return (!read.RunTime && words.hasAny(outcomeTimes+waitWords)) ||
		(!read.CPU && words.hasAny(cpuWords)) ||
		(!read.Memory && !isAboutGPUs && words.hasAny(memoryWords)) ||
		(!read.GPUs && isAboutGPUs) ||
		(!read.GPUType && isAboutGPUs && words.hasAny("name model type kind product"))
}

// headingWords is a heading, split into words in lower case.
type headingWords []string

// hasAny reports whether any of the words is in a list, which has the form of Row.Columns.
func (words headingWords) hasAny(list string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return listMatches(list, word) })
}

var (
	wordInHeading = regexp.MustCompile(`[A-Z]+[a-z]*|[a-z]+`)
	// affixed strips a common prefix from a word and splits off the suffix "time", as in ncpus or walltime.
	affixed = regexp.MustCompile(`^(?:n|num|req|alloc|max|ave|total)?(.+?)(times?)?$`)
)

// wordsOf splits a heading such as gpu_num, ReqMem or starttime into lower-case words. It returns each word both whole
// and without its prefix and suffix, since the right split is not known.
func wordsOf(heading string) (words headingWords) {
	for _, word := range wordInHeading.FindAllString(heading, -1) {
		word = strings.ToLower(word)
		words = append(words, word, strings.TrimPrefix(word, "num"))
		words = append(words, affixed.FindStringSubmatch(word)[1:]...)
	}
	return words
}
