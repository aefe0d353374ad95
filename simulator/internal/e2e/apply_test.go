package e2e

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
)

func TestAnObjectIsAppliedThoughDiscoveryLagsBehindItsDefinition(t *testing.T) {
	w := newWorld(t)
	var (
		first atomic.Pointer[httptest.ResponseRecorder]
		asked atomic.Int32
	)
	// Discovery repeats its first answer, from before the CRD existed, three more times.
	kubeconfig := w.proxied(t, func(out http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.URL.Path != "/apis" || asked.Add(1) > 4 {
			next.ServeHTTP(out, r)
			return
		}
		if first.Load() == nil {
			answer := httptest.NewRecorder()
			next.ServeHTTP(answer, r)
			first.Store(answer)
		}
		maps.Copy(out.Header(), first.Load().Header())
		_, _ = out.Write(first.Load().Body.Bytes())
	})
	lagging := *w.cluster
	lagging.client = kubernetes.NewForConfigOrDie(must(clientcmd.BuildConfigFromFlags("", kubeconfig)))
	w.cluster = &lagging

	w.apply("{apiVersion: @.example.com/v1, kind: Widget, metadata: {name: one}}", `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.@.example.com}
spec:
  group: "@.example.com"
  scope: Cluster
  names: {kind: Widget, plural: widgets}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]`)

	widgets := schema.GroupVersionResource{Group: w.expand("@.example.com"), Version: "v1", Resource: "widgets"}
	_, err := w.dynamic.Resource(widgets).Get(t.Context(), "one", metav1.GetOptions{})
	check(t, err)
}
