package kueue

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/resources"
)

// configurationFile is a Configuration as it is written. It has the fields of both v1beta1 and v1beta2.
type configurationFile struct {
	APIVersion                   string                `json:"apiVersion"`
	Kind                         string                `json:"kind"`
	Namespace                    string                `json:"namespace"`
	ManageJobsWithoutQueueName   bool                  `json:"manageJobsWithoutQueueName"`
	ManagedJobsNamespaceSelector *metav1.LabelSelector `json:"managedJobsNamespaceSelector"`
	WaitForPodsReady             podsReadySection      `json:"waitForPodsReady"`
	Resources                    resourcesSection      `json:"resources"`
	FeatureGates                 map[string]bool       `json:"featureGates"`

	FairSharing *struct {
		Enable               bool     `json:"enable"`
		PreemptionStrategies []string `json:"preemptionStrategies"`
	} `json:"fairSharing"`

	Integrations struct {
		Frameworks         []string        `json:"frameworks"`
		ExternalFrameworks []string        `json:"externalFrameworks"`
		LabelKeysToCopy    []string        `json:"labelKeysToCopy"`
		PodOptions         json.RawMessage `json:"podOptions"`
	} `json:"integrations"`

	// These sections are not simulated, so their content is not checked.
	AdmissionFairSharing    json.RawMessage `json:"admissionFairSharing"`
	ClientConnection        json.RawMessage `json:"clientConnection"`
	Controller              json.RawMessage `json:"controller"`
	Health                  json.RawMessage `json:"health"`
	InternalCertManagement  json.RawMessage `json:"internalCertManagement"`
	LeaderElection          json.RawMessage `json:"leaderElection"`
	Metrics                 json.RawMessage `json:"metrics"`
	MultiKueue              json.RawMessage `json:"multiKueue"`
	ObjectRetentionPolicies json.RawMessage `json:"objectRetentionPolicies"`
	PprofBindAddress        json.RawMessage `json:"pprofBindAddress"`
	QueueVisibility         json.RawMessage `json:"queueVisibility"`
	TLS                     json.RawMessage `json:"tls"`
	VisibilityServer        json.RawMessage `json:"visibilityServer"`
	Webhook                 json.RawMessage `json:"webhook"`
}

type podsReadySection struct {
	Enable            bool             `json:"enable"`
	Timeout           *metav1.Duration `json:"timeout"`
	RecoveryTimeout   *metav1.Duration `json:"recoveryTimeout"`
	BlockAdmission    *bool            `json:"blockAdmission"`
	RequeuingStrategy struct {
		Timestamp          *string `json:"timestamp"`
		BackoffLimitCount  *int32  `json:"backoffLimitCount"`
		BackoffBaseSeconds *int32  `json:"backoffBaseSeconds"`
		BackoffMaxSeconds  *int32  `json:"backoffMaxSeconds"`
	} `json:"requeuingStrategy"`
}

type resourcesSection struct {
	QuotaCheckStrategy      string          `json:"quotaCheckStrategy"`
	ExcludeResourcePrefixes []string        `json:"excludeResourcePrefixes"`
	DeviceClassMappings     json.RawMessage `json:"deviceClassMappings"`

	Transformations []struct {
		Input      corev1.ResourceName `json:"input"`
		Strategy   string              `json:"strategy"`
		MultiplyBy corev1.ResourceName `json:"multiplyBy"`
		// Outputs holds quantities. Unlike those of a quota, they may be negative.
		Outputs map[corev1.ResourceName]json.RawMessage `json:"outputs"`
	} `json:"transformations"`
}

// fieldsOfOtherVersion lists, for each version, the fields of configurationFile that only the other one has.
var fieldsOfOtherVersion = map[string][]string{
	"v1beta1": {"visibilityServer", "resources.quotaCheckStrategy"},
	"v1beta2": {"waitForPodsReady.enable", "fairSharing.enable", "integrations.podOptions", "queueVisibility"},
}

// knownFrameworks holds the values that Kueue 0.19 accepts in integrations.frameworks, and mxjob, which
// older versions did.
var knownFrameworks = strings.Fields(`batch/job pod deployment statefulset jobset.x-k8s.io/jobset
	leaderworkerset.x-k8s.io/leaderworkerset ray.io/rayjob ray.io/raycluster ray.io/rayservice kubeflow.org/mpijob
	kubeflow.org/pytorchjob kubeflow.org/tfjob kubeflow.org/xgboostjob kubeflow.org/paddlejob kubeflow.org/jaxjob
	trainer.kubeflow.org/trainjob sparkoperator.k8s.io/sparkapplication workload.codeflare.dev/appwrapper
	kubeflow.org/mxjob`)

