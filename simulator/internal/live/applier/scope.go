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

// RunScope confines a run to its own objects in an existing cluster. It labels and tracks what the run creates, refuses
// to touch anything else, and can delete it all again. An Applier in an embedded cluster has a nil RunScope, which
// allows everything and tracks nothing.
type RunScope struct {
	// ID is the run's value of the label pods.RunLabel.
	ID string
	// BelongsToRun reports whether an existing object is the run's, from its namespace and labels.
	BelongsToRun func(namespace string, labels map[string]string) bool
	// AddTolerations adds the tolerations that the mutating webhook would add in an embedded cluster.
	AddTolerations func(ctx context.Context, namespace string, pod *corev1.PodSpec) error

	// mu guards tracked, because a replay applies its jobs in the background.
	mu      sync.Mutex
	tracked []trackedObject
}

// trackedObject identifies an object that the run may have created.
type trackedObject struct {
	client dynamic.ResourceInterface
	name   string
}

var errForeignObject = errors.New("it was in the cluster before the run, which touches only what it creates; " +
	"rename it or leave it out")

// Labels returns the labels that mark an object as this run's. A nil RunScope has none.
func (s *RunScope) Labels() labels.Set {
	if s == nil {
		return nil
	}
	return labels.Set{pods.RunLabel: s.ID}
}

// Track remembers an object for DeleteTracked. Call it before creating the object, so that an interrupt in between
// cannot leak it.
func (s *RunScope) Track(client dynamic.ResourceInterface, name string) {
	if s != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.tracked = append(s.tracked, trackedObject{client: client, name: name})
	}
}

// checkNotForeign fails if the object exists and does not belong to the run.
func (s *RunScope) checkNotForeign(ctx context.Context, client dynamic.ResourceInterface, name string) error {
	if s == nil {
		return nil
	}
	present, err := client.Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return nil
	case err == nil && !s.BelongsToRun(present.GetNamespace(), present.GetLabels()):
		return errForeignObject
	}
	return err
}

// claim prepares an object to be applied: it gives the object and its pod templates the run's label, adds the
// tolerations for the run's nodes, and tracks the object. It fails if someone else's object has the name.
func (s *RunScope) claim(
	ctx context.Context, client dynamic.ResourceInterface, object *unstructured.Unstructured,
) error {
	if s == nil {
		return nil
	}
	if err := s.checkNotForeign(ctx, client, object.GetName()); err != nil {
		return err
	}
	templates := manifest.PodTemplates(object.Object)
	for _, pod := range append(templates, object.Object) {
		if err := unstructured.SetNestedField(pod, s.ID, "metadata", "labels", pods.RunLabel); err != nil {
			return err
		}
	}
	for _, pod := range templates {
		var extra corev1.PodSpec
		if err := s.AddTolerations(ctx, object.GetNamespace(), &extra); err != nil {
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
	s.Track(client, object.GetName())
	return nil
}

// TrackLabelled tracks every object of a resource that has the run's label, such as those that the simulated
// controllers have created. A resource that the cluster does not serve has none.
func (s *RunScope) TrackLabelled(ctx context.Context, resource dynamic.NamespaceableResourceInterface) error {
	list, err := resource.List(ctx, metav1.ListOptions{LabelSelector: s.Labels().String()})
	if apierrors.IsNotFound(err) {
		return nil
	}
	if err != nil {
		return err
	}
	for i := range list.Items {
		s.Track(resource.Namespace(list.Items[i].GetNamespace()), list.Items[i].GetName())
	}
	return nil
}

// DeleteTracked deletes the tracked objects, the newest first, and waits until they are gone. It skips those without
// the run's label, which were there before the run.
func (s *RunScope) DeleteTracked(ctx context.Context) error {
	remaining := s.tracked
	s.tracked = nil
	slices.Reverse(remaining)
	var lastErr error
	err := wait.PollUntilContextCancel(ctx, 300*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		remaining = slices.DeleteFunc(remaining, func(object trackedObject) bool {
			present, err := object.client.Get(ctx, object.name, metav1.GetOptions{})
			if apierrors.IsNotFound(err) || (err == nil && present.GetLabels()[pods.RunLabel] != s.ID) {
				return true
			}
			if err == nil && present.GetDeletionTimestamp() == nil {
				err = object.client.Delete(ctx, object.name, metav1.DeleteOptions{
					PropagationPolicy: ptr.To(metav1.DeletePropagationBackground),
					Preconditions:     metav1.NewUIDPreconditions(string(present.GetUID())),
				})
			}
			if ctx.Err() == nil {
				lastErr = err
			}
			return false
		})
		return len(remaining) == 0, nil
	})
	if err != nil {
		notGone := fmt.Errorf("%d objects with the label %s are not gone yet, such as %s",
			len(remaining), s.Labels(), remaining[0].name)
		return errors.Join(notGone, lastErr)
	}
	return nil
}
