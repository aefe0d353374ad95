package support

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// TraceFields says which facts about a job the columns that are read supply.
type TraceFields struct{ RunTime, CPU, Memory, GPUs, GPUType bool }

// Column checks a column of a trace that is not read. A column is never harmless if it may hold a fact that no
// other column supplies: gpu_limit is harmless beside gpus, and is counted without it.
func (t Target) Column(file, heading string, read TraceFields) []Finding {
	words := wordsOf(heading)
	mayHoldMissingField := read.lacksFieldIn(words)
	if words.hasAny(gpuWords+cpuWords) && words.hasAny(timeUnitWords) {
		// A product such as gpu_hours is what the job has used.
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

// lacksFieldIn reports whether a heading suggests a fact that the columns which are read do not supply.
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

// hasAny takes a list in the form of Row.Columns.
func (words headingWords) hasAny(list string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return lists(list, word) })
}

var (
	wordInHeading = regexp.MustCompile(`[A-Z]+[a-z]*|[a-z]+`)
	// A prefix or a suffix may be joined to a word, as in NCPUS, numgpus or walltime.
	affixed = regexp.MustCompile(`^(?:n|num|req|alloc|max|ave|total)?(.+?)(times?)?$`)
)

// wordsOf splits a heading such as gpu_num, ReqMem or starttime into words in lower case, in every likely way.
func wordsOf(heading string) (words headingWords) {
	for _, word := range wordInHeading.FindAllString(heading, -1) {
		word = strings.ToLower(word)
		words = append(words, word, strings.TrimPrefix(word, "num"))
		words = append(words, affixed.FindStringSubmatch(word)[1:]...)
	}
	return words
}
