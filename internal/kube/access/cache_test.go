package access

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	fakeclient "k8s.io/client-go/kubernetes/fake"
	k8stesting "k8s.io/client-go/testing"

	"github.com/quotamark/quotamark/internal/caoptions"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/quotaguard"
)

var (
	errForbidden   = apierrors.NewForbidden(corev1.Resource("any"), "", errors.New("not for this account"))
	errNotFound    = apierrors.NewNotFound(corev1.Resource("any"), "")
	errUnavailable = apierrors.NewServiceUnavailable("the server is restarting")
)

// newClient returns a fake API server with one Node, one PersistentVolume and one ResourceClaim.
func newClient() *fakeclient.Clientset {
	client := fakeclient.NewSimpleClientset(
		&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node"}},
		&corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "volume"}},
		&resourceapi.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: "claim"}},
	)
	// The fake never finishes a streaming list, so refuse those. The reflector falls back to a plain list.
	client.PrependWatchReactor("*", func(action k8stesting.Action) (bool, apiwatch.Interface, error) {
		if action.(k8stesting.WatchActionImpl).ListOptions.SendInitialEvents != nil {
			return true, nil, errors.New("streaming lists are not supported")
		}
		return false, nil, nil
	})
	return client
}

// failRequests makes every request with the given verb and resource fail, unless it is a watch.
func failRequests(client *fakeclient.Clientset, verb, resource string, err error) {
	client.PrependReactor(verb, resource, func(k8stesting.Action) (bool, runtime.Object, error) {
		return true, nil, err
	})
}

// failWatches makes every watch of a resource fail.
func failWatches(client *fakeclient.Clientset, resource string, err error) {
	client.PrependWatchReactor(resource, func(k8stesting.Action) (bool, apiwatch.Interface, error) {
		return true, nil, err
	})
}

// startCache starts a cache whose feeds run until the test ends, and returns the result of Start.
func startCache(t *testing.T, client *fakeclient.Clientset) (*watchCache, error) {
	// The deadline only turns a Start that hangs into a failure.
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	cache := newCache(client)
	return cache, cache.Start(ctx)
}

func TestAnUnavailableOptionalResourceCountsAsEmpty(t *testing.T) {
	type contents struct {
		Nodes, Volumes, Claims           int
		AllClaims, AllSlices, Unreadable bool
	}
	for name, c := range map[string]struct {
		resource string
		err      error
		want     contents
	}{
		"everything can be read": {
			want: contents{Nodes: 1, Volumes: 1, Claims: 1, AllClaims: true, AllSlices: true},
		},
		"volumes are forbidden": {
			resource: "persistentvolumes", err: errForbidden,
			want: contents{Nodes: 1, Claims: 1, AllClaims: true, AllSlices: true},
		},
		"resource claims are forbidden": {
			resource: "resourceclaims", err: errForbidden,
			want: contents{Nodes: 1, Volumes: 1, AllSlices: true, Unreadable: true},
		},
		"resource claim templates are forbidden": {
			resource: "resourceclaimtemplates", err: errForbidden,
			want: contents{Nodes: 1, Volumes: 1, Claims: 1, AllSlices: true},
		},
		"resource slices are not served": {
			resource: "resourceslices", err: errNotFound,
			want: contents{Nodes: 1, Volumes: 1, Claims: 1, AllClaims: true},
		},
	} {
		t.Run(name, func(t *testing.T) {
			client := newClient()
			if c.err != nil {
				failRequests(client, "list", c.resource, c.err)
				failWatches(client, c.resource, c.err)
			}
			cache, err := startCache(t, client)
			testcheck.NoError(t, err)

			var s quotaguard.Snapshot
			testcheck.NoError(t, cache.Fill(&s))
			testcheck.Equal(t, "the snapshot", c.want, contents{
				Nodes:      len(s.Nodes),
				Volumes:    len(s.Volumes),
				Claims:     len(s.Devices.Claims),
				AllClaims:  s.Devices.AllClaims,
				AllSlices:  s.Devices.AllSlices,
				Unreadable: s.Devices.Unreadable != nil,
			})
		})
	}
}

func TestStartFailsOnAnErrorThatRetryingCannotFix(t *testing.T) {
	for name, c := range map[string]struct {
		resource string
		err      error
	}{
		"a required resource is forbidden":     {"pods", errForbidden},
		"an optional resource is unauthorized": {"persistentvolumes", apierrors.NewUnauthorized("the token expired")},
	} {
		t.Run(name, func(t *testing.T) {
			client := newClient()
			failRequests(client, "list", c.resource, c.err)
			failWatches(client, c.resource, c.err)
			_, err := startCache(t, client)
			testcheck.Is(t, "Start", c.err, err)
			testcheck.Contains(t, "the error", fmt.Sprint(err), "cannot watch "+c.resource)
		})
	}
}

func TestFillFailsWhileAWatchIsDown(t *testing.T) {
	for name, c := range map[string]struct {
		resource string
		err      error
	}{
		"a required resource":                            {"nodes", errUnavailable},
		"an optional resource":                           {"persistentvolumes", errUnavailable},
		"an optional resource that every cluster serves": {"persistentvolumes", errNotFound},
	} {
		t.Run(name, func(t *testing.T) {
			client := newClient()
			failWatches(client, c.resource, c.err)
			cache, err := startCache(t, client)
			testcheck.NoError(t, err)
			want := "cannot watch " + c.resource + ": " + c.err.Error()
			testcheck.Eventually(t, "the error of Fill", want, func() string {
				return fmt.Sprint(cache.Fill(&quotaguard.Snapshot{}))
			})
		})
	}
}

func TestOnlyTheRequestsThatTheAutoscalerActsOnAreWatched(t *testing.T) {
	const requests, buffers = "provisioningrequests.autoscaling.x-k8s.io", "capacitybuffers.autoscaling.x-k8s.io"
	for name, c := range map[string]struct {
		options *caoptions.Options
		want    []string
	}{
		"neither kind":         {&caoptions.Options{}, nil},
		"ProvisioningRequests": {&caoptions.Options{ProvisioningRequests: true}, []string{requests, "podtemplates"}},
		"CapacityBuffers":      {&caoptions.Options{CapacityBuffers: true}, []string{buffers, "podtemplates"}},
		"both kinds": {
			&caoptions.Options{ProvisioningRequests: true, CapacityBuffers: true},
			[]string{requests, buffers, "podtemplates"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			cache := &watchCache{}
			cache.watchRequests(newClient(), nil, c.options)
			var got []string
			for _, f := range cache.feeds {
				got = append(got, f.resource)
			}
			testcheck.Equal(t, "the watched resources", c.want, got)
		})
	}
}

func TestTrimNodeKeepsOnlyWhatTheGuardReads(t *testing.T) {
	ready := corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionTrue}
	want := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "node", Labels: map[string]string{"zone": "a"}},
		Spec:       corev1.NodeSpec{Taints: []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}}},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{ready}},
	}
	node := want.DeepCopy()
	node.Annotations = map[string]string{"note": "not read"}
	node.Status.Images = []corev1.ContainerImage{{Names: []string{"pause"}}}
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeDiskPressure}, ready}
	testcheck.Equal(t, "the trimmed Node", want, trimNode(node))
}
