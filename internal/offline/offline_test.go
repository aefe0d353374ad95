package offline

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
	"github.com/quotamark/quotamark/internal/testing/testjobs"
	"github.com/quotamark/quotamark/nodegroup"
)

func load(t *testing.T, documents ...string) (*Cluster, error) {
	t.Helper()
	config, err := builder.Load(testfiles.One(t, "config.yaml", testjobs.Config(
		"name: gpu, maxSize: 9, "+testjobs.Node,
		"name: pool-x, maxSize: 9, node: {labels: {zone: x}}",
		"name: pool-y, maxSize: 9, node: {labels: {zone: 'y'}, gpu: {type: t4, count: 1, driver: gpu.example.org}}",
	)), nil)
	testcheck.NoError(t, err)
	reader := manifest.Reader{Stdin: strings.NewReader(strings.Join(documents, "\n---\n"))}
	return Load(config, reader, []string{"-"}, time.Date(2026, 1, 5, 0, 0, 0, 0, time.UTC))
}

func mustLoad(t *testing.T, documents ...string) *Cluster {
	t.Helper()
	c, err := load(t, documents...)
	testcheck.NoError(t, err)
	return c
}

const podSpec = "{containers: [{name: c, resources: {limits: {nvidia.com/gpu: 1}}}]}"

// object returns a manifest in namespace a. kind holds its apiVersion and its kind, and name may go on with more
// metadata. TEMPLATE in the other fields stands for a pod template with one GPU.
func object(kind, name, fields string) string {
	apiVersion, kind, _ := strings.Cut(kind, " ")
	fields = strings.ReplaceAll(fields, "TEMPLATE", "template: {spec: "+podSpec+"}")
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {namespace: a, name: %s}, %s}",
		apiVersion, kind, name, fields)
}

const inQueue = ", labels: {kueue.x-k8s.io/queue-name: main}"

// podsOf names the snapshot's pods, with a question mark after each that is only proposed, and then those that are
// not created.
func podsOf(c *Cluster) (pods []string) {
	for _, pod := range c.Snapshot.Pods {
		pods = append(pods, pod.Name+map[bool]string{true: "?"}[pod.Proposed])
	}
	for _, row := range c.NotCreated {
		pods = append(pods, fmt.Sprint(row.Pod, ": ", row.Count, " ", row.Reason))
	}
	return pods
}

func TestWhichPodsTheFilesStandFor(t *testing.T) {
	queue := testjobs.Flavor + testjobs.Queue("a", 2, "")
	running := "spec: {nodeName: n, containers: [{name: c, resources: {limits: {nvidia.com/gpu: 2}}}]}, " +
		"status: {phase: Running}"
	for name, c := range map[string]struct {
		documents []string
		want      []string
	}{
		"a Deployment's replicas": {
			[]string{object("apps/v1 Deployment", "d", "spec: {replicas: 2, TEMPLATE}")}, []string{"d-0?", "d-1?"},
		},
		"a Pod of a manifest, and one of a dump": {
			[]string{object("v1 Pod", "new", "spec: "+podSpec), object("v1 Pod", "old", running)},
			[]string{"old", "new?"},
		},
		"not a finished Pod": {[]string{object("v1 Pod", "p", "spec: "+podSpec+", status: {phase: Succeeded}")}, nil},
		"not a workload whose pods are in the dump": {
			[]string{object("apps/v1 Deployment", "d", "spec: {TEMPLATE}, status: {replicas: 1}"),
				object("v1 Pod", "p", running)},
			[]string{"p"},
		},
		"not a suspended Job": {[]string{object("batch/v1 Job", "j", "spec: {suspend: true, TEMPLATE}")}, nil},
		"a Job that its queue admits, and one that it does not": {
			[]string{
				queue, object("batch/v1 Job", "first"+inQueue, "spec: {suspend: true, TEMPLATE}"),
				object("batch/v1 Job", "second"+inQueue, "spec: {parallelism: 2, TEMPLATE}"),
			},
			[]string{"first-0?", "Job second: 2 queued"},
		},
		"a Deployment's pods, admitted one by one": {
			[]string{queue, object("apps/v1 Deployment", "d"+inQueue, "spec: {replicas: 4, TEMPLATE}")},
			[]string{"d-0?", "d-1?", "Deployment d: 2 queued"},
		},
		"a Job behind a pod that holds its queue's quota": {
			[]string{
				queue, object("v1 Pod", "old, labels: {kueue.x-k8s.io/cluster-queue-name: a}", running),
				object("batch/v1 Job", "j"+inQueue, "spec: {TEMPLATE}"),
			},
			[]string{"old", "Job j: 1 queued"},
		},
		"a StatefulSet's replicas, until a quota refuses a claim": {
			[]string{
				object("v1 ResourceQuota", "q", "spec: {hard: {persistentvolumeclaims: 2}}"),
				object("v1 PersistentVolumeClaim", "old", "spec: {}, status: {phase: Bound}"),
				object("apps/v1 StatefulSet", "s",
					"spec: {replicas: 3, TEMPLATE, volumeClaimTemplates: [{metadata: {name: v}}]}"),
			},
			[]string{"s-0?", "StatefulSet s: 2 rejected at admission"},
		},
		"an Experiment's suggestion and its parallel trials": {
			[]string{object("kubeflow.org/v1beta1 Experiment", "e", `spec: {parallelTrialCount: 2,
				algorithm: {algorithmName: random},
				parameters: [{name: x, parameterType: categorical, feasibleSpace: {list: [one]}}],
				trialTemplate: {trialSpec: {apiVersion: batch/v1, kind: Job, spec: {TEMPLATE}}}}`)},
			[]string{"e-random-0?", "e-0-0?", "e-1-0?"},
		},
	} {
		t.Run(name, func(t *testing.T) { testcheck.Equal(t, "pods", c.want, podsOf(mustLoad(t, c.documents...))) })
	}
}

