package support

import "k8s.io/apimachinery/pkg/util/sets"

// Finding is one occurrence of something that is not simulated and could change the result.
type Finding struct {
	// Name is the same for all occurrences: a kind, a kind and a field, a key, a flag, a column or a Case.
	Name string
	// Subject identifies where it occurs, such as an object. A subject counts once under each name.
	Subject string
	// Warning says where it is, and what is lost.
	Warning string
}

// Tally counts findings by name. The zero value is ready to use.
type Tally struct {
	// Counts holds the number of subjects under each name.
	Counts map[string]int
	// Warnings holds the warning of the first finding under each name.
	Warnings []string

	// seen holds the name and subject of each finding that has been counted.
	seen sets.Set[[2]string]
}

// Add counts the findings that it has not seen before, and returns the warnings that this added to Warnings.
func (t *Tally) Add(findings ...Finding) (added []string) {
	known := len(t.Warnings)
	for _, finding := range findings {
		key := [2]string{finding.Name, finding.Subject}
		if t.seen.Has(key) {
			continue
		}
		if t.seen == nil {
			t.seen = sets.New[[2]string]()
			t.Counts = map[string]int{}
		}
		t.seen.Insert(key)
		t.Counts[finding.Name]++
		if t.Counts[finding.Name] == 1 {
			t.Warnings = append(t.Warnings, finding.Warning)
		}
	}
	return t.Warnings[known:]
}
