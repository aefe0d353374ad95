package trace

import (
	"fmt"
	"testing"
	"time"

	"github.com/quotamark/quotamark/internal/testcheck"
	"github.com/quotamark/quotamark/internal/testfiles"
)

func TestTheOutputOfSacct(t *testing.T) {
	const day = "2026-06-01T"
	got := read(t, `JobID|JobName|Account|Submit|Start|End|Elapsed|NNodes|ReqTRES|AllocTRES|State
12|a "b|Vision|`+day+`09:00:00|`+day+`09:30:00|2026-06-02T11:30:00|1-02:00:00|2|cpu=1|`+
		`cpu=16,gres/gpu:a100=4,gres/gpu=4,mem=208G,node=2|COMPLETED
12.batch|batch|Vision|`+day+`09:30:00|`+day+`09:30:00|Unknown|1-02:00:00|1||cpu=8,node=1|COMPLETED
13|c|speech|`+day+`09:01:00|None|`+day+`09:05:00|00:00|1|cpu=1||CANCELLED by 7
14_2|d|speech|`+day+`09:02:00|`+day+`09:02:00|Unknown|01:30|1|cpu=1|cpu=2,gres/gpu:t4=1,mem=512,node=1|RUNNING
`, Options{})
	testcheck.Equal(t, "jobs", []Job{
		{"vision", "12", 0, 26 * time.Hour, 2, 8000, 104 << 30, 4, "a100", 0, ""},
		{"speech", "14-2", 2 * time.Minute, 90 * time.Second, 1, 2000, 512 << 20, 1, "t4", 0, ""},
	}, got.Jobs)
	testcheck.Contains(t, "warnings", fmt.Sprint(got.Warnings),
		"are steps of jobs, and not jobs are left out: 1, such as 12.batch", "no run time are left out: 1, such as 13")
}

func TestSacctWithTooFewColumnsGivesTheCommand(t *testing.T) {
	for _, text := range []string{
		"JobID|Account|AllocTRES\n1|a|cpu=1", "JobID|Account|Submit|Elapsed\n1|a|0|1", "JobID  Account  ReqTRES\n",
	} {
		_, err := Read(testfiles.One(t, "jobs.txt", text), Options{})
		testfiles.WantError(t, err, " with "+sacctCommand)
	}
}
