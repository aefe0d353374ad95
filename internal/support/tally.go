package support

import "k8s.io/apimachinery/pkg/util/sets"

// Finding is one occurrence of something that is unplayed.
type Finding struct {
	// Name is the same for all occurrences: a kind, a kind and a field, a key, a flag, a column or a Case.
	Name string
	// Subject is what has it, such as an object. A subject counts once under each name.
	Subject string
	// Warning says where it is, and what is lost.
	Warning string
}

// Tally counts findings. The zero value is ready.
type Tally struct {
	// Counts holds the number of subjects under each name.
	Counts map[string]int
	// Warnings holds that of the first finding under each name.
	Warnings []string

	seen sets.Set[[2]string]
}

// Add counts some findings, and returns the warnings that they have added.
func (t *Tally) Add(findings ...Finding) (added []string) {
	known := len(t.Warnings)
	for _, finding := range findings {
		key := [2]string{finding.Name, finding.Subject}
		if t.seen.Has(key) {
			continue
		}
		if t.seen == nil {
			t.seen, t.Counts = sets.New[[2]string](), map[string]int{}
		}
		t.seen.Insert(key)
		if t.Counts[finding.Name]++; t.Counts[finding.Name] == 1 {
			t.Warnings = append(t.Warnings, finding.Warning)
		}
	}
	return t.Warnings[known:]
}
