package access

import (
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	fakeclient "k8s.io/client-go/kubernetes/fake"
	k8stesting "k8s.io/client-go/testing"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/quotaguard"
)

// errInvalid is how the API server answers a JSON patch that does not apply.
var errInvalid = apierrors.NewInvalid(schema.GroupKind{}, "", nil)

// recordPatches returns a patcher whose patches get the given answers in order, and the list that records them.
// Any further patch succeeds.
func recordPatches(answers ...error) (patcher, *[]string) {
	var patches []string
	client := fakeclient.NewSimpleClientset()
	client.PrependReactor("patch", "*", func(action k8stesting.Action) (bool, runtime.Object, error) {
		var err error
		if len(patches) < len(answers) {
			err = answers[len(patches)]
		}
		patch := action.(k8stesting.PatchAction)
		patches = append(patches, patch.GetName()+" "+string(patch.GetPatch()))
		return true, nil, err
	})
	return patcher{client}, &patches
}

func TestTolerate(t *testing.T) {
	const (
		checkUID   = `web [{"op":"test","path":"/metadata/uid","value":"uid-1"},`
		toleration = `{"key":"reserved","operator":"Equal","value":"grant-1","effect":"NoSchedule"}`
		appendOne  = checkUID + `{"op":"add","path":"/spec/tolerations/-","value":` + toleration + `}]`
		createList = checkUID + `{"op":"add","path":"/spec/tolerations","value":[` + toleration + `]}]`
	)
	for name, c := range map[string]struct {
		answers     []error
		wantPatches []string
		wantErr     error
	}{
		"a pod with tolerations":    {nil, []string{appendOne}, nil},
		"a pod without tolerations": {[]error{errInvalid}, []string{appendOne, createList}, nil},
		"a pod that was replaced":   {[]error{errInvalid, errInvalid}, []string{appendOne, createList}, errInvalid},
		"a missing permission":      {[]error{errForbidden}, []string{appendOne}, errForbidden},
	} {
		t.Run(name, func(t *testing.T) {
			p, patches := recordPatches(c.answers...)
			pod := &quotaguard.Pod{Namespace: "a", Name: "web", UID: "uid-1"}
			taint := corev1.Taint{Key: "reserved", Value: "grant-1", Effect: corev1.TaintEffectNoSchedule}
			testcheck.Is(t, "Tolerate", c.wantErr, p.Tolerate(t.Context(), pod, taint))
			testcheck.Equal(t, "the patches", c.wantPatches, *patches)
		})
	}
}

func TestRemoveTaint(t *testing.T) {
	const want = `node [{"op":"test","path":"/spec/taints/1/key","value":"reserved"},` +
		`{"op":"remove","path":"/spec/taints/1"}]`
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "node"},
		Spec:       corev1.NodeSpec{Taints: []corev1.Taint{{Key: "gpu"}, {Key: "reserved"}}},
	}
	for name, c := range map[string]struct{ answer, wantErr error }{
		"the patch applies":       {nil, nil},
		"the Node was deleted":    {errNotFound, nil},
		"the taints have changed": {errInvalid, nil},
		"a missing permission":    {errForbidden, errForbidden},
	} {
		t.Run(name, func(t *testing.T) {
			p, patches := recordPatches(c.answer)
			testcheck.Is(t, "RemoveTaint", c.wantErr, p.RemoveTaint(t.Context(), node, "reserved"))
			testcheck.Equal(t, "the patches", []string{want}, *patches)
		})
	}
}

func TestMayPatchPods(t *testing.T) {
	for name, c := range map[string]struct {
		allowed bool
		err     error
	}{
		"allowed":          {true, nil},
		"denied":           {false, nil},
		"the review fails": {false, errUnavailable},
	} {
		t.Run(name, func(t *testing.T) {
			var asked *authorizationv1.ResourceAttributes
			client := fakeclient.NewSimpleClientset()
			client.PrependReactor("create", "*", func(action k8stesting.Action) (bool, runtime.Object, error) {
				review := action.(k8stesting.CreateAction).GetObject().(*authorizationv1.SelfSubjectAccessReview)
				asked = review.Spec.ResourceAttributes
				review.Status.Allowed = c.allowed
				return true, review, c.err
			})
			allowed, err := patcher{client}.MayPatchPods(t.Context())
			testcheck.Is(t, "MayPatchPods", c.err, err)
			testcheck.Equal(t, "the answer", c.allowed, allowed)
			want := &authorizationv1.ResourceAttributes{Verb: "patch", Resource: "pods"}
			testcheck.Equal(t, "the permission that was asked about", want, asked)
		})
	}
}
