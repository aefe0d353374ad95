package support

import (
	"fmt"
	"strings"

	"github.com/quotamark/quotamark/internal/display"
)

// StrictError returns the error that --strict fails with, given the counts of what is not simulated and the warnings
// about bad input. It returns nil if both are empty.
func StrictError(unplayed map[string]int, badInput []string) error {
	var causes []string
	if len(unplayed) > 0 {
		causes = append(causes, "these are not simulated: "+display.ByKind(unplayed))
	}
	if len(badInput) > 0 {
		causes = append(causes, display.Plural(len(badInput), "warning")+" about bad input, such as: "+badInput[0])
	}
	if len(causes) == 0 {
		return nil
	}
	return fmt.Errorf("--strict: %s", strings.Join(causes, "; "))
}
