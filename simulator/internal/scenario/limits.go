package scenario

import (
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/internal/manifest"
)

// The limits on a scenario.
const (
	maxObjects = 200_000
	// maxValues bounds the memory of large objects. It lets each of maxObjects have 75 keys and values.
	maxValues = 15_000_000
	// MaxPods is the limit on the pods that one step asks for, and that a run in virtual time holds at once.
	MaxPods = 500_000
)

// checkFileSizes rejects files that together hold too many objects, before any of them is parsed.
func (s *Scenario) checkFileSizes() error {
	left := maxObjects
	for i, step := range s.Steps {
		for _, file := range step.Apply {
			// A file that is missing, or whose name has the index, is left to readObjects.
			path, err := s.locate("", file)
			if err != nil || ptr.Deref(step.Repeat, 1) <= 0 {
				continue
			}
			left -= manifest.CountAtLeast(path, left)
			if left < 0 {
				return s.tooManyObjects(i, "apply")
			}
		}
	}
	return nil
}

func (s *Scenario) tooManyObjects(step int, action string) error {
	return s.Errorf(stepField(step, action), "takes the scenario past %d objects, which is the limit", maxObjects)
}
