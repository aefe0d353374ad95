package applier

import (
	"context"
	"errors"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/crds"
)

const (
	quotaYAML   = "{apiVersion: v1, kind: ResourceQuota, metadata: {name: q}, spec: {hard: {pods: '1'}}}"
	podYAML     = "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: c}]}}"
	unknownYAML = "{apiVersion: example.com/v1, kind: Other, metadata: {name: o}}"
)

// readObjects parses YAML documents into the namespace "team".
func readObjects(t *testing.T, documents ...string) (objects []*manifest.Object) {
	t.Helper()
	reader := &manifest.Reader{Namespace: "team"}
	path := testfiles.One(t, "objects.yaml", strings.Join(documents, "\n---\n"))
	testcheck.NoError(t, reader.Read(path, func(o *manifest.Object) error {
		objects = append(objects, o)
		return nil
	}))
	return objects
}

// fixture is an Applier on a fake cluster that serves pods and ResourceQuotas.
type fixture struct {
	*Applier
	// log lists the writes to the cluster and the calls of Settle, in order.
	log              []string
	skipped, created []string
	// applyErr, if set, is the cluster's answer to every apply.
	applyErr error
}

func newFixture() *fixture {
	f := &fixture{}
	client := fake.NewClientset()
	client.Resources = []*metav1.APIResourceList{{GroupVersion: "v1", APIResources: []metav1.APIResource{
		{Name: "pods", Kind: "Pod", Namespaced: true},
		{Name: "resourcequotas", Kind: "ResourceQuota", Namespaced: true},
	}}}
	listKinds := map[schema.GroupVersionResource]string{crds.Definitions: "CustomResourceDefinitionList"}
	cluster := dynamicfake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(), listKinds)
	cluster.PrependReactor("*", "*", f.react)
	f.Applier = New(Config{
		Client:  client,
		Dynamic: cluster,
		Settle: func(context.Context) error {
			f.log = append(f.log, "settle")
			return nil
		},
		Skipped: func(what string) { f.skipped = append(f.skipped, what) },
		Created: func(what string) { f.created = append(f.created, what) },
	})
	return f
}

// react logs a write and answers it, without storing anything.
func (f *fixture) react(action clienttesting.Action) (bool, runtime.Object, error) {
	resource := action.GetResource().Resource
	switch action.GetVerb() {
	case "create":
		f.log = append(f.log, "create "+resource)
		return true, action.(clienttesting.CreateAction).GetObject(), nil
	case "delete":
		f.log = append(f.log, "delete "+resource)
		return true, nil, nil
	case "patch":
		f.log = append(f.log, "apply "+resource)
		if f.applyErr != nil {
			return true, nil, f.applyErr
		}
		stored := &unstructured.Unstructured{}
		err := stored.UnmarshalJSON(action.(clienttesting.PatchAction).GetPatch())
		return true, stored, err
	}
	return false, nil, nil
}

func TestApply(t *testing.T) {
	for name, tc := range map[string]struct {
		documents                         []string
		wantLog, wantCreated, wantSkipped []string
	}{
		"a quota settles before a pod that is listed first": {
			documents: []string{podYAML, quotaYAML},
			wantLog: []string{
				"create namespaces", "apply resourcequotas", "settle", "create serviceaccounts", "apply pods",
			},
			wantCreated: []string{"Namespace team"},
		},
		"a pod alone needs no settling, and gets its service account": {
			documents: []string{
				"{apiVersion: v1, kind: Pod, metadata: {name: p}, " +
					"spec: {serviceAccountName: trainer, containers: [{name: c}]}}",
			},
			wantLog:     []string{"create namespaces", "create serviceaccounts", "apply pods"},
			wantCreated: []string{"Namespace team", "ServiceAccount team/trainer"},
		},
		"an unknown kind is skipped": {
			documents:   []string{unknownYAML},
			wantSkipped: []string{"Other o: the cluster does not know the kind Other of example.com/v1"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture()
			testcheck.NoError(t, f.Apply(t.Context(), readObjects(t, tc.documents...)))
			testcheck.Equal(t, "requests", tc.wantLog, f.log)
			testcheck.Equal(t, "created", tc.wantCreated, f.created)
			testcheck.Equal(t, "skipped", tc.wantSkipped, f.skipped)
		})
	}
}

