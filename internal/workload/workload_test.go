package workload

import (
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
)

func parse(kind, spec string) (*Workload, error) {
	spec = strings.ReplaceAll(spec, "POD", "{spec: {containers: [{name: c}]}}")
	data, err := yaml.YAMLToJSON([]byte("spec: {" + spec + "}"))
	if err != nil {
		return nil, err
	}
	return Named(kind).Parse(data, "a", "w")
}

func TestEveryKindHasItsPodSets(t *testing.T) {
	const cluster = "headGroupSpec: {template: POD}, workerGroupSpecs: [" +
		"{groupName: a, replicas: 1, minReplicas: 2, numOfHosts: 4, template: POD}, " +
		"{groupName: b, replicas: 9, maxReplicas: 3, template: POD}, {replicas: 5, suspend: true, template: POD}]"
	const roles = "ReplicaSpecs: {Worker: {replicas: 3, template: POD}, Master: {template: POD}}"
	cases := map[string]struct{ spec, want string }{
		"Deployment":            {"template: POD", "1 w"},
		"ReplicaSet":            {"replicas: 2, template: POD", "2 w"},
		"StatefulSet":           {"replicas: 0, template: POD", "0 w"},
		"ReplicationController": {"replicas: 2, template: POD", "2 w"},
		"Job":                   {"parallelism: 9, completions: 4, template: POD", "4 w"},
		"CronJob":               {"jobTemplate: {spec: {parallelism: 3, template: POD}}", "3 w"},
		"JobSet": {
			"replicatedJobs: [{name: r, replicas: 2, template: {spec: {parallelism: 4, template: POD}}}]",
			"4 w-r-0, 4 w-r-1",
		},
		"LeaderWorkerSet": {
			"replicas: 2, leaderWorkerTemplate: {size: 4, workerTemplate: POD}",
			"1 w-0-leader, 3 w-0, 1 w-1-leader, 3 w-1",
		},
		"RayCluster": {cluster, "1 w-head, 8 w-a-worker, 3 w-b-worker"},
		"RayJob":     {"rayClusterSpec: {" + cluster + "}", "1 w-head, 8 w-a-worker, 3 w-b-worker, 1 w-submitter"},
	}
	for kind, prefix := range map[string]string{
		"PyTorchJob": "pytorch", "TFJob": "tf", "MPIJob": "mpi", "XGBoostJob": "xgb", "PaddleJob": "paddle",
		"JAXJob": "jax", "MXJob": "mx",
	} {
		cases[kind] = struct{ spec, want string }{prefix + roles, "1 w-master, 3 w-worker"}
	}
	for _, kind := range Kinds() {
		w, err := parse(kind.Name, cases[kind.Name].spec)
		testcheck.NoError(t, err)
		var sets []string
		for _, set := range w.PodSets {
			sets = append(sets, fmt.Sprint(set.Count, " ", set.Name))
		}
		testcheck.Equal(t, kind.Name, cases[kind.Name].want, strings.Join(sets, ", "))
	}
}

func TestBadSpecsNameTheField(t *testing.T) {
	for _, c := range []struct{ kind, spec, want string }{
		{"Deployment", "replicas: -1", "spec: asks for -1 pods"},
		{"PyTorchJob", "tfReplicaSpecs: {Worker: {template: POD}}", "spec.pytorchReplicaSpecs: is required"},
		{"MPIJob", "mpiReplicaSpecs: {Worker: {}}", "spec.mpiReplicaSpecs.Worker: its pod has no container"},
		{"JobSet", "", "spec: it has no pod"},
		{
			"JobSet", "replicatedJobs: [{replicas: 2000000000, template: {spec: {template: POD}}}]",
			"spec.replicatedJobs[0]: has more than 10000 replicas",
		},
		{"LeaderWorkerSet", "leaderWorkerTemplate: {size: 0}", "spec.leaderWorkerTemplate.size: must be at least 1"},
	} {
		_, err := parse(c.kind, c.spec)
		testfiles.WantError(t, err, c.want)
	}
}

func TestALongNameStillFitsAJob(t *testing.T) {
	long := strings.Repeat("x", 60)
	if a, b := jobName(long+"-master"), jobName(long+"-worker"); len(a) > 63 || a == b {
		t.Errorf("got %q and %q, want two names of at most 63 characters", a, b)
	}
}