func TestANodeJoinsTheGroupOfItsLabelOrOfItsPool(t *testing.T) {
	node := func(name, labels string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: Node, metadata: {name: %s, labels: {%s}}}", name, labels)
	}
	c := mustLoad(t,
		node("labelled", nodegroup.GroupLabel+": gpu"), node("pooled", "cloud.google.com/gke-nodepool: gpu"),
		node("zonal", "cloud.google.com/gke-nodepool: pool, zone: x"), node("stray", ""),
		node("unrelated", "cloud.google.com/gke-nodepool: pool"))
	got := map[string]string{}
	for _, g := range c.Snapshot.Groups {
		for _, instance := range g.Instances {
			got[instance.Name] = g.Name
		}
	}
	testcheck.Equal(t, "groups", map[string]string{"labelled": "gpu", "pooled": "gpu", "zonal": "pool-x"}, got)
	testcheck.Contains(t, "the note", c.Notes[0], "are in no group", "stray")
	testcheck.Equal(t, "the driver's DeviceClass", "gpu.example.org", c.Snapshot.Devices.DeviceClasses[0].Name)
}

func TestWhatBecomesOfANewClaim(t *testing.T) {
	const (
		size   = "accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}"
		volume = `{apiVersion: v1, kind: PersistentVolume, metadata: {name: disk},
			spec: {storageClassName: main, accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}}}`
	)
	class := func(fields string) string {
		return `{apiVersion: storage.k8s.io/v1, kind: StorageClass,
			metadata: {name: main, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}, ` + fields + "}"
	}
	type claim struct{ Class, Volume, Phase string }
	for name, c := range map[string]struct {
		documents []string
		want      claim
	}{
		"the default class provisions it": {[]string{class("provisioner: csi")}, claim{"main", "", "Bound"}},
		"it waits for its first consumer": {
			[]string{class("provisioner: csi, volumeBindingMode: WaitForFirstConsumer")}, claim{"main", "", ""},
		},
		"a ready-made volume is bound to it": {
			[]string{class("provisioner: kubernetes.io/no-provisioner"), volume}, claim{"main", "disk", ""},
		},
		"nothing can bind it": {[]string{class("provisioner: kubernetes.io/no-provisioner")}, claim{}},
		"a quota refuses it": {
			[]string{class("provisioner: csi"), object("v1 ResourceQuota", "q", "spec: {hard: {requests.storage: 1}}")},
			claim{},
		},
	} {
		documents := append(slices.Clone(c.documents),
			object("v1 PersistentVolumeClaim", "c", "spec: {"+size+", volumeMode: Filesystem}"))
		got := mustLoad(t, documents...).Snapshot.Claims[0]
		testcheck.Equal(t, name, c.want, claim{
			*got.Spec.StorageClassName, got.Spec.VolumeName, string(got.Status.Phase),
		})
	}
}