func forbidden(why string) error {
	return apierrors.NewForbidden(corev1.Resource("pods"), "p", errors.New(why))
}

func TestAQuotaRefusalIsAnOutcomeUntilThePodIsAdmitted(t *testing.T) {
	f := newFixture()
	pod := readObjects(t, podYAML)
	f.applyErr = forbidden("exceeded quota: q")
	testcheck.NoError(t, f.Apply(t.Context(), pod))
	want := []Refusal{{Kind: "Pod", Namespace: "team", Name: "p", Message: f.applyErr.Error()}}
	testcheck.Equal(t, "refusals", want, f.Refusals())

	f.applyErr = nil
	testcheck.NoError(t, f.Apply(t.Context(), pod))
	testcheck.Equal(t, "refusals once the pod is admitted", 0, len(f.Refusals()))
}

func TestAnyOtherRefusalIsAnError(t *testing.T) {
	f := newFixture()
	f.applyErr = forbidden("violates PodSecurity")
	err := f.Apply(t.Context(), readObjects(t, podYAML))
	testfiles.WantError(t, err, "the cluster refused it", "violates PodSecurity", "Pod team/p")
}

func TestDeleteRemovesWorkloadsBeforeQuotas(t *testing.T) {
	f := newFixture()
	testcheck.NoError(t, f.Delete(t.Context(), readObjects(t, quotaYAML, podYAML)))
	testcheck.Equal(t, "requests", []string{"delete pods", "delete resourcequotas", "settle"}, f.log)
}

func TestMustSettleAfter(t *testing.T) {
	for name, tc := range map[string]struct {
		// kinds holds the kind of the object that was just applied, and then those of the rest.
		kinds []string
		want  bool
	}{
		"the last object is a quota": {[]string{"ResourceQuota"}, true},
		"a workload follows a quota": {[]string{"ResourceQuota", "Job"}, true},
		"a quota follows a quota":    {[]string{"ResourceQuota", "LimitRange", "Job"}, false},
		"a quota follows a Profile":  {[]string{"Profile", "ResourceQuota"}, true},
		"a Profile follows another":  {[]string{"Profile", "Profile"}, false},
		"the last object is a Job":   {[]string{"Job"}, false},
	} {
		t.Run(name, func(t *testing.T) {
			var objects []*manifest.Object
			for _, kind := range tc.kinds {
				objects = append(objects, &manifest.Object{GroupVersionKind: schema.GroupVersionKind{Kind: kind}})
			}
			testcheck.Equal(t, "must settle", tc.want, mustSettleAfter(objects[0], objects[1:]))
		})
	}
}

func TestToApplyDropsWhatAnotherClusterHasSet(t *testing.T) {
	exported := &manifest.Object{
		GroupVersionKind: corev1.SchemeGroupVersion.WithKind("Pod"), Namespace: "team", Name: "p",
		JSON: []byte(`{"metadata": {"name": "p", "namespace": "old", "uid": "1", "resourceVersion": "2",
			"ownerReferences": [{"name": "gone"}], "labels": {"app": "web"}}, "status": {"phase": "Running"}}`),
	}
	object, err := toApply(exported, true)
	testcheck.NoError(t, err)
	data, err := object.MarshalJSON()
	testcheck.NoError(t, err)
	want := `{"apiVersion":"v1","kind":"Pod","metadata":{"labels":{"app":"web"},"name":"p","namespace":"team"}}`
	testcheck.Equal(t, "object", want, strings.TrimSpace(string(data)))
}
