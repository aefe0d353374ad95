package virtual

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/offline"
	"github.com/quotamark/quotamark/internal/platforms/proportional"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/simulator/internal/scenario"
	"github.com/quotamark/quotamark/simulator/internal/virtual/controllers"
)

const useLive = "; leave it out, or use --engine live"

// needsAPIServer holds, by API group, the kinds that only a real control plane can simulate.
var needsAPIServer = map[string][]string{
	"":                     {"Node"},
	"kubeflow.org":         {"Experiment", "Trial", "Suggestion"},
	"resource.k8s.io":      {"ResourceClaim", "ResourceClaimTemplate", "ResourceSlice"},
	"autoscaling.x-k8s.io": {"ProvisioningRequest", "CapacityBuffer"},
	"admissionregistration.k8s.io": {
		"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration", "MutatingAdmissionPolicy",
		"ValidatingAdmissionPolicy",
	},
}

// checkSupported returns an error for the first thing in a scenario that this engine cannot simulate or read.
func checkSupported(s *scenario.Scenario) error {
	for _, o := range s.AllObjects() {
		if slices.Contains(needsAPIServer[o.Group], o.Kind) {
			return o.Errorf("kind", "the virtual engine cannot simulate the kind %s%s", o.Kind, useLive)
		}
	}
	for _, group := range s.Config.Specs() {
		if group.Devices.Count > 0 {
			return s.Errorf("config", "group %s has node.gpu.driver, and the virtual engine cannot simulate DRA%s",
				group.Name, useLive)
		}
	}
	applied := slices.Clone(s.SampleWorkloads)
	for i, step := range s.Steps {
		if step.Apply != nil {
			applied = append(applied, s.Objects[i]...)
		}
	}
	for _, o := range applied {
		if err := checkObject(o); err != nil {
			return err
		}
	}
	return nil
}

// checkObject reads an object as Apply will, so that no step fails for it once the run has begun.
func checkObject(o *manifest.Object) error {
	if _, err := offline.DecodePolicy(o); err != nil {
		return err
	}
	spec, err := offline.DecodeWorkload(o)
	if err != nil || spec == nil {
		return err
	}
	if err := controllers.Check(o); err != nil {
		return err
	}
	for _, set := range spec.PodSets {
		if feature := unsupportedFeature(o, set.Template); feature != "" {
			return o.Errorf("spec", "the virtual engine cannot simulate %s%s", feature, useLive)
		}
	}
	return nil
}

// unsupportedFeature names what in a workload's pod template needs a real control plane, or returns "".
func unsupportedFeature(o *manifest.Object, template corev1.PodTemplateSpec) string {
	switch {
	case len(template.Spec.ResourceClaims) > 0:
		return "a pod's resourceClaims"
	case template.Spec.NodeName != "":
		return "a pod's nodeName"
	case o.Kind == "Deployment" && isProportionalAutoscaler(template):
		return "a proportional autoscaler"
	case o.Kind == "ReplicationController" && o.Text("metadata", "labels", nodegroup.GroupLabel) != "":
		return "a hollow node's controller"
	}
	return ""
}

// isProportionalAutoscaler reports whether a pod runs that add-on, with valid settings or not.
func isProportionalAutoscaler(template corev1.PodTemplateSpec) bool {
	deployment := &appsv1.Deployment{Spec: appsv1.DeploymentSpec{Template: template}}
	emptyConfigMap := func(string, string) (string, error) { return "{}", nil }
	addon, err := proportional.Recognize(deployment, emptyConfigMap)
	return addon != nil || err != nil
}
