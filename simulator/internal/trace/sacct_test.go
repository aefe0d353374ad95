package trace

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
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
		{"vision", "12", 0, 26 * time.Hour, 2, 8000, 104 << 30, 4, "a100", 0, "", nil},
		{"speech", "14-2", 2 * time.Minute, 90 * time.Second, 1, 2000, 512 << 20, 1, "t4", 0, "", nil},
	}, got.Jobs)
	testcheck.Contains(t, "warnings", fmt.Sprint(got.Notes),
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

func TestASlurmJobsSizeFromAnyColumn(t *testing.T) {
	want := Job{Namespace: "a", Name: "1", Duration: time.Minute, Pods: 2, MilliCPU: 4000, Memory: 16 << 30, GPUs: 4}
	for headings, cells := range map[string]string{
		"AllocTRES":                                 "cpu=8,mem=32G,node=2,gres/gpu=4,gres/gpuutil=70",
		"AllocTRES|AllocGRES":                       "cpu=8,mem=32G,node=2|gpu:4",
		"NNodes|NCPUS|ReqMem|AllocGRES":             "2|8|32G|gpu:4(IDX:0,1)",
		"NNodes|AllocCPUS|ReqMem|ReqTRES":           "2|8|4096Mc|gres/gpu=4",
		"AllocNodes|NCPUS|ReqMem|AllocGRES|ReqCPUS": "2|8|16Gn|7696487:4|2",
	} {
		got := read(t, "JobID|Account|Submit|ElapsedRaw|"+headings+"\n1|a|0|60|"+cells, Options{})
		testcheck.Equal(t, headings, &Trace{Jobs: []Job{want}, Namespaces: []string{"a"}}, got)
	}
}

func TestASlurmJobIsSubmittedWhenItIsEligible(t *testing.T) {
	const day = "2026-06-01T"
	got := read(t, "JobID|Account|Submit|Eligible|ElapsedRaw|AllocTRES\n"+
		"1|a|"+day+"09:00:00|Unknown|60|cpu=1\n2|a|"+day+"09:00:00|"+day+"11:00:00|60|cpu=1", Options{})
	testcheck.Equal(t, "the second job's submission", 2*time.Hour, got.Jobs[1].Submit)
}

func TestWhatSlurmHasBeyondAJobsSizeIsNotSimulated(t *testing.T) {
	got := read(t, "JobID|Account|Submit|ElapsedRaw|AllocTRES\n1+0|a|0|9|cpu=1\n2|a|0|9|gres/shard=4", Options{})
	testcheck.Equal(t, "unplayed", []string{"job's request for another resource"}, unplayedIn(got))
}

const sacctJSON = `{"meta": {"plugin": {"type": "openapi/slurmdbd"}}, "jobs": [
{"job_id": 7, "account": "Vision", "user": "u1", "allocation_nodes": 2,
 "array": {"job_id": 5, "task_id": {"set": true, "infinite": false, "number": 2}},
 "time": {"submission": 1000, "eligible": 1600, "start": 1700, "end": 5300, "elapsed": 3600},
 "tres": {"allocated": [{"type": "cpu", "name": "", "count": 16}, {"type": "mem", "name": null, "count": 2048},
   {"type": "gres", "name": "gpu", "count": 4}, {"type": "gres", "name": "gpu:a100", "count": 4}]}},
{"job_id": 8, "account": "speech", "user": "u2", "array": {"job_id": 0, "task_id": null},
 "time": {"submission": 1000, "eligible": 0, "start": 1000, "end": 1060, "elapsed": 60},
 "tres": {"allocated": [], "requested": [{"type": "cpu", "count": 1}]}},
{"job_id": 9, "account": "speech", "time": {"submission": 1000, "start": 0, "end": 0, "elapsed": 0}}
], "errors": []}`

func TestTheOutputOfSacctAsJSON(t *testing.T) {
	got := read(t, sacctJSON, Options{})
	testcheck.Equal(t, "jobs", []Job{
		{"speech", "8", 0, time.Minute, 1, 1000, 0, 0, "", 0, "", nil},
		{"vision", "5-2", 10 * time.Minute, time.Hour, 2, 8000, 1 << 30, 4, "a100", 0, "", nil},
	}, got.Jobs)
	testcheck.Contains(t, "notes", fmt.Sprint(got.Notes), "no run time are left out: 1, such as 9")
	byUser := read(t, sacctJSON, Options{Columns: map[string]string{"tenant": "User"}})
	testcheck.Equal(t, "tenants by user", []string{"u1", "u2"}, byUser.Namespaces)

	for text, want := range map[string]string{
		sacctJSON[:600]:       "jobs[1]: not valid as the output of sacct --json",
		sacctJSON + sacctJSON: "something follows the output",
		strings.Replace(sacctJSON, `"elapsed": 60`, `"elapsed": "1m"`, 1): "jobs[1]: not valid",
	} {
		_, err := Read(testfiles.One(t, "jobs.json", text), Options{})
		testfiles.WantError(t, err, want)
	}
}

func TestATableWithStandardColumnsIsNotSaccts(t *testing.T) {
	got := read(t, "JobID,tenant,submit,duration,ncpus,memory,gpus\n1,a,0,60,4,8Gi,8", Options{})
	testcheck.Equal(t, "GPUs", 8, got.Jobs[0].GPUs)
}

func TestSacctShortensLargeCounts(t *testing.T) {
	got := read(t, "JobID|Account|Submit|ElapsedRaw|NNodes|NCPUS|NTasks\n1|a|0|60|20|1.25K|3", Options{})
	testcheck.Equal(t, "millicores of each of the 20 pods", 64_000, got.Jobs[0].MilliCPU)
	testcheck.Equal(t, "unplayed", nil, unplayedIn(got))
}

func TestSacctWithNoHeaderInAnyLayout(t *testing.T) {
	for _, text := range []string{"1|a|1775000000|1775003600|cpu=4", "1  a  2026-04-03T09:00:00 cpu=4"} {
		_, err := Read(testfiles.One(t, "jobs.txt", text), Options{})
		testfiles.WantError(t, err, "there is no header")
	}
}
