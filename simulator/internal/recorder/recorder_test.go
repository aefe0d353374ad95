package recorder

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/internal/testing/fake"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/report"
)

var began = time.Date(2026, 6, 1, 12, 0, 0, 0, time.UTC)

// run has one group, g, whose nodes have 2 GPUs. Its first step has started.
type run struct {
	*Recorder
	t   *testing.T
	out strings.Builder
}

func newRun(t *testing.T) *run {
	r := &run{t: t}
	group := builder.NodeGroup{Name: "g", MaxSize: 9, Node: builder.Node{GPU: &builder.GPU{Type: "h100", Count: 2}}}
	r.Recorder = New(&r.out, &builder.Config{NodeGroups: []builder.NodeGroup{group}}, nil)
	r.at(0, RunStarted{}, StepStarted{Name: "first"})
	return r
}

func (r *run) at(second int, events ...Event) {
	for _, event := range events {
		r.Record(began.Add(time.Duration(second)*time.Second), event)
	}
}

func (r *run) reportAt(second int) *report.Report {
	r.t.Helper()
	result, err := r.Report(began.Add(time.Duration(second) * time.Second))
	testcheck.NoError(r.t, err)
	return result
}

func node(group, name string) *corev1.Node { return (&nodegroup.Spec{Name: group}).Template(name) }

func pod(name string, phase corev1.PodPhase) *corev1.Pod {
	meta := metav1.ObjectMeta{
		Namespace: "a", Name: name, UID: types.UID(name), CreationTimestamp: metav1.NewTime(began),
	}
	return &corev1.Pod{ObjectMeta: meta, Status: corev1.PodStatus{Phase: phase}}
}

func TestNodeHoursFollowTheEventsTimes(t *testing.T) {
	r := newRun(t)
	r.at(0, NodeChanged{Node: node("g", "n1")}, NodeChanged{Node: node("other", "x")})
	r.at(1800, NodeChanged{Node: node("g", "n2")}, NodeChanged{Node: node("g", "n1")})
	testcheck.Equal(t, "Ready nodes", map[string]int{"g": 2, "": 2}, r.Census().Ready)
	r.at(3600, NodeChanged{Node: node("g", "n1"), Gone: true}, NodeChanged{Node: node("g", "unseen"), Gone: true})
	testcheck.Equal(t, "the group", &report.Group{
		Name: "g", PeakNodes: 2, FinalNodes: 1, NodeHours: 2.5, GPUHours: 5, IdleGPUHours: 5,
		Nodes: report.Series{{0, 1}, {1800, 2}, {3600, 1}},
	}, r.reportAt(7200).Groups[0])
}

func TestAPodWaitsFromItsFirstEventUntilItRuns(t *testing.T) {
	r := newRun(t)
	r.at(10, PodChanged{Pod: pod("job", corev1.PodPending)}, PodChanged{Pod: pod("stuck", corev1.PodPending)})
	r.at(11, PodChanged{Pod: pod("hollow", corev1.PodPending), Foreign: true})
	r.at(11, PodChanged{Pod: pod("hollow", corev1.PodRunning)})
	testcheck.Equal(t, "whether a pod ran, with only a foreign one", false, r.AnyPodRan())
	r.at(25, PodChanged{Pod: pod("job", corev1.PodRunning)})
	done := pod("job", corev1.PodSucceeded)
	r.at(40, PodChanged{Pod: done}, PodChanged{Pod: done, Gone: true})

	one := map[string]int{"a": 1, "": 1}
	none := map[string]int{"a": 0, "": 0}
	testcheck.Equal(t, "the census", Census{Running: none, Pending: one, Succeeded: one}, r.Census())
	want := report.WaitsOf([]float64{15})
	want.NeverStarted = 1
	testcheck.Equal(t, "waits", want, r.reportAt(50).Waits)
}

