package katib

import (
	"cmp"
	"context"
	"errors"
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quotamark/quotamark/internal/platforms/katib"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/framework"
)

// suggestionSpec holds the fields of a Suggestion's spec that the simulator writes.
type suggestionSpec struct {
	Algorithm    map[string]string `json:"algorithm"`
	ResumePolicy string            `json:"resumePolicy"`
}

// suggestionStatus holds the fields of a Suggestion's status that the simulator writes.
type suggestionStatus struct {
	Conditions framework.Conditions `json:"conditions"`
	Count      int                  `json:"suggestionCount"`
}

// syncSuggestion creates the experiment's Suggestion, and deploys or removes its service according to the experiment's
// outcome. It reports whether the service is ready, so that trials may start.
func (c *controller) syncSuggestion(
	ctx context.Context, e *experiment, outcome, message string,
) (ready bool, err error) {
	object := Suggestion.New()
	err = c.env.Client.Get(ctx, client.ObjectKeyFromObject(e.object), object)
	if apierrors.IsNotFound(err) {
		algorithm := map[string]string{"algorithmName": e.Spec.Algorithm.AlgorithmName}
		spec := suggestionSpec{Algorithm: algorithm, ResumePolicy: cmp.Or(e.Spec.ResumePolicy, "Never")}
		object, err = framework.Create(ctx, c.env, newChild(e, Suggestion, e.Name, spec))
	}
	if err != nil {
		return false, err
	}
	suggestion, err := framework.As[framework.WithStatus[suggestionStatus]](object)
	if err != nil {
		return false, err
	}
	status := suggestion.Status
	status.Count = e.Status.Trials
	status.Conditions.Set(framework.Created, "")

	switch {
	case outcome == framework.Running:
		ready, err = c.deploy(ctx, e, object)
		if ready {
			status.Conditions.Set(framework.DeploymentReady, "")
			status.Conditions.Set(framework.Running, "")
		}
	case e.Spec.ResumePolicy == katib.LongRunning && status.Conditions.Has(framework.Running):
		// The service keeps running after the experiment has ended.
	default:
		status.Conditions.Set(outcome, message)
		err = c.undeploy(ctx, e, object)
	}
	return ready, errors.Join(err, framework.SetStatus(ctx, c.env, object, status))
}

// deploy creates the objects of the suggestion service, and reports whether its Deployment is available. The Deployment
// is created last, so that if it exists, the other objects do too.
func (c *controller) deploy(
	ctx context.Context, e *experiment, suggestion *unstructured.Unstructured,
) (ready bool, _ error) {
	var present appsv1.Deployment
	if err := c.env.Client.Get(ctx, e.suggestionKey(), &present); err == nil {
		if !metav1.IsControlledBy(&present, suggestion) {
			return false, framework.ErrNameTaken
		}
		return present.Status.AvailableReplicas > 0, nil
	}
	deployment := e.SuggestionDeployment()
	deployment.OwnerReferences = framework.OwnedBy(suggestion)
	c.env.AddRunLabels(deployment)
	c.env.AddRunLabels(&deployment.Spec.Template)
	if err := c.mutatePod(ctx, e.Namespace, &deployment.Spec.Template.Spec); err != nil {
		return false, err
	}
	for _, object := range append(companionsOf(deployment, e.Spec.ResumePolicy), deployment) {
		// Get first: under a full quota, creating an existing object fails with Forbidden, not AlreadyExists.
		err := c.env.Manager.GetAPIReader().Get(ctx, e.suggestionKey(), object)
		if apierrors.IsNotFound(err) {
			err = c.env.Client.Create(ctx, object)
		}
		if err != nil {
			return false, err
		}
	}
	return false, nil
}

// suggestionKey returns the name that the suggestion's Deployment, Service and claim share.
func (e *experiment) suggestionKey() client.ObjectKey {
	return client.ObjectKey{Namespace: e.Namespace, Name: e.SuggestionName()}
}

// companionsOf returns the objects that Katib creates beside a Suggestion's Deployment, because quotas count them too.
func companionsOf(deployment *appsv1.Deployment, resumePolicy string) (objects []client.Object) {
	if resumePolicy == katib.FromVolume {
		size := corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}
		objects = append(objects, &corev1.PersistentVolumeClaim{
			ObjectMeta: *deployment.ObjectMeta.DeepCopy(),
			Spec: corev1.PersistentVolumeClaimSpec{
				AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
				Resources:   corev1.VolumeResourceRequirements{Requests: size},
			},
		})
	}
	ports := []corev1.ServicePort{{Port: 6789}}
	return append(objects, &corev1.Service{
		ObjectMeta: *deployment.ObjectMeta.DeepCopy(),
		Spec:       corev1.ServiceSpec{Selector: maps.Clone(deployment.Labels), Ports: ports},
	})
}

// undeploy deletes the Deployment and the Service that a Suggestion owns. Its claim, if any, is kept.
func (c *controller) undeploy(ctx context.Context, e *experiment, suggestion *unstructured.Unstructured) (errs error) {
	for _, present := range []client.Object{&appsv1.Deployment{}, &corev1.Service{}} {
		err := c.env.Manager.GetAPIReader().Get(ctx, e.suggestionKey(), present)
		if err == nil && metav1.IsControlledBy(present, suggestion) {
			err = c.env.Client.Delete(ctx, present)
		}
		errs = errors.Join(errs, client.IgnoreNotFound(err))
	}
	return errs
}
