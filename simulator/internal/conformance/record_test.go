package conformance

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

// A record has a file for each cluster, and in it a line for each example: its seed, its digest and its outcome.

func (s *suite) recordFile(cluster int) string {
	return filepath.Join("testdata", fmt.Sprint(s.name, "-", cluster, ".txt"))
}

// readRecord returns the recorded outcomes by digest.
func (s *suite) readRecord(t *testing.T) map[string]outcome {
	t.Helper()
	outcomes := map[string]outcome{}
	for n := range s.seeds / s.perCluster {
		text, err := os.ReadFile(s.recordFile(n))
		testcheck.NoError(t, err)
		for line := range strings.Lines(string(text)) {
			fields := strings.SplitN(strings.TrimSpace(line), " ", 3)
			outcomes[fields[1]] = strings.Split(fields[2], " | ")
		}
	}
	return outcomes
}

func (s *suite) writeRecord(t *testing.T, cluster int, examples []example, outcomes []outcome) {
	t.Helper()
	var text []byte
	for i, e := range examples {
		text = fmt.Appendln(text, cluster*s.perCluster+i, digest(s.settingsOf(cluster), e), outcomes[i])
	}
	testcheck.NoError(t, os.WriteFile(s.recordFile(cluster), text, 0o600))
}
