package importer

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/simulator/internal/scenario"
)

func nodeOf(name, labels, annotations string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Node,
  metadata: {name: %s, uid: u, labels: {kubernetes.io/hostname: %[1]s, %s}, annotations: {%s}},
  spec: {taints: [{key: node.kubernetes.io/unschedulable, effect: NoSchedule}, {key: own, effect: NoExecute}]},
  status: {capacity: {cpu: 8, memory: 32Gi, pods: 58, hugepages-2Mi: 1Gi, hugepages-1Gi: 0, attachable-volumes-x: 9},
    allocatable: {cpu: 7910m, memory: 29Gi, pods: 58, hugepages-2Mi: 1Gi}}}`, name, labels, annotations)
}

func importInto(dir string, documents ...string) (summary string, _ error) {
	var dump Dump
	if err := dump.ReadFiles([]string{"-"}, strings.NewReader(strings.Join(documents, "\n---\n"))); err != nil {
		return "", err
	}
	return dump.Write(dir)
}

// imported imports the documents, and returns the scenario, and the summary followed by the text of every file.
func imported(t *testing.T, documents ...string) (_ *scenario.Scenario, text string) {
	t.Helper()
	dir := t.TempDir()
	text, err := importInto(dir, documents...)
	testcheck.NoError(t, err)
	loaded, err := scenario.Load(dir, nil)
	testcheck.NoError(t, err)
	paths, _ := filepath.Glob(filepath.Join(dir, "*"))
	for _, path := range paths {
		data, err := os.ReadFile(path)
		testcheck.NoError(t, err)
		text += string(data)
	}
	return loaded, text
}

func sizesOf(s *scenario.Scenario) map[string]int {
	sizes := map[string]int{}
	for _, group := range s.Config.NodeGroups {
		sizes[group.Name] = group.MinSize
	}
	return sizes
}

func TestEachCloudsPoolsBecomeGroups(t *testing.T) {
	const zone = "topology.kubernetes.io/zone: "
	for cloud, c := range map[string]struct{ labels, annotations, spot string }{
		"GKE":       {"cloud.google.com/gke-nodepool: Main", "", "cloud.google.com/gke-spot: 'true'"},
		"EKS":       {"eks.amazonaws.com/nodegroup: main", "", "eks.amazonaws.com/capacityType: SPOT"},
		"Karpenter": {"karpenter.sh/nodepool: main", "", "karpenter.sh/capacity-type: spot"},
		"AKS":       {"kubernetes.azure.com/agentpool: main", "", "kubernetes.azure.com/scalesetpriority: spot"},
		"OpenShift": {
			"x: y", "machine.openshift.io/machine: ns/main-NAME", "machine.openshift.io/interruptible-instance: ''",
		},
		"Cluster API": {
			"x: y", "cluster.x-k8s.io/owner-kind: MachineSet, cluster.x-k8s.io/owner-name: main",
			"cluster.x-k8s.io/interruptible: ''",
		},
	} {
		node := func(name, more string) string {
			return nodeOf(name, c.labels+", "+more, strings.ReplaceAll(c.annotations, "NAME", name))
		}
		s, text := imported(t, node("a", zone+"n, rack: r1"), node("b", zone+"n, rack: r2"), node("c", zone+"s"),
			node("d", zone+"s, "+c.spot), node("e", "node-role.kubernetes.io/control-plane: ''"))
		testcheck.Equal(t, cloud, map[string]int{"main-n": 2, "main-s": 1, "main-s-spot": 1}, sizesOf(s))
		testcheck.Contains(t, cloud, text, "nodes of the control plane, or serverless ones (1)", "key: own")
		testcheck.Lacks(t, cloud, text, "rack", "hostname", "unschedulable")
		size := s.Config.Specs()[0].Template("").Status
		testcheck.Equal(t, cloud+": the capacity and the allocatable", "8 32Gi 7910m 29Gi 58", fmt.Sprint(
			size.Capacity.Cpu(), size.Capacity.Memory(), size.Allocatable.Cpu(), size.Allocatable.Memory(),
			size.Allocatable.Pods()))
	}
}

func TestNodesWithNoPoolAreGroupedByShapeAndByWhatPodsSelect(t *testing.T) {
	withGPUs := strings.ReplaceAll(nodeOf("g", "nvidia.com/gpu.product: L4", ""), "cpu:", "nvidia.com/gpu: 2, cpu:")
	s, _ := imported(t, nodeOf("a", "rack: r1", ""), nodeOf("b", "rack: r2", ""), nodeOf("c", "disk: ssd", ""),
		withGPUs,
		"{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {nodeSelector: {disk: ssd}, containers: [{name: c}]}}")
	testcheck.Equal(t, "groups", map[string]int{"8cpu-32gi": 2, "8cpu-32gi-2": 1, "8cpu-32gi-2gpu": 1}, sizesOf(s))
	testcheck.Equal(t, "the GPUs", &builder.GPU{Type: "L4", Count: 2}, s.Config.NodeGroups[2].Node.GPU)
	testcheck.Equal(t, "their label", "nvidia.com/gpu.product", s.Config.GPULabel)
}

func TestNodesAreGroupedByAnExclusiveTopology(t *testing.T) {
	s, _ := imported(t, nodeOf("a", "rack: r1", ""), nodeOf("b", "rack: r2", ""),
		`{apiVersion: leaderworkerset.x-k8s.io/v1, kind: LeaderWorkerSet,
  metadata: {name: w, namespace: a, annotations: {leaderworkerset.sigs.k8s.io/exclusive-topology: rack}},
  spec: {leaderWorkerTemplate: {workerTemplate: {spec: {containers: [{name: c, image: i}]}}}}}`)
	testcheck.Equal(t, "groups", 2, len(s.Config.NodeGroups))
}

func TestWorkloadsComeWithoutWhatTheyOwnAndWithoutSecrets(t *testing.T) {
	const spec = `{priorityClassName: high, priority: 7, containers: [{name: c, image: i, args: [hush],
  env: [{name: KEY, value: hush}]}], volumes: [{name: v, secret: {secretName: hush}}]}`
	object := func(apiVersion, kind, name, owner, rest string) string {
		ownerKind, ownerName, _ := strings.Cut(owner, " ")
		return fmt.Sprintf(`{apiVersion: %s, kind: %s, metadata: {name: %s, namespace: a, uid: u,
  annotations: {kubectl.kubernetes.io/last-applied-configuration: hush, cluster-autoscaler.kubernetes.io/x: "${KEPT}"},
  ownerReferences: [{kind: %q, name: %q, controller: %t}]}, %s}`,
			apiVersion, kind, name, ownerKind, ownerName, owner != "", rest)
	}
	template := "template: {spec: " + spec + "}"
	runs := "spec: " + strings.Replace(spec, "{", "{nodeName: n, ", 1) + ", status: {phase: Running}"
	s, text := imported(t, nodeOf("n", "x: y", ""),
		object("apps/v1", "Deployment", "web", "", "spec: {replicas: 5, "+template+"}"),
		object("apps/v1", "ReplicaSet", "web-1", "Deployment web", "spec: {"+template+"}"),
		object("v1", "Pod", "web-1-a", "ReplicaSet web-1", runs),
		object("v1", "Pod", "spark-driver", "SparkApplication pi", runs),
		object("v1", "Pod", "static", "Node n", runs),
		object("batch/v1", "Job", "done", "",
			"spec: {"+template+"}, status: {conditions: [{type: Complete, status: 'True'}]}"),
		object("ray.io/v1", "RayJob", "tune", "",
			"spec: {runtimeEnvYAML: hush, rayClusterSpec: {headGroupSpec: {"+template+"}}}"),
		object("autoscaling/v2", "HorizontalPodAutoscaler", "web", "", "spec: {}"),
		object("v1", "Secret", "s", "", "stringData: {key: hush}"),
		object("v1", "ConfigMap", "m", "", "data: {key: hush}"))
	var steps []string
	for _, objects := range s.Objects {
		for _, o := range objects {
			steps = append(steps, strings.TrimSpace(o.Kind+" "+o.Name+" "+o.Text("spec", "replicas")+o.Text("value")))
		}
	}
	testcheck.Equal(t, "objects", []string{
		"PriorityClass high 7", "ConfigMap quotamark-left-out", "Deployment web 1",
		"Pod spark-driver", "Deployment web 5", "RayJob tune",
	}, steps)
	testcheck.Contains(t, "the files", text, "running: {min: 2}", "$${KEPT}", "ConfigMap (1), Secret (1)",
		"a run does not simulate: HorizontalPodAutoscaler (1)")
	testcheck.Lacks(t, "the files", text, "hush", "nodeName", "uid")
}

func TestWhatADumpOfALivingClusterHas(t *testing.T) {
	pod := func(name, node, owner string) string {
		kind, owner, _ := strings.Cut(owner, " ")
		return fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s, labels: {pod-template-hash: f00},
  ownerReferences: [{kind: %s, name: %s, controller: true}]},
  spec: {nodeName: %s, containers: [{name: c}]}, status: {phase: Running}}`, name, kind, owner, node)
	}
	const template = "template: {spec: {containers: [{name: c}]}}"
	deployment := "{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s}, spec: {replicas: 1, " + template + "}}"
	s, text := imported(t,
		strings.Replace(nodeOf("n", "cloud.google.com/gke-accelerator: mig", ""), "own", "node.kubernetes.io/spot", 1),
		nodeOf("master", "node-role.kubernetes.io/master: ''", ""),
		fmt.Sprintf(deployment, "rolling"), pod("old", "n", "ReplicaSet rolling-f00"),
		pod("new", "n", "ReplicaSet rolling-f00"),
		fmt.Sprintf(deployment, "etcd"), pod("etcd", "master", "ReplicaSet etcd-f00"),
		`{apiVersion: batch/v1, kind: CronJob, metadata: {name: nightly},
  spec: {jobTemplate: {metadata: {annotations: {token: hush}}, spec: {`+template+`}}}}`,
		`{apiVersion: batch/v1, kind: Job, spec: {`+template+`},
  metadata: {name: tonight, ownerReferences: [{kind: CronJob, name: nightly, controller: true}]}}`,
		pod("tonight-a", "n", "Job tonight"),
		"{apiVersion: v1, kind: Namespace, metadata: {name: default, annotations: {team: geo, webhook: hush}}}",
		"{apiVersion: quota.openshift.io/v1, kind: ClusterResourceQuota, metadata: {name: geo}, "+
			"spec: {selector: {annotations: {team: geo}}, quota: {hard: {pods: 9}}}}",
		"{apiVersion: v1, kind: ResourceQuota, metadata: {name: lowered}, spec: {hard: {pods: 1}}, "+
			"status: {used: {pods: 3}}}",
		"{apiVersion: capsule.clastix.io/v1beta2, kind: Tenant, metadata: {name: t}, spec: {podOptions: {x: hush}}}",
		"{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: local}, "+
			"provisioner: kubernetes.io/no-provisioner}")
	var names []string
	for _, o := range slices.Concat(s.Objects...) {
		names = append(names, o.Name)
	}
	want := []string{"default", "geo", "t", "local", "quotamark-left-out", "rolling", "tonight", "lowered", "nightly"}
	testcheck.Equal(t, "objects", want, names)
	testcheck.Equal(t, "the namespace's annotation", "geo", s.Objects[0][0].Text("metadata", "annotations", "team"))
	testcheck.Contains(t, "the files", text, "running: {min: 2}", "gke-accelerator: mig", "node.kubernetes.io/spot",
		"ran only on nodes which are left out (1)")
	testcheck.Lacks(t, "the files", text, "hush", "no-provisioner")
}
