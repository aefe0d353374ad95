package e2e

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/yaml"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/plan"
	"github.com/quotamark/quotamark/internal/platforms/kueue"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/crds"
	"github.com/quotamark/quotamark/simulator/internal/live/process"
)

const (
	kueueSeeds  = 20
	jobsPerSeed = 10
)

// mix is queues and jobs in one namespace, in the order in which they are submitted.
type mix struct {
	name         string
	queues, jobs []string
}

func randomMix(seed uint64) mix {
	random := rand.New(rand.NewPCG(seed, 0))
	m := mix{name: fmt.Sprint("mix", seed)}
	sometimes := func(oneIn int, format string, below int) string {
		if random.IntN(oneIn) > 0 {
			return ""
		}
		return fmt.Sprintf(format, random.IntN(below))
	}
	quotas := func(canBorrow bool, most int) string {
		var flavors []string
		for _, flavor := range []string{m.name + "-a100", "t4"}[:1+random.IntN(2)] {
			gpus := fmt.Sprint("name: nvidia.com/gpu, nominalQuota: ", 2+random.IntN(most))
			if canBorrow {
				gpus += sometimes(2, ", borrowingLimit: %d", 8) + sometimes(3, ", lendingLimit: %d", 3)
			}
			flavors = append(flavors, fmt.Sprintf("{name: %s, resources: [{name: cpu, nominalQuota: %d}, {%s}]}",
				flavor, 4+random.IntN(12), gpus))
		}
		return "resourceGroups: [{coveredResources: [cpu, nvidia.com/gpu], flavors: [" +
			strings.Join(flavors, ", ") + "]}]"
	}
	m.queues = []string{
		namespace(m.name, ""),
		kueueObject("Cohort", m.name+"-top", quotas(false, 4)),
		kueueObject("Cohort", m.name+"-sub", "parentName: "+m.name+"-top, "+quotas(true, 2)),
	}
	count := 2 + random.IntN(3)
	for i := range count {
		name := fmt.Sprint(m.name, "-q", i)
		cohort := []string{"", m.name + "-top", m.name + "-top", m.name + "-sub", m.name + "-sub"}[random.IntN(5)]
		spec := "namespaceSelector: {}, " + quotas(cohort != "", 8) +
			", queueingStrategy: " + []string{"BestEffortFIFO", "StrictFIFO"}[random.IntN(3)/2]
		if cohort != "" {
			spec += ", cohortName: " + cohort
		}
		m.queues = append(m.queues, kueueObject("ClusterQueue", name, spec),
			kueueObject("LocalQueue", name+", namespace: "+m.name, "clusterQueue: "+name))
	}
	for i := range jobsPerSeed {
		labels := fmt.Sprintf("kueue.x-k8s.io/queue-name: %s-q%d", m.name, random.IntN(count)) +
			sometimes(3, ", kueue.x-k8s.io/priority-class: p%d", 2)
		selector := []string{"", "", "", "gpu: a100", "gpu: t4"}[random.IntN(5)]
		m.jobs = append(m.jobs, fmt.Sprintf(`{apiVersion: batch/v1, kind: Job,
  metadata: {name: j%d, namespace: %s, labels: {%s}},
  spec: {suspend: true, parallelism: %d, template: {spec: {restartPolicy: Never, nodeSelector: {%s},
    containers: [{name: main, image: none, resources: {limits: {cpu: %d, nvidia.com/gpu: %d}}}]}}}}`,
			i, m.name, labels, 1+random.IntN(3), selector, 1+random.IntN(2), 1+random.IntN(3)))
	}
	return m
}

func kueueObject(kind, name, spec string) string {
	return fmt.Sprintf("{apiVersion: kueue.x-k8s.io/v1beta2, kind: %s, metadata: {name: %s}, spec: {%s}}",
		kind, name, spec)
}

// queuedByPlan names the jobs that plan does not admit.
func queuedByPlan(t *testing.T, documents []string) sets.Set[string] {
	config := must(builder.Load("", nil, "0:1:pool"))
	reader := manifest.Reader{Stdin: strings.NewReader(strings.Join(documents, "\n---\n"))}
	planned, err := plan.Files(config, reader, []string{"-"})
	check(t, err)
	queued := sets.New[string]()
	for _, wait := range planned.Waiting {
		if wait.Reason == quotaguard.Queued {
			queued.Insert(wait.Namespace + "/" + strings.TrimPrefix(wait.Pod, "Job "))
		}
	}
	return queued
}

