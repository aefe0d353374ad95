package e2e

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
)

// stockController is a hollow node's controller that names its Node after its pod, as those of pkg/kubemark do.
const stockController = `
apiVersion: v1
kind: ReplicationController
metadata: {name: @-old, labels: {autoscaling.k8s.io/nodegroup: @}}
spec:
  replicas: 1
  template:
    metadata: {labels: {name: @-old}}
    spec:
      containers:
      - name: kubelet
        image: kubemark
        command: [/kubemark, --morph=kubelet, --name=$(NODE_NAME)]
        env: [{name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
`

// applyHollow puts a controller into the host's namespace, with the gate that keeps its pod off hollow nodes.
func (w *world) applyHollow(controller string) {
	w.apply(strings.NewReplacer(
		"\nmetadata:\n", "\nmetadata:\n  namespace: @-system\n",
		"\nmetadata: {", "\nmetadata: {namespace: @-system, ",
		"\n    spec:\n", "\n    spec:\n      schedulingGates: [{name: quotamark/hollow-node}]\n",
	).Replace(controller))
}

func TestAFleetIsAdoptedAsItStands(t *testing.T) {
	t.Run("a stock controller", func(t *testing.T) { testAdoption(t, stockController) })
	t.Run("Kubernetes' own template", func(t *testing.T) {
		template := strings.NewReplacer(
			"{{kubemark_mig_config}}", "autoscaling.k8s.io/nodegroup: @",
			"{{hollow_node_labels}}", "",
			"{{hollow_kubelet_params}}", `"--v=2"`,
			"{{hollow_proxy_params}}", `"--v=2"`,
			"name: hollow-node\n", "name: @-old\n",
		).Replace(string(must(os.ReadFile(testfiles.Shared(t, "samples/kubemark/hollow-node_template.yaml")))))
		testAdoption(t, regexp.MustCompile(`\{\{\w+\}\}`).ReplaceAllString(template, "1"))
	})
}

func testAdoption(t *testing.T, controller string) {
	w := newWorld(t)
	w.host()
	w.applyHollow(controller)
	config := w.config("{name: @, maxSize: 5, tenant: {namespace: @}}")
	config.Kubemark = builder.HollowNode{}
	provider := w.provider(config, builder.Options{})
	group := provider.NodeGroups()[0]

	old := w.awaitNodes("@", 1)[0]
	equal(t, "the adopted node's group", group, provider.NodeGroupForNode(old))
	equal(t, "its instance", old.Spec.ProviderID, group.Nodes()[0].ProviderID())

	check(t, w.client.CoreV1().Pods(w.system()).Delete(t.Context(), old.Name, metav1.DeleteOptions{}))
	poll(t, "the Nodes after the pod is replaced", func() string {
		var names []string
		for _, node := range w.nodes("@") {
			names = append(names, node.Name)
		}
		if len(names) != 1 || names[0] == old.Name {
			return fmt.Sprintf("got %v, want one Node that is not %s", names, old.Name)
		}
		return ""
	})
	equal(t, "target", 1, group.TargetSize())
	check(t, group.DeleteNodes(t.Context(), []*corev1.Node{w.nodes("@")[0]}))
	w.awaitNodes("@", 0)
	equal(t, "controllers", 0, w.controllerCount())

	check(t, group.IncreaseSize(t.Context(), 1))
	equal(t, "a clone's Node is named after its controller", w.awaitNodes("@", 1)[0].Name, w.controllers()[0].Name)
}

func TestAControllerWithSeveralReplicasIsRefusedByName(t *testing.T) {
	w := newWorld(t)
	w.applyHollow(strings.Replace(stockController, "replicas: 1", "replicas: 3", 1))
	_, err := builder.Start(t.Context(), w.config("{name: @, maxSize: 5}"), builder.Options{})
	testfiles.WantError(t, err, w.expand("@-system/@-old has 3 replicas"))
}