// invalidFields collects the fields whose values Kueue refuses.
type invalidFields []invalidField

type invalidField struct{ field, cause string }

func (list *invalidFields) addIf(isInvalid bool, field, format string, args ...any) {
	if isInvalid {
		*list = append(*list, invalidField{field, fmt.Sprintf(format, args...)})
	}
}

func (f *configurationFile) version() string {
	return strings.TrimPrefix(f.APIVersion, ConfigurationKind.Group+"/")
}

// hasEnableFields reports whether the file is of v1beta1, where a section takes effect only with enable: true.
func (f *configurationFile) hasEnableFields() bool { return f.version() == "v1beta1" }

// convert applies the defaults of the file's version, and lists the fields that are not valid.
func (f *configurationFile) convert() (*Configuration, invalidFields) {
	var invalid invalidFields
	c := &Configuration{
		WaitForPodsReady:           f.waitForPodsReady(&invalid),
		FairSharingStrategies:      f.fairSharingStrategies(&invalid),
		Resources:                  f.Resources.rules(&invalid),
		ManageJobsWithoutQueueName: f.ManageJobsWithoutQueueName,
		managedNamespaces:          f.managedNamespaces(&invalid),
	}
	c.TypeMeta = metav1.TypeMeta{APIVersion: f.APIVersion, Kind: f.Kind}
	f.checkIntegrations(&invalid)
	return c, invalid
}

// waitForPodsReady returns the zero value if the feature is off. In v1beta2, only a feature gate turns it off.
func (f *configurationFile) waitForPodsReady(invalid *invalidFields) WaitForPodsReady {
	given := f.WaitForPodsReady
	if f.FeatureGates["DisableWaitForPodsReady"] || (f.hasEnableFields() && !given.Enable) {
		return WaitForPodsReady{}
	}
	timeout := cmp.Or(ptr.Deref(given.Timeout, metav1.Duration{}).Duration, 30*time.Minute)
	if f.hasEnableFields() {
		timeout = ptr.Deref(given.Timeout, metav1.Duration{Duration: 5 * time.Minute}).Duration
	}
	requeuing := given.RequeuingStrategy
	timestamp := ptr.Deref(requeuing.Timestamp, "Eviction")
	w := WaitForPodsReady{
		Timeout:           timeout,
		RecoveryTimeout:   ptr.Deref(given.RecoveryTimeout, metav1.Duration{Duration: timeout}).Duration,
		BlockAdmission:    ptr.Deref(given.BlockAdmission, f.hasEnableFields()),
		RequeueByCreation: timestamp == "Creation",
		BackoffBase:       time.Duration(ptr.Deref(requeuing.BackoffBaseSeconds, 60)) * time.Second,
		BackoffMax:        time.Duration(ptr.Deref(requeuing.BackoffMaxSeconds, 3600)) * time.Second,
		BackoffLimit:      requeuing.BackoffLimitCount,
	}
	const strategy, notNegative = "waitForPodsReady.requeuingStrategy.", "must not be negative"
	invalid.addIf(w.Timeout <= 0, "waitForPodsReady.timeout", "must be more than 0")
	invalid.addIf(w.RecoveryTimeout < 0, "waitForPodsReady.recoveryTimeout", notNegative)
	invalid.addIf(timestamp != "Creation" && timestamp != "Eviction", strategy+"timestamp",
		"want Creation or Eviction, got %q", timestamp)
	invalid.addIf(w.BackoffBase < 0, strategy+"backoffBaseSeconds", notNegative)
	invalid.addIf(w.BackoffMax < 0, strategy+"backoffMaxSeconds", notNegative)
	invalid.addIf(ptr.Deref(w.BackoffLimit, 0) < 0, strategy+"backoffLimitCount", notNegative)
	return w
}

func (f *configurationFile) fairSharingStrategies(invalid *invalidFields) []string {
	if f.FairSharing == nil || (f.hasEnableFields() && !f.FairSharing.Enable) {
		return nil
	}
	both := []string{LessThanOrEqualToFinalShare, LessThanInitialShare}
	given := f.FairSharing.PreemptionStrategies
	if len(given) == 0 && f.hasEnableFields() {
		return both
	}
	isValid := slices.Equal(given, both) || (len(given) == 1 && slices.Contains(both, given[0]))
	invalid.addIf(!isValid, "fairSharing.preemptionStrategies",
		"want %s, %s, or both in that order; got %q", both[0], both[1], given)
	return given
}