func TestAdmissionAgreesWithTheRealKueue(t *testing.T) {
	path, definitions := os.Getenv("KUEUE_BIN"), os.Getenv("KUEUE_CRDS")
	if path == "" || definitions == "" {
		t.Skip("set KUEUE_BIN to Kueue's manager, and KUEUE_CRDS to the folder of its CRDs, to run this test")
	}
	t.Parallel()
	w := bareCluster(t).bare(t)
	w.startKueue(path, definitions)

	first := must(strconv.ParseUint(cmp.Or(os.Getenv("KUEUE_SEED"), "1"), 10, 64))
	common := []string{kueueObject("ResourceFlavor", "t4", "nodeLabels: {gpu: t4}")}
	for i := range 2 {
		common = append(common, fmt.Sprintf("{apiVersion: kueue.x-k8s.io/v1beta2, kind: WorkloadPriorityClass, "+
			"metadata: {name: p%d}, value: %d}", i, i+1))
	}
	var mixes []mix
	for seed := range uint64(kueueSeeds) {
		mixes = append(mixes, randomMix(first+seed))
		common = append(common, mixes[seed].queues...)
	}
	w.apply(common...)

	// Every queue is inactive until its first flavor exists. So all jobs wait, and a second tells their ages apart.
	workloads := w.dynamic.Resource(kueue.ClusterQueueKind.Resource().GroupVersion().WithResource("workloads"))
	var jobs []string
	for i := range jobsPerSeed {
		for _, m := range mixes {
			jobs = append(jobs, m.jobs[i])
		}
		w.apply(jobs[i*kueueSeeds:]...)
		eventually(t, "Workloads", len(jobs), func() int {
			return len(must(workloads.List(t.Context(), metav1.ListOptions{})).Items)
		})
		time.Sleep(1100 * time.Millisecond)
	}
	// One mix at a time is soon decided. A second after a change, Kueue offers the jobs
	// that did not fit again, which would change the order of admission if others were still waiting.
	for _, m := range mixes {
		flavor := kueueObject("ResourceFlavor", m.name+"-a100", "nodeLabels: {gpu: a100}")
		w.apply(flavor)
		common = append(common, flavor)
		time.Sleep(1500 * time.Millisecond)
	}

	var suspended sets.Set[string]
	awaitQuiet(t, "the suspended Jobs", func() (state, problem string) {
		suspended = sets.New[string]()
		for _, job := range must(w.client.BatchV1().Jobs("").List(t.Context(), metav1.ListOptions{})).Items {
			if *job.Spec.Suspend {
				suspended.Insert(job.Namespace + "/" + job.Name)
			}
		}
		if len(suspended) == len(jobs) {
			problem = "none has been admitted"
		}
		return fmt.Sprint(len(suspended)), problem
	})
	t.Logf("Kueue has admitted %d of %d jobs", len(jobs)-len(suspended), len(jobs))
	queued := queuedByPlan(t, slices.Concat(common, jobs))
	if !suspended.Equal(queued) {
		t.Errorf("only Kueue admits %v, and only plan admits %v",
			sets.List(queued.Difference(suspended)), sets.List(suspended.Difference(queued)))
	}
}

// startKueue runs its controllers on loopback. None of its webhooks is registered.
func (w *world) startKueue(path, definitions string) {
	address := fmt.Sprint("127.0.0.1:", must(process.FreePort()))
	for _, file := range must(filepath.Glob(filepath.Join(definitions, "*.yaml"))) {
		var crd apiextensionsv1.CustomResourceDefinition
		check(w.t, yaml.Unmarshal(must(os.ReadFile(file)), &crd))
		isOld := func(version apiextensionsv1.CustomResourceDefinitionVersion) bool { return !version.Storage }
		crd.Spec.Versions = slices.DeleteFunc(crd.Spec.Versions, isOld)
		// Kueue does not start until it has put its certificate here. With one version, nothing is converted.
		crd.Spec.Conversion = &apiextensionsv1.CustomResourceConversion{
			Strategy: apiextensionsv1.WebhookConverter,
			Webhook: &apiextensionsv1.WebhookConversion{
				ClientConfig:             &apiextensionsv1.WebhookClientConfig{URL: new("https://" + address)},
				ConversionReviewVersions: []string{"v1"},
			},
		}
		object := &unstructured.Unstructured{Object: must(runtime.DefaultUnstructuredConverter.ToUnstructured(&crd))}
		must(w.dynamic.Resource(crds.Definitions).Create(w.t.Context(), object, metav1.CreateOptions{}))
	}
	w.apply("{apiVersion: v1, kind: Secret, metadata: {name: kueue-webhook-server-cert}}")

	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	check(w.t, err)
	dir := w.t.TempDir()
	config := fmt.Appendf(nil, `
apiVersion: config.kueue.x-k8s.io/v1beta2
kind: Configuration
namespace: %s
health: {healthProbeBindAddress: "0"}
metrics: {bindAddress: "0"}
webhook: {host: 127.0.0.1, port: %s, certDir: %s}
leaderElection: {leaderElect: false}
clientConnection: {qps: 500, burst: 1000}
integrations: {frameworks: [batch/job]}
featureGates: {VisibilityOnDemand: false}
`, w.name, strings.TrimPrefix(address, "127.0.0.1:"), dir)
	for name, content := range map[string][]byte{"tls.crt": certificate, "tls.key": key, "config.yaml": config} {
		check(w.t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	manager := startPath(w.t, path, "--config", filepath.Join(dir, "config.yaml"), "--kubeconfig", w.Kubeconfig)
	manager.awaitOutput("Starting workers")
}
