package manifest

import (
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/internal/resources"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
)

// readAll returns the objects under a path. It parses each workload too, as every user of a Reader does.
func readAll(reader *Reader, path string) (objects []*Object, err error) {
	err = reader.Read(path, func(o *Object) error {
		objects = append(objects, o)
		_, err := o.Workload()
		return err
	})
	return objects, err
}

func readText(t *testing.T, text string) ([]*Object, error) {
	t.Helper()
	return readAll(&Reader{}, testfiles.One(t, "f.yaml", text))
}

func TestAVariableNeedsAValueOnlyInAFieldThatIsRead(t *testing.T) {
	pod := func(metadata, spec, container string) string {
		return "{apiVersion: v1, kind: Pod, metadata: {name: p, " + metadata + "}, " +
			"spec: {containers: [{name: c, " + container + "}], " + spec + "}}"
	}
	rayJob := func(spec, replicas string) string {
		return "{apiVersion: ray.io/v1, kind: RayJob, metadata: {name: r}, spec: {rayClusterSpec: {" +
			"headGroupSpec: {template: {spec: {containers: [{name: c, image: '${X}'}]}}}, workerGroupSpecs: [" +
			"{replicas: " + replicas + ", template: {spec: {containers: [{name: c}]}}}]}, " + spec + "}}"
	}
	for _, text := range []string{
		pod("", "", "env: [{name: PATH, value: '${X}:/opt'}]"),
		pod("", "", "imagePullPolicy: ${X}, readinessProbe: {periodSeconds: ${X}}"),
		pod("", "", "image: '${X}/app', livenessProbe: {exec: {command: ['${X}']}}"),
		pod("annotations: {example.com/note: '${X}'}", "volumes: [{name: v, hostPath: {path: '${X}'}}]", ""),
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {run.sh: 'echo ${X}'}}",
		"{apiVersion: example.com/v1, kind: Other, metadata: {name: o}, spec: {any: '${X}'}}",
		rayJob("entrypoint: 'python ${X}'", "1"),
	} {
		objects, err := readText(t, text)
		testcheck.NoError(t, err)
		testcheck.Contains(t, text, string(objects[0].JSON), "${X}")
	}
	for _, text := range []string{
		pod("", "", "resources: {limits: {cpu: '${X}'}}"),
		pod("", "nodeSelector: {env: '${X}'}", ""),
		pod("annotations: {quotamark/run-time: '${X}'}", "", ""),
		pod("", "volumes: [{name: v, persistentVolumeClaim: {claimName: '${X}'}}]", ""),
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: '${X}'}}",
		rayJob("", "${X}"),
	} {
		_, err := readText(t, text)
		testfiles.WantError(t, err, "variable X is not set")
	}
}

func TestAKeyMayBeRepeatedWithTheSameValue(t *testing.T) {
	const head = "apiVersion: v1\nkind: Namespace\nkind: Namespace\nmetadata:\n  name: a\n  labels: {x: '1', y: z}\n"
	objects, err := readText(t, head+"  labels: {y: z, x: '1'}\n")
	testcheck.NoError(t, err)
	testcheck.Equal(t, "labels", 1, strings.Count(string(objects[0].JSON), `"labels":{"x":"1","y":"z"}`))
	_, err = readText(t, head+"  labels: {x: '2', y: z}\n")
	testfiles.WantError(t, err, `f.yaml:7: metadata: duplicate key "labels", first given on line 6`)
}

func TestAFolderMayHoldOtherJSON(t *testing.T) {
	const namespace = `{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "a"}}`
	dir := testfiles.Write(t, map[string]string{
		"a.json": namespace, "dashboard.json": `{"panels": [], "kind": "board"}`, "list.JSON": `[1, 2]`,
	})
	reader := &Reader{}
	objects, err := readAll(reader, dir)
	testcheck.NoError(t, err)
	testcheck.Equal(t, "objects and skipped files", [2]int{1, 2}, [2]int{len(objects), len(reader.SkippedFiles)})

	_, err = readAll(&Reader{}, filepath.Join(dir, "dashboard.json"))
	testfiles.WantError(t, err, "apiVersion: is required")
	for _, broken := range []string{"[" + namespace + "]", strings.Replace(namespace, "kind", "Kind", 1)} {
		_, err = readAll(&Reader{}, testfiles.Write(t, map[string]string{"broken.json": broken}))
		testfiles.WantError(t, err, "broken.json:1", "Kubernetes object")
	}
}