func TestStepsAndGroupEvents(t *testing.T) {
	r := newRun(t)
	r.at(2, Granted{Group: "g", Nodes: []string{"a", "b", "c"}}, Granted{Group: "unknown"})
	r.at(2, Warning("once"), Warning("once"))
	r.at(5, Refused{"g", "no room"}, StepEnded{Passed: true}, StepStarted{Name: "second"})
	// This one arrives out of order.
	r.at(4, BackedOff{"g", "refused"})
	r.at(9, Violated{report.Violation{Message: "too many"}, began.Add(2 * time.Second)}, StepEnded{})
	r.Silence()
	r.at(9, Progress("unheard"))

	result := r.reportAt(9)
	testcheck.Equal(t, "steps",
		[]report.Step{{Name: "first", Seconds: 5, Passed: true}, {Name: "second", At: 5, Seconds: 4}}, result.Steps)
	testcheck.Equal(t, "violations", []report.Violation{{At: 2, Message: "too many"}}, result.Violations)
	group := result.Groups[0]
	testcheck.Equal(t, "grants, refusals and backoffs",
		[3]int{1, 1, 1}, [3]int{group.Grants, group.Refusals, group.Backoffs})
	testcheck.Equal(t, "the output", `    0s  Step 1: first
    2s    g: granted 3 nodes
    2s    warning: once
    5s    g: refused: no room
    5s  Step 2: second
    5s    g: backed off: refused
    9s    VIOLATION: too many
`, r.out.String())
}

func TestOnlyAWarningThatPersistsIsReported(t *testing.T) {
	r := newRun(t)
	r.at(1, Sample{Findings: []quotaguard.Finding{{Text: "stands"}, {Text: "passes"}}})
	r.at(5, Sample{Findings: []quotaguard.Finding{{Text: "stands"}, {Text: "young"}}})
	r.at(6, Sample{Findings: []quotaguard.Finding{{Text: "stands"}, {Text: "at the end"}}, Last: true})
	testcheck.Equal(t, "warnings", []string{"stands", "at the end"}, r.reportAt(6).Warnings)
}

func TestWhyPodsWait(t *testing.T) {
	r := newRun(t)
	rejected := report.Waiting{Namespace: "a", Pod: "Job j", Count: 3, Reason: quotaguard.RejectedAtAdmission}
	sample := Sample{Rejected: []report.Waiting{rejected}}
	reasons := map[string]quotaguard.Reason{"new": quotaguard.NotYetTried, "old": quotaguard.NodeOnItsWay}
	for name, reason := range reasons {
		r.at(0, PodChanged{Pod: pod(name, corev1.PodPending)})
		sample.Waits = append(sample.Waits, quotaguard.Wait{Pod: &quotaguard.Pod{UID: types.UID(name)}, Reason: reason})
	}
	r.at(1, sample)
	r.at(5, AutoscalerFailing("it crashes"), sample)
	r.at(8, Sample{})
	testcheck.Equal(t, "pending pods by reason", map[string]report.Series{
		"rejected at admission":          {{1, 3}, {8, 0}},
		"node on its way":                {{1, 1}, {5, 0}},
		"autoscaler failing":             {{5, 1}, {8, 0}},
		"not yet tried by the scheduler": {{5, 1}, {8, 0}},
	}, r.reportAt(9).Pending)
}

func TestATenantKeepsItsPeaks(t *testing.T) {
	r := newRun(t)
	quota := &quotaguard.Quota{
		Object: corev1.ObjectReference{Namespace: "a", Name: "q"},
		Spec:   corev1.ResourceQuotaSpec{Hard: fake.Cores(10)},
	}
	for second, cores := range []int64{8, 4} {
		footprint := quotaguard.Footprint{
			Quota: quota, Key: "cpu", Hard: quota.Spec.Hard["cpu"], Used: fake.Cores(cores)["cpu"],
		}
		ceiling := quotaguard.Limit{Rule: quotaguard.Ceiling, Footprint: footprint}
		r.at(second, LimitsChanged{
			Quotas:     []QuotaUse{{Quota: quota, Used: KeyUsesOf(fake.Cores(cores - 1))}},
			Footprints: []quotaguard.Footprint{footprint},
			Groups:     []quotaguard.GroupVerdict{{Name: "g", Limit: ceiling, Stranded: fake.Cores(cores / 4)}},
		})
	}
	tenant := r.reportAt(2).Tenants[0]
	limit := tenant.Limits[0]
	got := []string{tenant.Kind, tenant.Name, limit.Limit, limit.PeakUsed, limit.PeakFootprint, tenant.Stranded["cpu"]}
	want := []string{"namespace", "a", "10", "7", "8", "2"}
	testcheck.Equal(t, "kind, name, limit, use, footprint and stranded", want, got)
}
