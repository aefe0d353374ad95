package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	rbacvalidation "k8s.io/component-helpers/auth/rbac/validation"
	"sigs.k8s.io/yaml"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/internal/platforms/provisioning"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
	"github.com/quotamark/quotamark/quotaguard/source"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/framework"
)

func kueueObject(kind, name, spec string) string {
	return fmt.Sprintf("{apiVersion: kueue.x-k8s.io/v1beta2, kind: %s, metadata: {name: %s}, spec: {%s}}",
		kind, name, spec)
}

// clusterQueue returns the YAML of a ClusterQueue that has only CPU, in the flavor @. terms is the nominal quota,
// followed by any further fields.
func clusterQueue(name, terms string) string {
	return kueueObject("ClusterQueue", name, `cohortName: @, namespaceSelector: {}, resourceGroups: [
  {coveredResources: [cpu], flavors: [{name: @, resources: [{name: cpu, nominalQuota: `+terms+`}]}]}]`)
}

func TestConcurrentRequestsGetExactlyWhatACohortHas(t *testing.T) {
	w := newWorld(t)
	w.apply(kueueObject("ResourceFlavor", "@", ""),
		clusterQueue("@-a", "10"), clusterQueue("@-b", "30, lendingLimit: 22"), clusterQueue("@-c", "50"))
	var groups []string
	for _, queue := range []string{"@-a", "@-b", "@-c"} {
		groups = append(groups, fmt.Sprintf(
			"{name: %s, maxSize: 50, tenant: {clusterQueue: %[1]s}, node: {resources: {cpu: 4}}}", queue))
	}
	config := w.config(groups...)
	one, other := w.provider(config, builder.Options{}), w.provider(config, builder.Options{})
	equal(t, "nodes granted of 90 cores", 22, race(t, one, other))
	eventually(t, "controllers", 22, w.controllerCount)
}

func TestTheShippedRBACCoversEverySource(t *testing.T) {
	var role rbacv1.ClusterRole
	text, _, _ := strings.Cut(string(must(os.ReadFile(testfiles.InModule(t, "deploy/cluster/rbac.yaml")))), "\n---")
	check(t, yaml.Unmarshal([]byte(text), &role))
	for _, kind := range source.Kinds() {
		needed := rbacv1.PolicyRule{
			APIGroups: []string{kind.Group}, Resources: []string{kind.Plural}, Verbs: []string{"list", "watch"},
		}
		covered, _ := rbacvalidation.Covers(role.Rules, []rbacv1.PolicyRule{needed})
		equal(t, "may list and watch "+kind.DefinitionName(), !kind.ManifestOnly, covered)
	}
}

func TestThePlatformExamplesPass(t *testing.T) {
	for name, c := range map[string]struct {
		example, says string
		flags         []string
		nodes         int
	}{
		"kueue":   {"kueue", "(Job train-3): queued", nil, 4},
		"capsule": {"capsule", "exceeded quota", nil, 2},
		"dra":     {"dra", "over quota", nil, 2},
		"dra on hollow nodes, from zero": {
			"dra", "devices: 8 of 10 taken", []string{"--var=BACKEND=kubemark", "--var=MIN_SIZE=0"}, 2,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := simulate(t, example(t, c.example), append(c.flags, longTimeouts)...).report(0, c.says)
			equal(t, "peak nodes", c.nodes, r.PeakNodes)
			wantNoRefusalOrBackoff(t, r)
		})
	}
}

func TestWithoutTheGuardTheAuditorFailsEachPlatform(t *testing.T) {
	for name, c := range map[string]struct{ limits, tenant, gpu, says string }{
		"kueue": {
			"queues.yaml", "clusterQueue: vision", "type: nvidia-tesla-a100",
			"takes ClusterQueue vision past its limit on nvidia.com/gpu in flavor a100: 12 was left for nodes of 4",
		},
		"capsule": {
			"tenant.yaml", "clusterQuota: research", "type: a100",
			"takes cluster quota research to 12 of requests.nvidia.com/gpu, past its limit of 8",
		},
		"dra": {
			"quota.yaml", "namespace: vision", "type: a100, driver: gpu.nvidia.com",
			"to 12 of gpu.nvidia.com.deviceclass.resource.k8s.io/devices, past its limit of 10",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			group := fmt.Sprintf("{name: g, maxSize: 9, backend: kwok, tenant: {%s}, node: {gpu: {count: 4, %s}}}",
				c.tenant, c.gpu)
			steps := "steps: [{apply: [" + example(t, name+"/"+c.limits) + "]}, {scale: {group: g, to: 4}}, {wait: 1s}]"
			simulate(t, scenario(t, group, steps, nil), "--no-guard").report(1, c.says)
		})
	}
}

func TestKueueStartsWhatWaitsAsOthersEnd(t *testing.T) {
	t.Parallel()
	job := string(must(os.ReadFile(example(t, "kueue/job.yaml"))))
	inQueue := "labels: {kueue.x-k8s.io/queue-name: training}"
	pod := "{spec: {containers: [{name: pytorch, image: none, resources: {limits: {nvidia.com/gpu: 4}}}]}}"
	r := simulate(t, scenario(t,
		"{name: pool, maxSize: 9, backend: kwok, node: {gpu: {type: nvidia-tesla-a100, count: 4}}}", `
runTime: 3s
steps:
- apply: [`+example(t, "kueue/queues.yaml")+`]
- {apply: [too-large.yaml, serve.yaml], in: [vision]}
- {expect: {running: 1}, within: 3m}
- {apply: [job.yaml], in: [vision], repeat: 5}
- {expect: {succeeded: 5, running: 1, pending: 0}, within: 3m}`, map[string]string{
			"job.yaml": job,
			"serve.yaml": strings.NewReplacer("name: serve", "name: serve, "+inQueue, "requests:", "limits:").
				Replace(deployment("serve", 1, "nvidia.com/gpu: 4")),
			"too-large.yaml": `{apiVersion: kubeflow.org/v1, kind: PyTorchJob, metadata: {name: large, ` + inQueue + `},
  spec: {pytorchReplicaSpecs: {Master: {template: ` + pod + `}, Worker: {replicas: 3, template: ` + pod + `}}}}`,
		})).report(0, "4 pods in vision", "can never have more than 12")
	equal(t, "peak nodes", 3, r.PeakNodes)
}

