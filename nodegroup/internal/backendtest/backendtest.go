// Package backendtest provides the fake API server and the helpers that the tests of both backends use.
package backendtest

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	fakeclient "k8s.io/client-go/kubernetes/fake"
	k8stesting "k8s.io/client-go/testing"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/nodegroup"
)

// NewClient returns a fake clientset that gives created objects a UID, and a function that waits for a number of
// watches. Tests must wait, because the fake loses events between an informer's list and its watch.
func NewClient(t testing.TB, objects ...runtime.Object) (client *fakeclient.Clientset, awaitWatches func(int)) {
	client = fakeclient.NewSimpleClientset(objects...)
	client.PrependReactor("create", "*", func(action k8stesting.Action) (bool, runtime.Object, error) {
		object := action.(k8stesting.CreateAction).GetObject().(metav1.Object)
		object.SetUID(types.UID(object.GetName()))
		return false, nil, nil
	})
	var watches atomic.Int32
	client.PrependWatchReactor("*", func(action k8stesting.Action) (bool, apiwatch.Interface, error) {
		defer watches.Add(1)
		opened, err := client.Tracker().Watch(action.GetResource(), action.GetNamespace())
		return true, opened, err
	})
	return client, func(count int) {
		testcheck.Eventually(t, "watches", count, func() int { return int(watches.Load()) })
	}
}

// Lister lists metadata through a typed client's List.
type Lister[List runtime.Object] func(context.Context, metav1.ListOptions) (List, error)

// ListerOf converts a List method to a Lister, so that the caller need not name the type.
func ListerOf[List runtime.Object](list func(context.Context, metav1.ListOptions) (List, error)) Lister[List] {
	return list
}

// List implements objects.Lister.
func (l Lister[List]) List(ctx context.Context, options metav1.ListOptions) (*metav1.PartialObjectMetadataList, error) {
	typed, err := l(ctx, options)
	if err != nil {
		return nil, err
	}
	list := &metav1.PartialObjectMetadataList{}
	return list, meta.EachListItem(typed, func(item runtime.Object) error {
		list.Items = append(list.Items, *meta.AsPartialObjectMetadata(item.(metav1.Object)))
		return nil
	})
}

// Refuse makes every request with the given verb and resource fail with a 403.
func Refuse(client *fakeclient.Clientset, verb, resource string) {
	client.PrependReactor(verb, resource, func(action k8stesting.Action) (bool, runtime.Object, error) {
		cause := errors.New("not for this account")
		return true, nil, apierrors.NewForbidden(action.GetResource().GroupResource(), "", cause)
	})
}

// States describes a group's instances by name, with the code of any failure.
func States(backend nodegroup.Backend, group string) map[string]string {
	names := map[nodegroup.State]string{
		nodegroup.Running:  "running",
		nodegroup.Creating: "creating",
		nodegroup.Deleting: "deleting",
	}
	instances, err := backend.Instances(group)
	states := map[string]string{}
	for _, instance := range instances {
		states[instance.NodeName] = names[instance.State]
		if instance.Failure != nil {
			states[instance.NodeName] += ": " + instance.Failure.Code
		}
	}
	if err != nil {
		states["error"] = err.Error()
	}
	return states
}