func TestControllersAddTheirQuotas(t *testing.T) {
	c := mustLoad(t,
		`{apiVersion: kubeflow.org/v1, kind: Profile, metadata: {name: a},
			spec: {resourceQuotaSpec: {hard: {cpu: 4}}}}`,
		object("v1 ResourceQuota", "kf-resource-quota", "spec: {hard: {cpu: 99}}"),
		"{apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {capsule.clastix.io/tenant: oil}}}",
		`{apiVersion: capsule.clastix.io/v1beta2, kind: Tenant, metadata: {name: oil},
			spec: {resourceQuotas: {scope: Namespace, items: [{hard: {cpu: 7}}]}}}`)
	got := map[string]string{}
	for _, q := range c.Snapshot.Quotas {
		if q.Selects == nil {
			got[q.Object.Namespace] = q.Spec.Hard.Cpu().String()
		}
	}
	testcheck.Equal(t, "cores by namespace", map[string]string{"a": "4", "b": "7"}, got)
	testcheck.Contains(t, "the warning", c.BadInput[0], "a/kf-resource-quota differs from what its Profile says")
}

func TestAProportionalAutoscalerResizesADaemonSet(t *testing.T) {
	c := mustLoad(t,
		object("apps/v1 DaemonSet", "agent", "spec: {TEMPLATE}"),
		object("v1 ConfigMap", "sizes", `data: {config: '{"c": {"requests": {"cpu": {"base": "250m"}}}}'}`),
		object("apps/v1 Deployment", "resizer", `spec: {template: {spec: {
			volumes: [{name: v, configMap: {name: sizes}}],
			containers: [{name: c, image: cpvpa, volumeMounts: [{name: v, mountPath: /etc/sizes}],
				command: [/cpvpa, --target=daemonset/agent, --namespace=a, --config-file=/etc/sizes/config]}]}}}`))
	requests := c.Snapshot.DaemonSets[0].Spec.Template.Spec.Containers[0].Resources.Requests
	testcheck.Equal(t, "its request", "250m", requests.Cpu().String())
}

func TestWhatAUserIsTold(t *testing.T) {
	clusterQuota := `{apiVersion: quota.openshift.io/v1, kind: ClusterResourceQuota, metadata: {name: w},
		spec: {selector: {labels: {matchLabels: {team: x}}}, quota: {hard: {pods: 1}}}}`
	limitRange := object("v1 LimitRange", "l", "spec: {limits: [{type: Container, max: {cpu: 1}}]}")
	for want, documents := range map[string][]string{
		"the files hold no object": {"# nothing"},
		"has no spec.hard":         {object("v1 ResourceQuota", "q", "spec: {}")},
		"Kubernetes refuses the scope BestEffort beside the key cpu": {
			object("v1 ResourceQuota", "q", "spec: {hard: {cpu: 1}, scopes: [BestEffort]}"),
		},
		"Deployment is skipped under apps/v1beta1; write apps/v1": {object("apps/v1beta1 Deployment", "d", "spec: {}")},
		"has a status, so it stands for no new pod": {
			object("apps/v1 Deployment", "d", "spec: {TEMPLATE}, status: {replicas: 1}"),
		},
		"the files have no PriorityClass gone": {
			object("v1 Pod", "p", "spec: {priorityClassName: gone, containers: [{name: c}]}"),
		},
		"would be rejected at admission, and is not counted": {
			limitRange, object("v1 Pod", "p", "spec: {containers: [{name: c, resources: {limits: {cpu: 2}}}]}"),
		},
		"LocalQueue a/main does not exist": {
			testjobs.Flavor + testjobs.Queue("b", 1, ""), object("batch/v1 Job", "j"+inQueue, "spec: {TEMPLATE}"),
		},
		"lacks --enable-provisioning-requests": {
			object("autoscaling.x-k8s.io/v1 ProvisioningRequest", "r", "spec: {}"),
		},
		"select no namespace in the files limit nothing: w": {clusterQuota},
		"no cluster quota selects these namespaces":         {clusterQuota, object("v1 Pod", "p", "spec: "+podSpec)},
	} {
		c := mustLoad(t, documents...)
		testcheck.Contains(t, "warnings and notes", strings.Join(slices.Concat(c.BadInput, c.Notes), "\n"), want)
	}
}

func TestBadObjectsAreRefusedByTheirField(t *testing.T) {
	for want, document := range map[string]string{
		`spec.scopes[0]: "Terminal" is not a scope`: object("v1 ResourceQuota",
			"q", "spec: {hard: {pods: 1}, scopes: [Terminal]}"),
		"matchExpressions[0].operator: want In": object("v1 ResourceQuota", "q",
			"spec: {hard: {pods: 1}, scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: Is}]}}"),
		"past 2000000 pods": object("apps/v1 Deployment", "d", "spec: {replicas: 2000001, TEMPLATE}"),
		"spec.replicas":     object("apps/v1 Deployment", "d", "spec: {replicas: many, TEMPLATE}"),
	} {
		_, err := load(t, document)
		testfiles.WantError(t, err, want)
	}
}
