package trace

import (
	"fmt"
	"testing"
	"time"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
)

const swfLog = `; Version: 2.2
;
  1   100  5  3600  96 -1   -1  96 7200 1048576  1   3  2 -1  1 -1 -1 -1
  2   700  0    60  -1 -1 2048   4   -1      -1  0   4 -1 -1  1 -1  1 10
  3   800 -1    -1  -1 -1   -1   4   -1      -1  5   4  2 -1  1 -1 -1 -1
  1   100  5  1800  96 -1   -1  96 7200      -1  2   3  2 -1  1 -1 -1 -1
`

func TestTheStandardWorkloadFormat(t *testing.T) {
	options := Options{NodeCores: 64, NodeMemory: 256 << 30}
	got := read(t, swfLog, options)
	testcheck.Equal(t, "jobs", []Job{
		{"group-2", "job-1", 0, time.Hour, 2, 48_000, 48 << 30, 0, "", 0, "", nil},
		{"user-4", "job-2", 10 * time.Minute, time.Minute, 1, 4000, 8 << 20, 0, "", 0, "", nil},
	}, got.Jobs)
	testcheck.Contains(t, "notes", fmt.Sprint(got.Notes), "not jobs are left out: 1", "no run time are left out: 1")
	testcheck.Equal(t, "unplayed", []string{"job that waits for another"}, unplayedIn(got))

	options.NodeMemory = 32 << 30
	testcheck.Equal(t, "pods on nodes with little memory", 3, read(t, swfLog, options).Jobs[0].Pods)
}

func TestABadLogNamesTheLine(t *testing.T) {
	for text, want := range map[string]string{
		swfLog + "4 900 0 60\n":                                   "jobs.swf:7: the line has 4 fields",
		swfLog + "4 900 0 1h 1 -1 -1 1 -1 -1 1 1 1 -1 1 -1 -1 -1": `jobs.swf:7: field 4: want a number`,
	} {
		_, err := Read(testfiles.One(t, "jobs.swf", text), Options{NodeCores: 64, NodeMemory: 1 << 40})
		testfiles.WantError(t, err, want)
	}
}
