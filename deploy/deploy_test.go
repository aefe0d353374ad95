package deploy

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/provider"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

const guardValues = "--values=values-guard.yaml"

// configName matches the name of the configuration's ConfigMap, which kustomize and the chart hash differently.
var configName = regexp.MustCompile(`quotamark-config-[a-z0-9]{10}\b`)

// objects maps "KIND NAMESPACE/NAME" to that object's YAML, with sorted keys and no hash in the configuration's name.
type objects map[string]string

func objectsOf(t *testing.T, resources resmap.ResMap) objects {
	t.Helper()
	found := objects{}
	for _, resource := range resources.Resources() {
		text, err := resource.AsYAML()
		testcheck.NoError(t, err)
		name := configName.ReplaceAllString(resource.GetName(), "quotamark-config-HASH")
		key := resource.GetKind() + " " + resource.GetNamespace() + "/" + name
		found[key] = configName.ReplaceAllString(string(text), "quotamark-config-HASH")
	}
	return found
}

func decode[T any](t *testing.T, text string) T {
	t.Helper()
	var value T
	testcheck.NoError(t, yaml.Unmarshal([]byte(text), &value))
	return value
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	testcheck.NoError(t, err)
	return string(text)
}

func kustomize(t *testing.T, folder string) objects {
	t.Helper()
	resources, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(filesys.MakeFsOnDisk(), folder)
	testcheck.NoError(t, err)
	return objectsOf(t, resources)
}

// inChart returns a command that runs in a copy of the chart, or skips the test if the program is missing. Copying
// reads the files, so that go test does not reuse a result after they change.
func inChart(t *testing.T, program string, args ...string) *exec.Cmd {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		t.Skipf("needs %s on the PATH", program)
	}
	command := exec.CommandContext(t.Context(), program, args...)
	command.Dir = filepath.Join(t.TempDir(), "chart")
	testcheck.NoError(t, os.CopyFS(command.Dir, os.DirFS("chart")))
	return command
}

// helmTemplate returns the command that renders the chart. It contacts no cluster.
func helmTemplate(t *testing.T, flags ...string) *exec.Cmd {
	t.Helper()
	return inChart(t, "helm", append([]string{"template", "quotamark", "."}, flags...)...)
}

// output returns what the command prints, and stops the test if it fails.
func output(t *testing.T, command *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	command.Stderr = &stderr
	stdout, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", command, err, stdout, &stderr)
	}
	return string(stdout)
}

func chart(t *testing.T, flags ...string) objects {
	t.Helper()
	factory := resmap.NewFactory(provider.NewDefaultDepProvider().GetResourceFactory())
	resources, err := factory.NewResMapFromBytes([]byte(output(t, helmTemplate(t, flags...))))
	testcheck.NoError(t, err)
	return objectsOf(t, resources)
}

// permissions returns all that the roles allow, each as "VERB RESOURCE in NAMESPACE", or without "in" if cluster-wide.
func permissions(t *testing.T, all objects) sets.Set[string] {
	t.Helper()
	allowed := sets.New[string]()
	for key, text := range all {
		if !strings.HasPrefix(key, "Role ") && !strings.HasPrefix(key, "ClusterRole ") {
			continue
		}
		role := decode[rbacv1.Role](t, text)
		where := ""
		if role.Namespace != "" {
			where = " in " + role.Namespace
		}
		for _, rule := range role.Rules {
			for _, group := range rule.APIGroups {
				for _, resource := range rule.Resources {
					for _, verb := range rule.Verbs {
						allowed.Insert(verb + " " + strings.TrimSuffix(resource+"."+group, ".") + where)
					}
				}
			}
		}
	}
	return allowed
}

func TestTheChartGivesTheObjectsOfKustomize(t *testing.T) {
	t.Run("for simulated nodes", func(t *testing.T) {
		testcheck.Equal(t, "the chart's objects", kustomize(t, "."), chart(t))
	})
	t.Run("for real nodes", func(t *testing.T) {
		// The configuration is compared as text, so guard/config.yaml has Helm's form: sorted keys and no comments.
		testcheck.Equal(t, "the chart's objects", kustomize(t, "guard"), chart(t, guardValues))
	})
}

