package server

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/quotaguard"
)

// scrape returns the text that Prometheus would read.
func scrape(t *testing.T, m *metrics) string {
	response := httptest.NewRecorder()
	m.handler().ServeHTTP(response, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil))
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
	m := newMetrics(&builder.Config{})
	m.registry.MustRegister(prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		collectFootprints(out, []quotaguard.Footprint{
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