// managedNamespaces returns the selector of the namespaces whose jobs Kueue manages. It must leave out the system's
// namespaces, where holding a pod could stop the cluster or Kueue itself.
func (f *configurationFile) managedNamespaces(invalid *invalidFields) labels.Selector {
	const field = "managedJobsNamespaceSelector"
	exempt := []string{metav1.NamespaceSystem, cmp.Or(f.Namespace, systemNamespace)}
	allOthers := &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
		{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpNotIn, Values: exempt},
	}}
	selector, err := metav1.LabelSelectorAsSelector(cmp.Or(f.ManagedJobsNamespaceSelector, allOthers))
	if err != nil {
		invalid.addIf(true, field, "%v", err)
		return nil
	}
	for _, name := range exempt {
		isSelected := selector.Matches(labels.Set{corev1.LabelMetadataName: name})
		invalid.addIf(isSelected, field, "must not select the namespace %s", name)
	}
	return selector
}

func (f *configurationFile) checkIntegrations(invalid *invalidFields) {
	frameworks := f.Integrations.Frameworks
	for i, name := range frameworks {
		field := fmt.Sprintf("integrations.frameworks[%d]", i)
		invalid.addIf(!slices.Contains(knownFrameworks, name), field, "Kueue 0.19 has no integration %q", name)
		invalid.addIf(slices.Contains(frameworks[:i], name), field, "%q is listed twice", name)
	}
	external := f.Integrations.ExternalFrameworks
	for i, name := range external {
		field := fmt.Sprintf("integrations.externalFrameworks[%d]", i)
		parsed, _ := schema.ParseKindArg(name)
		invalid.addIf(parsed == nil, field, "want Kind.version.group, got %q", name)
		invalid.addIf(slices.Contains(external[:i], name), field, "%q is listed twice", name)
	}
}

// rules returns nil if the section excludes and transforms nothing.
func (s *resourcesSection) rules(invalid *invalidFields) *queues.ResourceRules {
	const checkField, ignoreUndeclared = "resources.quotaCheckStrategy", "IgnoreUndeclared"
	invalid.addIf(!slices.Contains([]string{"", "BlockUndeclared", ignoreUndeclared}, s.QuotaCheckStrategy),
		checkField, "want BlockUndeclared or IgnoreUndeclared, got %q", s.QuotaCheckStrategy)
	invalid.addIf(s.QuotaCheckStrategy == ignoreUndeclared && len(s.ExcludeResourcePrefixes) > 0,
		checkField, "IgnoreUndeclared does not go with excludeResourcePrefixes")
	if len(s.ExcludeResourcePrefixes) == 0 && len(s.Transformations) == 0 {
		return nil
	}
	rules := &queues.ResourceRules{
		ExcludedPrefixes: s.ExcludeResourcePrefixes,
		Transformations:  map[corev1.ResourceName]queues.Transformation{},
	}
	for i, given := range s.Transformations {
		field := fmt.Sprintf("resources.transformations[%d].", i)
		_, isRepeated := rules.Transformations[given.Input]
		invalid.addIf(isRepeated, field+"input", "%q is transformed twice", given.Input)
		invalid.addIf(!slices.Contains([]string{"", "Retain", "Replace"}, given.Strategy), field+"strategy",
			"want Retain or Replace, got %q", given.Strategy)
		outputs := corev1.ResourceList{}
		for _, name := range slices.Sorted(maps.Keys(given.Outputs)) {
			quantity, isValid := parseOutput(given.Outputs[name])
			invalid.addIf(!isValid, field+"outputs["+string(name)+"]", "want a quantity, such as 2, 500m or 16Gi")
			outputs[name] = quantity
		}
		rules.Transformations[given.Input] = queues.Transformation{
			Replace: given.Strategy == "Replace", MultiplyBy: given.MultiplyBy, Outputs: outputs,
		}
	}
	return rules
}

// parseOutput parses a quantity of either sign. resources.Text does the rest, as it does for a quota.
func parseOutput(data json.RawMessage) (_ resource.Quantity, isValid bool) {
	text, isNegative := strings.CutPrefix(strings.Trim(string(data), `"`), "-")
	quantity, err := resources.Text(text).Parse()
	if isNegative {
		quantity.Neg()
	}
	return quantity, err == nil
}
