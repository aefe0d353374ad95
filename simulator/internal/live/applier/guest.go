package applier

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/simulator/internal/pods"
)

// Guest is how an Applier behaves in someone else's cluster: it marks what it
// makes, touches nothing else, and can take it all out again.
type Guest struct {
	ID string
	// Mine reports whether an object that exists is the run's.
	Mine func(namespace string, labels map[string]string) bool
	// Prepare does to a pod what the webhook of an embedded cluster would.
	Prepare func(ctx context.Context, namespace string, pod *corev1.PodSpec) error

	// mu guards made, since a replay notes its jobs in the background.
	mu   sync.Mutex
	made []made
}

type made struct {
	client dynamic.ResourceInterface
	name   string
}

var errNotOurs = errors.New("it was in the cluster before the run, which touches only what it makes; " +
	"rename it or leave it out")

// Labels marks an object as this run's. A nil Guest needs no marks.
func (g *Guest) Labels() labels.Set {
	if g == nil {
		return nil
	}
	return labels.Set{pods.RunLabel: g.ID}
}

// Note remembers an object before it is made, so that an interrupt in between cannot lose it.
func (g *Guest) Note(client dynamic.ResourceInterface, name string) {
	if g != nil {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.made = append(g.made, made{client, name})
	}
}

// check fails for an object that exists and is not this run's.
func (g *Guest) check(ctx context.Context, client dynamic.ResourceInterface, name string) error {
	if g == nil {
		return nil
	}
	present, err := client.Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return nil
	case err == nil && !g.Mine(present.GetNamespace(), present.GetLabels()):
		return errNotOurs
	}
	return err
}

// claim marks an object and its pods as this run's.
func (g *Guest) claim(ctx context.Context, client dynamic.ResourceInterface, object *unstructured.Unstructured) error {
	if g == nil {
		return nil
	}
	if err := g.check(ctx, client, object.GetName()); err != nil {
		return err
	}
	templates := manifest.PodTemplates(object.Object)
	for _, pod := range append(templates, object.Object) {
		if err := unstructured.SetNestedField(pod, g.ID, "metadata", "labels", pods.RunLabel); err != nil {
			return err
		}
	}
	for _, pod := range templates {
		var extra corev1.PodSpec
		if err := g.Prepare(ctx, object.GetNamespace(), &extra); err != nil {
			return err
		}
		spec := pod["spec"].(map[string]any)
		for _, toleration := range extra.Tolerations {
			fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&toleration)
			if err != nil {
				return err
			}
			own, _ := spec["tolerations"].([]any)
			spec["tolerations"] = append(own, fields)
		}
	}
	g.Note(client, object.GetName())
	return nil
}

// NoteMarked notes the objects of a resource that the run's controllers have made.
func (g *Guest) NoteMarked(ctx context.Context, resource dynamic.NamespaceableResourceInterface) error {
	list, err := resource.List(ctx, metav1.ListOptions{LabelSelector: g.Labels().String()})
	if apierrors.IsNotFound(err) {
		return nil
	}
	for i := 0; err == nil && i < len(list.Items); i++ {
		g.Note(resource.Namespace(list.Items[i].GetNamespace()), list.Items[i].GetName())
	}
	return err
}

// Leave deletes what has been noted so far, the newest first, and waits until it is gone.
func (g *Guest) Leave(ctx context.Context) error {
	left := g.made
	g.made = nil
	slices.Reverse(left)
	var last error
	err := wait.PollUntilContextCancel(ctx, 300*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		left = slices.DeleteFunc(left, func(m made) bool {
			present, err := m.client.Get(ctx, m.name, metav1.GetOptions{})
			if apierrors.IsNotFound(err) || (err == nil && present.GetLabels()[pods.RunLabel] != g.ID) {
				return true
			}
			if err == nil && present.GetDeletionTimestamp() == nil {
				err = m.client.Delete(ctx, m.name, metav1.DeleteOptions{
					PropagationPolicy: ptr.To(metav1.DeletePropagationBackground),
					Preconditions:     metav1.NewUIDPreconditions(string(present.GetUID())),
				})
			}
			if ctx.Err() == nil {
				last = err
			}
			return false
		})
		return len(left) == 0, nil
	})
	if err != nil {
		notGone := fmt.Errorf("%d objects with the label %s are not gone yet, such as %s",
			len(left), g.Labels(), left[0].name)
		return errors.Join(notGone, last)
	}
	return nil
}
