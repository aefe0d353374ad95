package builder

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
	"github.com/quotamark/quotamark/nodegroup"
)

const header = "apiVersion: quotamark/v1\nkind: Config\nnodeGroups:\n"

func TestLoadFillsInDefaults(t *testing.T) {
	config, err := Load(testfiles.One(t, "c.yaml", header+`
- name: v100
  maxSize: ${MAX}
  tenant: {namespace: vision}
  node: {resources: {cpu: 8}, gpu: {type: v100, count: 2}, labels: {release: 1.10}}
`), map[string]string{"MAX": "20"}, "1:3:pool")
	if err != nil {
		t.Fatal(err)
	}
	want := []*nodegroup.Spec{{
		Name: "v100", MaxSize: 20, Tenant: nodegroup.Tenant{Namespace: "vision"}, Backend: Kubemark,
		Resources: corev1.ResourceList{"cpu": resource.MustParse("8"), "nvidia.com/gpu": resource.MustParse("2")},
		Labels:    map[string]string{"cloud.google.com/gke-accelerator": "v100", "release": "1.10"},
		Taints:    []corev1.Taint{{Key: "quotamark/tenant", Value: "vision", Effect: corev1.TaintEffectNoSchedule}},
	}, {
		Name: "pool", MinSize: 1, MaxSize: 3, Backend: Kubemark,
		Resources: corev1.ResourceList{}, Labels: map[string]string{},
	}}
	if diff := cmp.Diff(want, config.Specs()); diff != "" {
		t.Errorf("specs (-want +got):\n%s", diff)
	}
}

func TestBadInputNamesTheFileTheFieldAndTheCause(t *testing.T) {
	for name, c := range map[string]struct{ groups, want string }{
		"an unknown field": {"- {name: g, maxSize: 1, colour: red}", "c.yaml:4: nodeGroups[0].colour: unknown field"},
		"a misspelt field": {
			"- {name: g, maxsize: 1}",
			`nodeGroups[0].maxsize: unknown field; did you mean "maxSize"`,
		},
		"a duplicate group": {
			"- {name: g, maxSize: 1}\n- {name: g, maxSize: 1}",
			`c.yaml:5: nodeGroups[1].name: duplicate group "g"`,
		},
		"min above max": {
			"- {name: g, minSize: 2, maxSize: 1}",
			"nodeGroups[0].minSize: minSize 2 is above maxSize 1",
		},
		"no maximum":        {"- {name: g}", "nodeGroups[0].maxSize: is required"},
		"too large a group": {"- {name: g, maxSize: 100001}", "the limit of 100000"},
		"a bad quantity": {
			"- {name: g, maxSize: 1, node: {resources: {cpu: lots}}}",
			`nodeGroups[0].node.resources.cpu: "lots" is not a quantity`,
		},
		"gigabytes": {
			"- {name: g, maxSize: 1, node: {resources: {memory: 16GB}}}",
			"write 16Gi (powers of 1024) or 16G",
		},
		"millibytes":      {"- {name: g, maxSize: 1, node: {resources: {memory: 512m}}}", "write 512Mi"},
		"a misspelt size": {"- {name: g, maxSize: 1, node: {resources: {memroy: 1Gi}}}", `did you mean "memory"`},
		"two tenants": {
			"- {name: g, maxSize: 1, tenant: {namespace: a, clusterQuota: b}}",
			"tenant: give either",
		},
		"a queue and a namespace": {
			"- {name: g, maxSize: 1, tenant: {namespace: a, clusterQueue: b}}",
			"tenant: give either",
		},
		"a driver and a resource": {
			"- {name: g, maxSize: 1, node: {gpu: {type: a, count: 1, driver: x.io, resource: x.io/gpu}}}",
			"node.gpu.resource: give resource or driver",
		},
		"a driver that is no name": {
			"- {name: g, maxSize: 1, node: {gpu: {type: a, count: 1, driver: x.io/gpu}}}",
			`node.gpu.driver: "x.io/gpu" is not valid`,
		},
		"more devices than a slice holds": {
			"- {name: g, maxSize: 1, node: {gpu: {type: a, count: 129, driver: x.io}}}",
			"node.gpu.count: 129 devices",
		},
		"a negative price":          {"- {name: g, maxSize: 1, price: -1}", "c.yaml:4: nodeGroups[0].price: -1 is not"},
		"a price with its currency": {"- {name: g, maxSize: 1, price: $3}", `price: want a number, got "$3"`},
		"a negative boot time":      {"- {name: g, maxSize: 1, bootTime: -1s}", "bootTime: -1s is not between"},
		"a boot time with no unit":  {"- {name: g, maxSize: 1, bootTime: 90}", "bootTime: want a duration"},
		"more reserved than there is": {
			"- {name: g, maxSize: 1, node: {resources: {cpu: 4}, reserved: {cpu: 5}}}",
			"c.yaml:4: nodeGroups[0].node.reserved[cpu]: 5 leaves nothing of the node's 4",
		},
		"reserved GPUs": {
			"- {name: g, maxSize: 1, node: {reserved: {nvidia.com/gpu: 1}}}", "only cpu, memory and ephemeral-storage",
		},
		"an empty tenant": {"- {name: g, maxSize: 1, tenant: {}}", "tenant: give either"},
		"a blank tenant":  {"- {name: g, maxSize: 1, tenant: null}", "tenant: give either"},
		"a bad tenant name": {
			"- {name: g, maxSize: 1, tenant: {clusterQuota: 'a:b'}}",
			`tenant.clusterQuota: "a:b" is not valid`,
		},
		"one name for two tenants": {
			"- {name: g, maxSize: 1, tenant: {namespace: a}}\n- {name: h, maxSize: 1, tenant: {clusterQuota: a}}",
			"names both a namespace and a cluster quota",
		},
		"a bad rounding": {"- {name: g, maxSize: 1, rounding: near}", `rounding: want down or up, got "near"`},
		"a reserved label": {
			"- {name: g, maxSize: 1, node: {labels: {quotamark/tenant: x}}}",
			"the provider sets this label",
		},
		"a partial taint": {
			"- {name: g, maxSize: 1, node: {taints: [{key: a}]}}",
			"node.taints[0].effect: is required",
		},
		"no GPUs":           {"- {name: g, maxSize: 1, node: {gpu: {type: t}}}", "node.gpu.count: must be at least 1"},
		"an unset variable": {"- {name: g, maxSize: ${MAX}}", "variable MAX is not set"},
		"no group":          {"", "nodeGroups: needs at least one group"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := Load(testfiles.One(t, "c.yaml", header+c.groups), nil)
			testfiles.WantError(t, err, "c.yaml", c.want)
		})
	}
}