func rancherNamespace(limit string) string {
	return "apiVersion: v1\nkind: Namespace\nmetadata:\n  name: team\n  annotations:\n" +
		"    field.cattle.io/resourceQuota: '" + limit + "'\n"
}

func TestARancherAnnotationBecomesAResourceQuota(t *testing.T) {
	namespace := rancherNamespace(`{"limit": {"requestsCpu": "1500m", "pods": "",` +
		` "extended": {"requests.nvidia.com/gpu": "4", "requests.cpu": "9"}}}`)
	objects, err := readText(t, namespace)
	testcheck.NoError(t, err)
	quota, err := As[corev1.ResourceQuota](objects[1])
	testcheck.NoError(t, err)
	testcheck.Equal(t, "namespace", "team", quota.Namespace)
	testcheck.Equal(t, "limits", resources.From(corev1.ResourceList{
		"requests.cpu": resources.Quantity("cpu", 1500), "requests.nvidia.com/gpu": resources.Quantity("pods", 4),
	}), resources.From(quota.Spec.Hard))

	objects, err = readText(t, namespace+"---\n{apiVersion: v1, kind: ResourceQuota, "+
		"metadata: {name: default-x, namespace: team, labels: {"+rancherQuotaLabel+": 'true'}}}")
	testcheck.NoError(t, err)
	testcheck.Equal(t, "objects, where the files have Rancher's own quota", 2, len(objects))

	for limit, want := range map[string]string{
		`{"limit": {"requestsCpu": "4x"}}`: `limit.requestsCpu: "4x" is not a quantity`,
		`{"limit": {"requestCpu": "4"}}`:   "limit.requestCpu is unknown",
		`{"limits": {}}`:                   "want JSON such as",
	} {
		_, err := readText(t, rancherNamespace(limit))
		testfiles.WantError(t, err, "f.yaml:6: metadata.annotations[field.cattle.io/resourceQuota]", want)
	}
}

func TestObjectsAreCountedWithoutBeingParsed(t *testing.T) {
	const block = "apiVersion: v1\nkind: Pod\nmetadata:\n  ownerReferences:\n  - apiVersion: v1\n    kind: Node\n"
	for text, want := range map[string]int{
		block + "---\n" + block: 2,
		"{apiVersion: v1, kind: Pod}\n--- {kind: Pod}\n{\"apiVersion\":\"v1\"}\n":            3,
		"items:\n- apiVersion: v1\n  kind: Pod\n- apiVersion: v1\n  kind: Pod\nkind: List\n": 2,
		"kind: RoleBinding\nsubjects:\n- kind: Group\n  name: a\n":                           1,
		strings.Repeat("kind: Pod\n---\n", 99):                                               6,
	} {
		testcheck.Equal(t, text, want, CountAtLeast(testfiles.One(t, "f.yaml", text), 5))
	}
}

func TestRanchersOwnQuotaCountsInALaterFile(t *testing.T) {
	paths := []string{
		testfiles.One(t, "namespace.yaml", rancherNamespace(`{"limit": {"requestsCpu": "4"}}`)),
		testfiles.One(t, "quota.yaml", "{apiVersion: v1, kind: ResourceQuota, "+
			"metadata: {name: default-x, namespace: team, labels: {"+rancherQuotaLabel+": 'true'}}}"),
	}
	var names []string
	testcheck.NoError(t, new(Reader).ReadAll(paths, func(o *Object) error {
		names = append(names, o.Name)
		return nil
	}))
	testcheck.Equal(t, "objects", []string{"team", "default-x"}, names)
}
