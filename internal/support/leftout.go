package support

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// LeftOutAnnotation lists, as a JSON map from name to count, what an import could not copy from a cluster. A result for
// the imported files thus reports the same gaps as a result for the cluster's own dump.
const LeftOutAnnotation = "quotamark/left-out"

// maxLeftOut bounds the count under one name, since each occurrence becomes a Finding.
const maxLeftOut = 100_000

// checkLeftOut records a finding for each occurrence that the object's LeftOutAnnotation counts. A malformed annotation
// is a finding itself.
func (o *object) checkLeftOut() {
	field := o.Document().Field("metadata", "annotations", LeftOutAnnotation)
	if field == nil {
		return
	}
	var counts map[string]int
	if err := json.Unmarshal([]byte(o.Filled(field)), &counts); err != nil {
		o.add(LeftOutAnnotation, field, "the annotation "+LeftOutAnnotation+", which is not a map of counts,", "")
		return
	}
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		const format = "%s: %s was left out of the import, so %s; delete %s to accept that"
		warning := fmt.Sprintf(format, o.Location(), name, unknownEffect, o)
		for i := range min(counts[name], maxLeftOut) {
			o.findings = append(o.findings, Finding{Name: name, Subject: fmt.Sprint(o, i), Warning: warning})
		}
	}
}