func TestTheGuardCannotChangeNodesOrPods(t *testing.T) {
	isRead := func(permission string) bool {
		verb, _, _ := strings.Cut(permission, " ")
		return slices.Contains([]string{"get", "list", "watch"}, verb)
	}
	guard := permissions(t, kustomize(t, "guard"))
	testcheck.Equal(t, "what the guard may write", []string{
		"create configmaps in quotamark", "create events", "create leases.coordination.k8s.io in quotamark",
		"patch events", "update configmaps in quotamark", "update leases.coordination.k8s.io in quotamark",
	}, slices.DeleteFunc(sets.List(guard), isRead))

	reads := sets.New[string]()
	for permission := range permissions(t, kustomize(t, "cluster")) {
		if isRead(permission) {
			reads.Insert(permission)
		}
	}
	testcheck.Equal(t, "reads that the guard lacks", nil, sets.List(reads.Difference(guard)))
	for key, text := range kustomize(t, "guard") {
		testcheck.Lacks(t, key, text, "kubemark")
	}
}

func TestAChangeOfConfigurationReplacesThePod(t *testing.T) {
	const deployment = "--show-only=templates/deployment.yaml"
	observing := output(t, helmTemplate(t, deployment, guardValues))
	enforcing := output(t, helmTemplate(t, deployment, guardValues, "--set=config.mode=enforce"))
	if configName.FindString(observing) == configName.FindString(enforcing) {
		t.Errorf("the pod mounts the same ConfigMap in both modes:\n%s", enforcing)
	}
}

func TestTheChartMovesEverythingToItsNamespace(t *testing.T) {
	for _, values := range []string{"--values=values.yaml", guardValues} {
		for key, text := range chart(t, values, "--set=namespace=elsewhere",
			"--set=podMonitor.enabled=true,prometheusRule.enabled=true,dashboard.enabled=true") {
			testcheck.Lacks(t, "the object", key, "Namespace /quotamark")
			testcheck.Lacks(t, key, text, "namespace: quotamark")
		}
	}
}

func TestTheChartRefusesBadValues(t *testing.T) {
	for _, c := range []struct{ set, says string }{
		{"config.mode=observe", "exactly one of nodeGroups and upstream"},
		{"config.upstream.address=cloud:8086,config.nodeGroups[0].name=pool", "exactly one of nodeGroups and upstream"},
		{"config.upstream.provider=kwok", "config.upstream.address"},
		{"config.nodeGroups[0].name=pool,config.cluster.namespace=other", "config.cluster.namespace"},
		{"config.nodeGroups[0].name=pool,config.host.namespace=quotamark", "config.host.namespace"},
		{"replicaCount=2", "replicaCount"},
	} {
		text, err := helmTemplate(t, "--set="+c.set).CombinedOutput()
		if err == nil {
			t.Errorf("the chart accepts %s", c.set)
			continue
		}
		testcheck.Contains(t, "the error for "+c.set, string(text), c.says)
	}
}

func TestTheChartShipsTheAlertsAndTheDashboardUnchanged(t *testing.T) {
	type object struct {
		Spec json.RawMessage
		Data map[string]string
	}
	all := chart(t, "--set=prometheusRule.enabled=true,dashboard.enabled=true")
	alerts := decode[json.RawMessage](t, read(t, "chart/files/alerts.yaml"))
	rule := decode[object](t, all["PrometheusRule quotamark/quotamark"])
	testcheck.Equal(t, "the alerts", string(alerts), string(rule.Spec))

	dashboard := decode[object](t, all["ConfigMap quotamark/quotamark-dashboard"]).Data["quotamark.json"]
	testcheck.Equal(t, "the dashboard", read(t, "chart/files/dashboard.json"), dashboard)
	testcheck.Equal(t, "the dashboard is JSON", true, json.Valid([]byte(dashboard)))
}

func TestTheAlertsPassPromtool(t *testing.T) {
	output(t, inChart(t, "promtool", "test", "rules", "files/alerts_test.yaml"))
}

func TestEachAlertHasAFiringAndAQuietCase(t *testing.T) {
	type ruleFile struct {
		Groups []struct{ Rules []struct{ Alert string } }
	}
	type testFile struct {
		Tests []struct {
			Cases []struct {
				AlertName string
				Firing    []json.RawMessage `json:"exp_alerts"`
			} `json:"alert_rule_test"`
		}
	}
	alerts, firing, quiet := sets.New[string](), sets.New[string](), sets.New[string]()
	for _, group := range decode[ruleFile](t, read(t, "chart/files/alerts.yaml")).Groups {
		for _, rule := range group.Rules {
			alerts.Insert(rule.Alert)
		}
	}
	for _, test := range decode[testFile](t, read(t, "chart/files/alerts_test.yaml")).Tests {
		for _, c := range test.Cases {
			if len(c.Firing) > 0 {
				firing.Insert(c.AlertName)
			} else {
				quiet.Insert(c.AlertName)
			}
		}
	}
	testcheck.Equal(t, "alerts with a firing case", sets.List(alerts), sets.List(firing))
	testcheck.Equal(t, "alerts with a quiet case", sets.List(alerts), sets.List(quiet))
}
