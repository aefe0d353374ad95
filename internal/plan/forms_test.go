package plan

import (
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
)

const (
	cleanQuota = `apiVersion: v1
kind: ResourceQuota
metadata:
  name: q
  namespace: a
spec:
  hard:
    cpu: "10"
    requests.cpu: "10"`
	cleanWork = `apiVersion: apps/v1
kind: Deployment
metadata:
  name: w
  namespace: a
  labels:
    version: "1.0"
spec:
  replicas: 9
  template:
    spec:
      containers:
      - name: c
        resources:
          requests:
            cpu: "2"`
	cleanFile = cleanQuota + "\n---\n" + cleanWork + "\n"
)

// dumpOf lists documents as kubectl get -A -o yaml does.
func dumpOf(documents ...string) string {
	const added = "metadata:\n  uid: 1-2-3\n  annotations: {note: 'costs ${PRICE}'}\n" +
		"  managedFields:\n  - manager: kubectl\n    fieldsV1: {'f:spec': {}}\n"
	var out strings.Builder
	for _, document := range documents {
		dumped := strings.Replace(document, "metadata:\n", added, 1)
		out.WriteString("- " + strings.ReplaceAll(dumped, "\n", "\n  ") + "\n")
	}
	return "apiVersion: v1\nitems:\n" + out.String() + "kind: List\nmetadata:\n  resourceVersion: \"\"\n"
}

// largeDump is over the limit for one document, with a quota at its very end.
func largeDump(quota string) string {
	const namespace = "apiVersion: v1\nkind: Namespace\nmetadata:\n  name: n%d\n  generateName: %s"
	documents := []string{cleanWork}
	for i := range 90 {
		documents = append(documents, fmt.Sprintf(namespace, i, strings.Repeat("x", 100_000)))
	}
	return dumpOf(append(documents, quota)...)
}

func TestEveryFormGivesTheCleanPlan(t *testing.T) {
	config := testfiles.One(t, "config.yaml", sharedPool)
	answer := func(stdin, path string) string {
		p, err := planFiles(t, config, manifest.Reader{Namespace: "a", Stdin: strings.NewReader(stdin)}, path)
		if err != nil {
			return err.Error()
		}
		return p.Text()
	}
	want := answer("", testfiles.One(t, "clean.yaml", cleanFile))
	if limit := "quota a/q, cpu: 10 of 10 taken"; !strings.Contains(want, limit) {
		t.Fatalf("want %q in the clean file's plan, got:\n%s", limit, want)
	}

	forms := testfiles.Forms(t, cleanFile)
	forms["anchors"] = strings.Replace(cleanFile,
		"\"10\"\n    requests.cpu: \"10\"", "&limit 10\n    requests.cpu: *limit", 1)
	forms["no namespace"] = strings.ReplaceAll(cleanFile, "  namespace: a\n", "")
	forms["the same object twice"] = cleanFile + "---\n" + cleanQuota
	forms["files joined with their marks"] = "\ufeff" + cleanQuota + "\n\ufeff---\n" + cleanWork
	forms["a dump"] = dumpOf(cleanQuota, cleanWork)
	forms["a large dump"] = largeDump(cleanQuota)
	largeJSON, _ := yaml.YAMLToJSON([]byte(forms["a large dump"]))
	forms["a large dump as JSON"] = string(largeJSON)
	const namespace = "apiVersion: v1\nkind: Namespace\nmetadata:\n  name: z"
	forms["a large dump and then a document"] = largeDump(namespace) + "---\n" + cleanQuota
	for name, text := range forms {
		dir := testfiles.Write(t, map[string]string{
			"sub/f.YML": text, "notes.txt": "not read", ".git/x.yaml": "nor this",
		})
		for way, got := range map[string]string{
			"a file":         answer("", testfiles.One(t, "f.yaml", text)),
			"standard input": answer(text, "-"),
			"a directory":    answer("", dir),
		} {
			if got != want {
				t.Errorf("%s, from %s: got:\n%s\nwant:\n%s", name, way, got, want)
			}
		}
	}
}

func TestAnErrorInALargeDumpHasItsLine(t *testing.T) {
	text := largeDump(strings.Replace(cleanQuota, `"10"`, "lots", 1))
	for _, text := range []string{text, testfiles.Forms(t, text)["JSON"]} {
		_, err := planDocuments(t, sharedPool, text)
		before, _, _ := strings.Cut(text, "lots")
		line := 1 + strings.Count(before, "\n")
		testfiles.WantError(t, err, fmt.Sprintf("standard input:%d: spec.hard.cpu", line))
	}
}

func FuzzFiles(f *testing.F) {
	for _, seed := range []string{
		cleanFile, dumpOf(cleanQuota), roomyQuota + "\n---\n" + workloadOf("DaemonSet", "", "limits: {cpu: '${N*2}'}"),
		`{apiVersion: v1, kind: Template, labels: {a: b}, parameters: [{name: P, value: "4"}], ` +
			`objects: [{apiVersion: kubeflow.org/v1, kind: Profile, metadata: {name: a}}]}`,
		`{apiVersion: kubeflow.org/v1beta1, kind: Experiment, metadata: {name: e}, ` +
			`spec: {parameters: [{name: p, parameterType: int, feasibleSpace: {min: 1, max: 2}}]}}`,
	} {
		f.Add(seed)
	}
	config, err := builder.Load(testfiles.One(f, "config.yaml", sharedPool), nil)
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, text string) {
		reader := manifest.Reader{Vars: map[string]string{"N": "1"}, Stdin: strings.NewReader(text)}
		p, err := Files(config, reader, []string{"-"})
		if err != nil {
			testfiles.WantError(t, err, "standard input")
		} else if g := p.Groups[0]; g.Headroom < 0 || g.Headroom > g.MaxSize {
			t.Errorf("got a headroom of %d, want 0 to %d", g.Headroom, g.MaxSize)
		}
	})
}
