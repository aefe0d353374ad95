package experiments

import (
	"cmp"
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/quotamark/quotamark/internal/katib"
	"github.com/quotamark/quotamark/simulator/internal/platform/control"
)

type suggestionSpec struct {
	Algorithm    map[string]string `json:"algorithm"`
	ResumePolicy string            `json:"resumePolicy"`
}

type suggestionStatus struct {
	Conditions control.Conditions `json:"conditions"`
	Count      int                `json:"suggestionCount"`
}

// syncSuggestion follows the experiment's outcome, and reports whether trials may start.
func (c *Controller) syncSuggestion(ctx context.Context, e *experiment, outcome, message string) (ready bool, err error) {
	object, err := c.env.Dynamic.Resource(Suggestion.Resource()).Namespace(e.Namespace).Get(ctx, e.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		spec := suggestionSpec{map[string]string{"algorithmName": e.Spec.Algorithm.AlgorithmName}, cmp.Or(e.Spec.ResumePolicy, "Never")}
		object, err = control.Create(ctx, c.env, Suggestion.Resource(), newChild(e, Suggestion, e.Name, spec))
	}
	if err != nil {
		return false, err
	}
	status, err := control.StatusOf[suggestionStatus](object)
	if err != nil {
		return false, err
	}
	status.Count = e.Status.Trials
	status.Conditions.Set(control.Created, "")

	switch {
	case outcome == control.Running:
		if ready, err = c.deploy(ctx, e, object); ready {
			status.Conditions.Set(control.DeploymentReady, "")
			status.Conditions.Set(control.Running, "")
		}
	case e.Spec.ResumePolicy == katib.LongRunning && status.Conditions.Has(control.Running):
	default:
		status.Conditions.Set(outcome, message)
		err = c.undeploy(ctx, e, object)
	}
	return ready, errors.Join(err, control.SetStatus(ctx, c.env, Suggestion.Resource(), object, status))
}

// deploy makes the Deployment last, so that its presence stands for the rest.
func (c *Controller) deploy(ctx context.Context, e *experiment, suggestion *unstructured.Unstructured) (available bool, err error) {
	if present, err := c.deployments.Deployments(e.Namespace).Get(e.SuggestionName()); err == nil {
		if !metav1.IsControlledBy(present, suggestion) {
			return false, control.ErrTaken
		}
		return present.Status.AvailableReplicas > 0, nil
	}
	deployment := e.SuggestionDeployment()
	deployment.OwnerReferences = control.OwnedBy(suggestion)
	c.env.Mark(&deployment.ObjectMeta)
	c.env.Mark(&deployment.Spec.Template.ObjectMeta)
	if err := c.prepare(ctx, e.Namespace, &deployment.Spec.Template.Spec); err != nil {
		return false, err
	}
	core := c.env.Client.CoreV1()
	// Asking first, since a quota with room for one would refuse the second before it saw the name.
	if _, err := core.PersistentVolumeClaims(e.Namespace).Get(ctx, deployment.Name, metav1.GetOptions{}); err != nil && e.Spec.ResumePolicy == katib.FromVolume {
		claim := &corev1.PersistentVolumeClaim{ObjectMeta: deployment.ObjectMeta, Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
		}}
		if _, err := core.PersistentVolumeClaims(e.Namespace).Create(ctx, claim, metav1.CreateOptions{}); err != nil {
			return false, err
		}
	}
	if _, err := core.Services(e.Namespace).Get(ctx, deployment.Name, metav1.GetOptions{}); err != nil {
		service := &corev1.Service{ObjectMeta: deployment.ObjectMeta, Spec: corev1.ServiceSpec{Selector: deployment.Labels, Ports: []corev1.ServicePort{{Port: 6789}}}}
		if _, err := core.Services(e.Namespace).Create(ctx, service, metav1.CreateOptions{}); err != nil {
			return false, err
		}
	}
	_, err = c.env.Client.AppsV1().Deployments(e.Namespace).Create(ctx, deployment, metav1.CreateOptions{})
	return false, control.Benign(err)
}

func (c *Controller) undeploy(ctx context.Context, e *experiment, suggestion *unstructured.Unstructured) (errs error) {
	for _, resource := range []schema.GroupVersionResource{{Group: "apps", Version: "v1", Resource: "deployments"}, {Version: "v1", Resource: "services"}} {
		client := c.env.Dynamic.Resource(resource).Namespace(e.Namespace)
		present, err := client.Get(ctx, e.SuggestionName(), metav1.GetOptions{})
		if err == nil && metav1.IsControlledBy(present, suggestion) {
			err = client.Delete(ctx, present.GetName(), metav1.DeleteOptions{})
		}
		errs = errors.Join(errs, control.Benign(err))
	}
	return errs
}
