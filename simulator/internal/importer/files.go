package importer

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/internal/support"
	"github.com/quotamark/quotamark/nodegroup"
)

// files returns the text of the scenario's files, by name. The steps apply the tenants, wait for the nodes, apply what
// was running, wait for those pods, and then apply what was pending.
func (s *draftScenario) files() (map[string]string, error) {
	files := map[string]string{}
	var steps []string
	apply := func(name, title string, objects []*copied) (err error) {
		documents := make([]string, len(objects))
		for i := 0; i < len(objects) && err == nil; i++ {
			documents[i], err = toYAML(objects[i].Object)
		}
		if len(objects) > 0 {
			files[name] = strings.Join(documents, "---\n")
			steps = append(steps, fmt.Sprintf("name: %s\n    apply: [%s]", title, name))
		}
		return err
	}
	expect := func(what string, count, minutes int) {
		steps = append(steps, fmt.Sprintf("expect: {%s: {min: %d}}\n    within: %dm", what, count, minutes))
	}
	kueueConfig, err := s.copyKueueConfiguration()
	if err != nil {
		return nil, err
	}
	tenants := slices.Concat(kueueConfig, s.tenants, s.leftOutMarker())
	err = apply("tenants.yaml", "The tenants and their quotas", tenants)
	// The timeout leaves room for the boot time that the user will fill in.
	expect("nodes", s.nodeCount, 20)
	err = errors.Join(err, apply("workloads.yaml", "What ran", s.workloads))
	if s.running > 0 {
		expect("running", s.running, 3+s.running/500)
	}
	err = errors.Join(err, apply("waiting.yaml", "What waited", s.waiting))
	steps = append(steps, "name: The autoscaler acts on what waits\n    wait: 1m")

	var text strings.Builder
	text.WriteString("# Left out of the cluster that this was made from:\n")
	for _, line := range s.omissions() {
		text.WriteString("#   " + strings.Join(strings.Fields(line), " ") + "\n")
	}
	fmt.Fprintf(&text, `apiVersion: %s
kind: Scenario
config: config.yaml
timers: stock
# A Job runs until it is deleted, unless you say how long it takes. Then end with the step waitFor: jobs.
# runTime: 30s
steps:
  - %s
`, builder.APIVersion, strings.Join(steps, "\n  - "))
	config, configErr := configText(s.config)
	files["scenario.yaml"] = text.String()
	files["config.yaml"] = config
	return files, errors.Join(err, configErr)
}

// leftOutMarker returns a ConfigMap that lists what could affect a run and was not copied, so that runs of the scenario
// report it. It returns nil if there is nothing to list.
func (s *draftScenario) leftOutMarker() []*copied {
	if len(s.unplayed.Counts) == 0 {
		return nil
	}
	counts, _ := json.Marshal(s.unplayed.Counts) // a map of numbers always marshals
	marker := &unstructured.Unstructured{}
	marker.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("ConfigMap"))
	marker.SetNamespace(metav1.NamespaceDefault)
	marker.SetName("quotamark-left-out")
	marker.SetAnnotations(map[string]string{support.LeftOutAnnotation: string(counts)})
	return []*copied{{Unstructured: marker}}
}

func toYAML[T any](value T) (string, error) {
	data, err := yaml.Marshal(value)
	return string(data), err
}

// configText returns config.yaml. Each group starts with the fields that the user should fill in, with comments.
func configText(config *builder.Config) (string, error) {
	head := *config
	head.NodeGroups = nil
	text, err := toYAML(head)
	text += "nodeGroups:\n"
	for i := 0; i < len(config.NodeGroups) && err == nil; i++ {
		g := config.NodeGroups[i]
		text += fmt.Sprintf(`  - name: %q
    minSize: %d
    maxSize: %d
    price: 0 # for a node and an hour
    bootTime: 0s # from the grant to Ready
    backend: %s
`, g.Name, g.MinSize, g.MaxSize, g.Backend)
		var rest string
		rest, err = toYAML(struct {
			Tenant  *nodegroup.Tenant `json:"tenant,omitempty"`
			Isolate *bool             `json:"isolate,omitempty"`
			Node    builder.Node      `json:"node"`
		}{g.Tenant, g.Isolate, g.Node})
		for line := range strings.Lines(rest) {
			text += "    " + line
		}
	}
	return text, err
}
