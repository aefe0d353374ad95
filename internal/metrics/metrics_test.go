package metrics

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/quotamark/quotamark/internal/testing/fake"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/quotaguard/gate"
)

// scrape returns the text that Prometheus would read.
func scrape(t *testing.T, m *prometheus.Registry) string {
	response := httptest.NewRecorder()
	handler := promhttp.HandlerFor(m, promhttp.HandlerOpts{})
	handler.ServeHTTP(response, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil))
	return response.Body.String()
}

func TestAQueueOfAnyPlatformIsExportedAsAQueue(t *testing.T) {
	footprint := func(apiVersion, kind, namespace, flavor string) quotaguard.Footprint {
		object := corev1.ObjectReference{APIVersion: apiVersion, Kind: kind, Namespace: namespace, Name: "q"}
		return quotaguard.Footprint{
			Quota: &quotaguard.Quota{Object: object}, Flavor: flavor,
			Key: "cpu", Hard: resource.MustParse("8"), Used: resource.MustParse("500m"),
		}
	}
	m := prometheus.NewRegistry()
	m.MustRegister(prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		gauges(out).setLimits(nil, []quotaguard.Footprint{
			footprint("v1", "ResourceQuota", "team", ""),
			footprint("kueue.x-k8s.io/v1beta2", "ClusterQueue", "", "a100"),
			footprint("scheduling.volcano.sh/v1beta1", "Queue", "", ""),
			footprint("scheduling.run.ai/v2", "Queue", "", ""),
		})
	}))
	testcheck.Contains(t, "the metrics", scrape(t, m),
		`quotamark_quota_limit{kind="ResourceQuota",namespace="team",quota="q",resource="cpu"} 8`,
		`quotamark_queue_limit{flavor="a100",kind="ClusterQueue",queue="q",resource="cpu"} 8`,
		`quotamark_queue_footprint{flavor="",kind="Queue",queue="q",resource="cpu"} 0.5`,
		`quotamark_queue_footprint{flavor="",kind="KAIQueue",queue="q",resource="cpu"} 0.5`)
}

func TestDecisionsAreCountedByOutcome(t *testing.T) {
	refusal := &quotaguard.RefusalError{Limit: quotaguard.Limit{Rule: quotaguard.Ceiling}}
	for name, c := range map[string]struct {
		err  error
		want []string
	}{
		"a grant": {nil, []string{
			`quotamark_grants_total{group="g"} 1`,
			`quotamark_granted_nodes_total{group="g"} 3`,
			`quotamark_refusals_total{group="g",reason="ceiling"} 0`,
		}},
		"a refusal by a rule": {refusal, []string{
			`quotamark_grants_total{group="g"} 0`,
			`quotamark_granted_nodes_total{group="g"} 0`,
			`quotamark_refusals_total{group="g",reason="ceiling"} 1`,
		}},
		"a request to a standby": {fmt.Errorf("group g: %w", gate.ErrNotLeader), []string{
			`quotamark_refusals_total{group="g",reason="notLeader"} 1`,
			`quotamark_refusals_total{group="g",reason="error"} 0`,
		}},
		"any other error": {errors.New("broken"), []string{
			`quotamark_refusals_total{group="g",reason="notLeader"} 0`,
			`quotamark_refusals_total{group="g",reason="error"} 1`,
		}},
	} {
		t.Run(name, func(t *testing.T) {
			m := prometheus.NewRegistry()
			observer := RegisterCounters(m)
			groups := []quotaguard.GroupVerdict{{Name: "g"}}
			observer.Refreshed(gate.Reading{Verdict: &quotaguard.Verdict{Groups: groups}})
			observer.Decided("g", 3, c.err)
			testcheck.Contains(t, "the metrics", scrape(t, m), c.want...)
		})
	}
}

// The group has one node of 4 cores under a quota of 20, so four more fit. No Refresh is ever called.
func TestGaugesShowTheClusterAtTheScrape(t *testing.T) {
	for name, c := range map[string]struct {
		leading   bool
		quotasErr error
		want      []string
	}{
		"on the leader": {true, nil, []string{
			`quotamark_leader 1`,
			`quotamark_source_up{source="core"} 1`,
			`quotamark_group_size{group="g"} 1`,
			`quotamark_group_headroom{group="g"} 4`,
			`quotamark_quota_footprint{kind="ResourceQuota",namespace="a",quota="quota",resource="cpu"} 4`,
			`quotamark_quota_limit{kind="ResourceQuota",namespace="a",quota="quota",resource="cpu"} 20`,
			`quotamark_quota_used{kind="ResourceQuota",namespace="a",quota="quota",resource="cpu"} 0`,
			`quotamark_quota_limit{kind="ResourceQuota",namespace="b",quota="quota",resource="cpu"} 8`,
			`quotamark_budget_used{budget="spend",resource="pricePerHour"} 2.5`,
			`quotamark_budget_limit{budget="spend",resource="pricePerHour"} 32.77`,
			`quotamark_observing 0`,
		}},
		"on a standby": {false, nil, []string{`quotamark_leader 0`, `quotamark_group_size{group="g"} 1`}},
		"while the quotas cannot be read": {true, errors.New("broken"), []string{
			`quotamark_source_up{source="core"} 0`,
			`quotamark_group_headroom{group="g"} 0`,
		}},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := fake.New()
			group := fake.Group("g", "a")
			group.Price = 2.5
			limits := corev1.ResourceList{nodegroup.PricePerHour: resource.MustParse("32.77")}
			group.Budgets = []*nodegroup.Budget{{Name: "spend", Limits: limits}}
			cluster.SetQuota("a", 20)
			cluster.SetQuota("b", 8)
			cluster.SetNode(group.Template("g-1"))
			guard, err := gate.New(gate.Config{
				Access: cluster.Access(), Groups: []*nodegroup.Spec{group}, Backends: cluster.Backends(),
			})
			testcheck.NoError(t, err)
			testcheck.NoError(t, guard.Start(t.Context()))
			cluster.Fail(fake.ReadQuotas, c.quotasErr)

			m := prometheus.NewRegistry()
			m.MustRegister(Collector{Peek: guard.Peek, Leading: func() bool { return c.leading }})
			// The newlines keep a value from matching a longer one, or a line of help.
			text := scrape(t, m)
			for _, line := range c.want {
				testcheck.Contains(t, "the metrics", text, "\n"+line+"\n")
			}
		})
	}
}
