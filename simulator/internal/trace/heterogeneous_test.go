package trace

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/quotamark/quotamark/internal/support"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
)

const partsHeader = "JobID|Account|Submit|ElapsedRaw|AllocTRES\n"

func TestAHeterogeneousJobKeepsTheSizeOfEachPart(t *testing.T) {
	want := []Job{{Namespace: "a", Name: "31", Duration: 10 * time.Minute, Pods: 3, GPUs: 4, Parts: []Part{
		{Pods: 1, MilliCPU: 2000, Memory: 1 << 30}, {Pods: 2, MilliCPU: 6000, GPUs: 4, GPUType: "t4"},
	}}}
	for format, text := range map[string]string{
		"a table": partsHeader + "31+0|a|0|600|cpu=2,mem=1G\n31+0.batch|a|0|600|cpu=2\n" +
			"31+1|a|0|598|cpu=12,node=2,gres/gpu:t4=4",
		"JSON": `{"jobs": [
{"job_id": 31, "het": {"job_id": 31}, "account": "a", "time": {"submission": 900, "start": 900, "elapsed": 600},
 "tres": {"allocated": [{"type": "cpu", "count": 2}, {"type": "mem", "count": 1024}]}},
{"job_id": 32, "het": {"job_id": 31}, "account": "a", "time": {"submission": 900, "start": 900, "elapsed": 598},
 "allocation_nodes": 2,
 "tres": {"allocated": [{"type": "cpu", "count": 12}, {"type": "gres", "name": "gpu:t4", "count": 4}]}}]}`,
	} {
		t.Run(format, func(t *testing.T) {
			got := read(t, text, Options{})
			testcheck.Equal(t, "jobs", want, got.Jobs)
			testcheck.Equal(t, "unplayed", nil, unplayedIn(got))
		})
	}
}

func TestWhichPartsAreJoined(t *testing.T) {
	for name, c := range map[string]struct {
		// rows has the id, account, submit time and run time of each row.
		rows string
		// want has the name, pods, submit time and run time of each job.
		want, wantUnplayed []string
	}{
		"another job comes between": {
			rows: "5+0|a|0|9 7+0|a|0|9 5+1|a|0|9 5+2|a|0|9", want: []string{"a/5 3 0s 9s", "a/7 1 0s 9s"},
		},
		"the last part to be submitted counts": {
			rows: "4|a|0|9 5+0|a|10|9 5+1|a|30|9", want: []string{"a/4 1 0s 9s", "a/5 2 30s 9s"},
		},
		"each run of a requeued job is a job": {
			rows: "5+0|a|0|9 5+0|a|20|300 5+1|a|0|9 5+1|a|20|300", want: []string{"a/5 2 0s 9s", "a/5 2 20s 5m0s"},
		},
		"a part ends early": {
			rows: "5+0|a|0|9 5+1|a|0|300", want: []string{"a/5 2 0s 5m0s"},
			wantUnplayed: []string{string(support.PartsThatEndApart)},
		},
		"the tenants differ": {
			rows: "5+0|a|0|9 5+1|b|0|9 5+2|a|0|9", want: []string{"a/5 2 0s 9s", "b/5 1 0s 9s"},
			wantUnplayed: []string{string(support.PartsOfSeveralTenants)},
		},
	} {
		t.Run(name, func(t *testing.T) {
			got := read(t, partsHeader+strings.ReplaceAll(c.rows+" ", " ", "|cpu=1\n"), Options{})
			var jobs []string
			for _, j := range got.Jobs {
				jobs = append(jobs, fmt.Sprintf("%s/%s %d %s %s", j.Namespace, j.Name, j.Pods, j.Submit, j.Duration))
			}
			testcheck.Equal(t, "jobs", c.want, jobs)
			testcheck.Equal(t, "unplayed", c.wantUnplayed, unplayedIn(got))
		})
	}
}

func TestTheLimitOnPodsCoversAllParts(t *testing.T) {
	_, err := Read(testfiles.One(t, "jobs.txt", partsHeader+"5+0|a|0|9|node=6000\n5+1|a|0|9|node=6000"), Options{})
	testfiles.WantError(t, err, "the parts of job 5 have more than 10000 nodes")
}
