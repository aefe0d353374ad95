package kueue

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/quotamark/quotamark/internal/platforms/kueue"
	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/simulator/internal/pods"
)

// Resources lists the resources that the webhook must be registered for.
var Resources = []string{"jobs", "pods", "deployments", "statefulsets"}

// Handle is the mutating webhook. It holds a new object that is submitted to a queue, and stamps it with the queue's
// name and the time.
func (c *Controller) Handle(ctx context.Context, request admission.Request) admission.Response {
	object, _, err := scheme.Codecs.UniversalDeserializer().Decode(request.Object.Raw, nil, nil)
	if err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	meta := object.(metav1.ObjectMetaAccessor).GetObjectMeta().(*metav1.ObjectMeta)
	queue, err := c.queueOf(ctx, request.Namespace, meta.Labels)
	if err != nil {
		return admission.Errored(http.StatusInternalServerError, err)
	}
	isManaged := (queue != "" || c.config.ManageJobsWithoutQueueName) && c.managesNamespace(ctx, request.Namespace)
	if !isManaged || !hold(object, queue) {
		return admission.Allowed("")
	}
	if queue != "" {
		metav1.SetMetaDataLabel(meta, queues.QueueLabel, queue)
	}
	metav1.SetMetaDataAnnotation(meta, submittedAnnotation, fmt.Sprint(c.env.Clock.Now().UnixNano()))
	changed, err := json.Marshal(object)
	if err != nil {
		return admission.Errored(http.StatusInternalServerError, err)
	}
	return admission.PatchResponseFromRaw(request.Object.Raw, changed)
}

// managesNamespace reports whether Kueue's configuration selects a namespace. One that the cache lacks so far is judged
// by its name.
func (c *Controller) managesNamespace(ctx context.Context, name string) bool {
	var namespace corev1.Namespace
	if c.env.Client.Get(ctx, client.ObjectKey{Name: name}, &namespace) != nil {
		namespace.Labels = map[string]string{corev1.LabelMetadataName: name}
	}
	return c.config.ManagesNamespace(namespace.Labels)
}

// queueOf returns the LocalQueue that an object's label names, or else the namespace's default one. It returns "" if
// there is neither.
func (c *Controller) queueOf(ctx context.Context, namespace string, labels map[string]string) (string, error) {
	if name := labels[queues.QueueLabel]; name != "" {
		return name, nil
	}
	key := client.ObjectKey{Namespace: namespace, Name: queues.DefaultQueue}
	if err := c.env.Manager.GetCache().Get(ctx, key, kueue.LocalQueueKind.New()); err != nil {
		return "", client.IgnoreNotFound(err)
	}
	return queues.DefaultQueue, nil
}

// hold keeps a new object from running until it is admitted: it suspends a Job, gates a pod, or passes the queue's name
// on to a workload's pods. It returns false for the pods that Kueue does not manage: those of DaemonSets and of Jobs
// that it has admitted, and those that already have a node.
func hold(object runtime.Object, queue string) bool {
	switch object := object.(type) {
	case *batchv1.Job:
		object.Spec.Suspend = new(true)
	case *appsv1.Deployment:
		metav1.SetMetaDataLabel(&object.Spec.Template.ObjectMeta, queues.QueueLabel, queue)
	case *appsv1.StatefulSet:
		metav1.SetMetaDataLabel(&object.Spec.Template.ObjectMeta, queues.QueueLabel, queue)
	case *corev1.Pod:
		owner := metav1.GetControllerOfNoCopy(object)
		isOfAdmittedJob := owner != nil && owner.Kind == "Job" && object.Labels[queues.LocalQueueLabel] != ""
		if isOfAdmittedJob || pods.IsDaemon(object) || object.Spec.NodeName != "" {
			return false
		}
		if !queues.AwaitsKueue(&object.Spec) {
			gate := corev1.PodSchedulingGate{Name: queues.KueueGate}
			object.Spec.SchedulingGates = append(object.Spec.SchedulingGates, gate)
		}
	}
	return true
}