func TestBadNodesFlag(t *testing.T) {
	for spec, want := range map[string]string{
		"1:2":    "MIN:MAX:NAME",
		"a:2:g":  "whole numbers",
		"3:2:g":  "above maxSize",
		"0:2:G!": "is not valid",
	} {
		_, err := Load("", nil, spec)
		testfiles.WantError(t, err, "--nodes="+spec, want)
	}
}

func TestEachClusterHasItsOwnSettings(t *testing.T) {
	kubeconfig := func(port string) string {
		return "{current-context: x, contexts: [{name: x, context: {cluster: x}}], " +
			"clusters: [{name: x, cluster: {server: 'https://127.0.0.1:" + port + "'}}]}"
	}
	dir := testfiles.Write(t, map[string]string{
		"one": kubeconfig("1"), "two": kubeconfig("2"),
		"c.yaml": header + "- {name: g, maxSize: 1}\ncluster: {kubeconfig: one, qps: 7}\n" +
			"host: {kubeconfig: two, namespace: hollow, burst: 9}",
		"missing.yaml": header + "- {name: g, maxSize: 1}\ncluster: {kubeconfig: one}\nhost: {kubeconfig: three}",
	})
	config, err := Load(filepath.Join(dir, "c.yaml"), nil)
	if err != nil {
		t.Fatal(err)
	}
	cluster, host, err := config.Endpoints()
	if err != nil {
		t.Fatal(err)
	}
	testcheck.Equal(t, "the cluster's server", "https://127.0.0.1:1", cluster.Config.Host)
	testcheck.Equal(t, "the cluster's QPS", 7, cluster.Config.QPS)
	testcheck.Equal(t, "the cluster's namespace", "kube-system", cluster.Namespace)
	testcheck.Equal(t, "the host's server", "https://127.0.0.1:2", host.Config.Host)
	testcheck.Equal(t, "the host's burst", 9, host.Config.Burst)
	testcheck.Equal(t, "the host's namespace", "hollow", host.Namespace)

	if config, err = Load(filepath.Join(dir, "missing.yaml"), nil); err != nil {
		t.Fatal(err)
	}
	_, _, err = config.Endpoints()
	testfiles.WantError(t, err, "missing.yaml:6: host.kubeconfig", "three")
}

func TestEveryFormGivesTheCleanConfiguration(t *testing.T) {
	const node = "  node:\n    resources:\n      cpu: \"0.5\"\n    labels:\n      version: \"1.10\"\n"
	clean := header + "- name: a\n  maxSize: 3\n" + node + "- name: b\n  maxSize: 3\n" + node
	want, err := Load(testfiles.One(t, "c.yaml", clean), nil)
	if err != nil {
		t.Fatal(err)
	}
	forms := testfiles.Forms(t, clean)
	forms["anchors"] = header + "- &first\n  name: a\n  maxSize: 3\n" + node + "- <<: *first\n  name: b\n"
	for name, text := range forms {
		if got, err := Load(testfiles.One(t, "c.yaml", text), nil); err != nil {
			t.Errorf("%s: %v", name, err)
		} else if diff := cmp.Diff(want.Specs(), got.Specs()); diff != "" {
			t.Errorf("%s (-clean +got):\n%s", name, diff)
		}
	}
}

func TestTooManyGroups(t *testing.T) {
	_, err := Load(testfiles.One(t, "c.yaml", header+strings.Repeat("- {name: g, maxSize: 1}\n", maxGroups+1)), nil)
	testfiles.WantError(t, err, "the limit is 2000")
}

func FuzzLoad(f *testing.F) {
	f.Add(header + "- {name: g, maxSize: 2, tenant: {namespace: a}, " +
		"node: {resources: {cpu: 1, hugepages-2Mi: 2Mi}, gpu: {type: t, count: 1}}}\nprofiles: {preset: statcan}")
	f.Fuzz(func(t *testing.T, text string) {
		config, err := Load(testfiles.One(t, "c.yaml", text), map[string]string{"N": "1"})
		if err != nil {
			testfiles.WantError(t, err, "c.yaml")
			return
		}
		for _, spec := range config.Specs() {
			if pods := spec.Template("n").Status.Allocatable.Pods(); pods.Sign() <= 0 {
				t.Errorf("accepted group %s: got %s allocatable pods, want at least 1", spec.Name, pods)
			}
		}
	})
}