func TestCapsulesResourceQuotasMoveWithUse(t *testing.T) {
	t.Parallel()
	run := simulate(t, scenario(t, "{name: pool, maxSize: 1, backend: kwok}", `
steps:
- apply: [`+example(t, "capsule/tenant.yaml")+`]
- {apply: [work.yaml], in: [text]}`, map[string]string{
		"work.yaml": strings.Replace(deployment("work", 3, "nvidia.com/gpu: 1"), "requests:", "limits:", 1),
	}), "--keep")
	run.awaitOutput("stays up")
	quotas := run.world().client.CoreV1().ResourceQuotas("")
	eventually(t, "the GPUs that each namespace is shown", "speech=5 text=8 vision=5", func() string {
		var shown []string
		for _, q := range must(quotas.List(t.Context(), metav1.ListOptions{})).Items {
			shown = append(shown, q.Namespace+"="+q.Spec.Hard.Name("requests.nvidia.com/gpu", "").String())
		}
		return strings.Join(shown, " ")
	})
	check(t, run.Process.Signal(os.Interrupt))
	run.awaitExit()
}

func TestTheRealAutoscalerGrowsADRAGroupToItsQuota(t *testing.T) {
	withAutoscaler(t, func(t *testing.T, flags []string) {
		if slices.Contains(flags, "--compiled-in") {
			flags = append(flags, "--var=MIN_SIZE=0")
		}
		r := simulate(t, example(t, "dra"), append(flags, longTimeouts)...).report(0)
		equal(t, "peak nodes", 2, r.PeakNodes)
		wantNoRefusalOrBackoff(t, r)
	})
}

const wholeNodeTemplate = `{apiVersion: v1, kind: PodTemplate, metadata: {name: whole},
  template: {spec: {containers: [{name: main, image: none, resources: {requests: {cpu: 4}}}]}}}`

func TestTheRealAutoscalerProvisionsOnlyARequestWithinItsQuota(t *testing.T) {
	withAutoscaler(t, func(t *testing.T, flags []string) {
		run := simulate(t, scenario(t, "{name: pool, maxSize: 20, backend: kwok, node: {resources: {cpu: 4}}}", `
autoscalerFlags: [--enable-provisioning-requests, --scale-down-enabled=false]
steps:
- {apply: [quota.yaml, request.yaml], in: [past], vars: {COUNT: "4"}}
- {expect: {nodes: 0}, for: 10s}
- {apply: [quota.yaml, request.yaml], in: [within], vars: {COUNT: "3"}}
- {expect: {nodes: 3}, within: 3m, for: 10s}`, map[string]string{
			"quota.yaml": quotaIn("any", "requests.cpu: 12"),
			"request.yaml": wholeNodeTemplate + `
---
{apiVersion: autoscaling.x-k8s.io/v1, kind: ProvisioningRequest, metadata: {name: room},
  spec: {provisioningClassName: best-effort-atomic-scale-up.autoscaling.x-k8s.io,
    podSets: [{podTemplateRef: {name: whole}, count: ${COUNT}}]}}`,
		}), append(flags, "--keep")...)
		run.awaitOutput("stays up")
		requests := run.world().dynamic.Resource(provisioning.RequestKind.Resource())
		for namespace, want := range map[string]bool{"within": true, "past": false} {
			request := must(requests.Namespace(namespace).Get(t.Context(), "room", metav1.GetOptions{}))
			type withConditions = framework.WithStatus[struct{ Conditions framework.Conditions }]
			status := must(framework.As[withConditions](request)).Status
			equal(t, "the request "+namespace+" its quota is provisioned", want, status.Conditions.Has("Provisioned"))
		}
		check(t, run.Process.Signal(os.Interrupt))
		r := run.report(0, "(ProvisioningRequest room): over quota")
		equal(t, "peak nodes", 3, r.PeakNodes)
		wantNoRefusalOrBackoff(t, r)
	})
}

func TestTheRealAutoscalerKeepsABufferWithinItsQuota(t *testing.T) {
	withAutoscaler(t, func(t *testing.T, flags []string) {
		r := simulate(t, scenario(t, "{name: pool, maxSize: 20, backend: kwok, node: {resources: {cpu: 4}}}", `
autoscalerFlags: [--capacity-buffer-controller-enabled, --capacity-buffer-pod-injection-enabled]
steps:
- apply: [`+example(t, "workspace/workspace.yaml")+`]
- {apply: [buffer.yaml], in: [vision]}
- {expect: {nodes: 3}, within: 3m, for: 15s}`, map[string]string{
			"buffer.yaml": wholeNodeTemplate + `
---
{apiVersion: autoscaling.x-k8s.io/v1beta1, kind: CapacityBuffer, metadata: {name: spare},
  spec: {provisioningStrategy: buffer.x-k8s.io/active-capacity, podTemplateRef: {name: whole}, replicas: 8}}`,
		}), flags...).report(0)
		wantNoRefusalOrBackoff(t, r)
	})
}
