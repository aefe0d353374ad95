package framework

import (
	"context"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/quotamark/quotamark/internal/platforms"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

var widgetKind = platforms.Kind{Group: "example.com", Name: "Widget", Plural: "widgets", Versions: []string{"v1"}}

type widgetStatus struct {
	Size int `json:"size"`
}

// newWidget returns the Widget "w", whose status has the given JSON value as its size.
func newWidget(t *testing.T, size string) *unstructured.Unstructured {
	t.Helper()
	widget := &unstructured.Unstructured{}
	testcheck.NoError(t, widget.UnmarshalJSON([]byte(`{"apiVersion": "example.com/v1", "kind": "Widget",
		"metadata": {"name": "w"}, "status": {"size": `+size+`}}`)))
	return widget
}

func TestCustomReconciler(t *testing.T) {
	for name, tc := range map[string]struct {
		size, request string
		isForeign     bool
		wantSizes     []int
		wantBadInputs int
	}{
		"an object is decoded":             {size: "3", request: "w", wantSizes: []int{3}},
		"a deleted object is skipped":      {size: "3", request: "gone"},
		"a foreign object is skipped":      {size: "3", request: "w", isForeign: true},
		"a wrong type is the user's fault": {size: `"big"`, request: "w", wantBadInputs: 1},
	} {
		t.Run(name, func(t *testing.T) {
			var sizes []int
			badInputs := 0
			env := Env{
				Client:       fake.NewClientBuilder().WithObjects(newWidget(t, tc.size)).Build(),
				BelongsToRun: func(string, map[string]string) bool { return !tc.isForeign },
				BadInput:     func(string) { badInputs++ },
			}
			sync := func(_ context.Context, _ *unstructured.Unstructured, w *WithStatus[widgetStatus]) error {
				sizes = append(sizes, w.Status.Size)
				return nil
			}
			_, err := CustomReconciler(env, widgetKind, sync)(t.Context(), RequestFor(tc.request))
			testcheck.NoError(t, err)
			testcheck.Equal(t, "synced sizes", tc.wantSizes, sizes)
			testcheck.Equal(t, "reports of bad input", tc.wantBadInputs, badInputs)
		})
	}
}

func TestSetStatus(t *testing.T) {
	for name, tc := range map[string]struct {
		size        int
		wantPatches []string
	}{
		"unchanged": {3, nil},
		"changed":   {4, []string{`status: [{"op":"add","path":"/status","value":{"size":4}}]`}},
	} {
		t.Run(name, func(t *testing.T) {
			var patches []string
			record := func(
				_ context.Context, _ client.Client, subresource string, object client.Object, patch client.Patch,
				_ ...client.SubResourcePatchOption,
			) error {
				data, err := patch.Data(object)
				patches = append(patches, subresource+": "+string(data))
				return err
			}
			cluster := fake.NewClientBuilder().WithInterceptorFuncs(interceptor.Funcs{SubResourcePatch: record}).Build()
			err := SetStatus(t.Context(), Env{Client: cluster}, newWidget(t, "3"), widgetStatus{Size: tc.size})
			testcheck.NoError(t, err)
			testcheck.Equal(t, "patches", tc.wantPatches, patches)
		})
	}
}
