package e2e

import (
	"net/http"
	"os"
	"regexp"
	"testing"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
)

// scrapeLoop returns the histogram of the autoscaler's whole loop.
func scrapeLoop(t *testing.T, url string) *dto.Histogram {
	t.Helper()
	response, err := http.DefaultClient.Do(must(http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)))
	check(t, err)
	defer func() { check(t, response.Body.Close()) }()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families := must(parser.TextToMetricFamilies(response.Body))
	for _, series := range families["cluster_autoscaler_function_duration_seconds"].GetMetric() {
		if series.GetLabel()[0].GetValue() == "main" {
			return series.GetHistogram()
		}
	}
	t.Fatal("the autoscaler's metrics have no main function")
	return nil
}

func TestTheLoopFiguresAgreeWithTheAutoscalersMetrics(t *testing.T) {
	withAutoscaler(t, func(t *testing.T, flags []string) {
		// With a minute between scans, the loop stands still once the pod runs, so both scrapes see the same loops.
		run := simulate(t, scenario(t, "{name: pool, maxSize: 3, backend: kwok, node: {resources: {cpu: 4}}}", `
autoscalerFlags: [--scan-interval=1m, --frequent-loops-enabled]
goals: [{p99Loop: 1m, autoscalerMemory: 4Gi, p95PodWait: 5m}]
steps: [{apply: [work.yaml], in: [web]}, {expect: {running: 1}, within: 3m}, {wait: 5s}]`,
			map[string]string{"work.yaml": deployment("work", 1, "cpu: 1")}), append(flags, "--keep")...)
		run.awaitOutput("stays up")
		loop := scrapeLoop(t, regexp.MustCompile(`http://\S+/metrics`).FindString(run.output()))
		check(t, run.Process.Signal(os.Interrupt))
		stats := run.report(0, "p99 loop").AutoscalerStats

		equal(t, "loops", int64(loop.GetSampleCount()), *stats.Loops)
		equal(t, "the mean loop", loop.GetSampleSum()/float64(loop.GetSampleCount()), *stats.MeanLoopSeconds)
		lower := 0.0
		for _, bucket := range loop.GetBucket() {
			if float64(bucket.GetCumulativeCount()) < 0.99*float64(loop.GetSampleCount()) {
				lower = bucket.GetUpperBound()
			} else if p99 := *stats.P99LoopSeconds; p99 <= lower || p99 > bucket.GetUpperBound() {
				t.Errorf("got a p99 of %v, want it between %v and %v", p99, lower, bucket.GetUpperBound())
			}
		}
		if stats.Version == "" || *stats.CPUSeconds <= 0 || *stats.PeakMemoryBytes < 10<<20 || *stats.APIRequests <= 0 {
			t.Errorf("got the version %q and the figures %+v, want all of them", stats.Version, stats.Statistics())
		}
	})
}

func TestAPodThatWasChargedAndNeverStoredDoesNotStallARun(t *testing.T) {
	t.Parallel()
	// Without the recount, the second pod would come only with the quota controller's resync, after 5 minutes.
	run := simulate(t, scenario(t, "{name: pool, maxSize: 1, backend: kwok, node: {resources: {cpu: 4}}}", `
steps:
- {apply: [quota.yaml, one.yaml], in: [web]}
- {expect: {running: 1}, within: 2m}
- {name: the test charges the quota, expect: {running: 2}, within: 2m}`, map[string]string{
		"quota.yaml": quotaIn("web", "pods: 2"),
		"one.yaml":   deployment("work", 1, "cpu: 1"),
	}))
	run.awaitOutput("Step 3")
	client := run.world().client
	quotas := client.CoreV1().ResourceQuotas("web")
	check(t, retry.RetryOnConflict(retry.DefaultRetry, func() error {
		quota := &must(quotas.List(t.Context(), metav1.ListOptions{})).Items[0]
		quota.Status.Used[corev1.ResourcePods] = resource.MustParse("2")
		_, err := quotas.UpdateStatus(t.Context(), quota, metav1.UpdateOptions{})
		return err
	}))
	deployments := client.AppsV1().Deployments("web")
	scale := must(deployments.GetScale(t.Context(), "work", metav1.GetOptions{}))
	scale.Spec.Replicas = 2
	scale.ResourceVersion = ""
	must(deployments.UpdateScale(t.Context(), "work", scale, metav1.UpdateOptions{}))
	run.report(0)
}
