package support

import (
	"slices"
	"strings"

	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/platforms"
	"github.com/quotamark/quotamark/internal/platforms/kueue"
)

var kueueConfigurations = []platforms.Kind{kueue.ConfigurationKind}

var kueueConfigurationRows = []Row{
	{Levels: simulated, Kinds: kueueConfigurations},
	{
		Levels: simulated, Kinds: kueueConfigurations,
		Fields: `waitForPodsReady fairSharing manageJobsWithoutQueueName managedJobsNamespaceSelector namespace
			resources.excludeResourcePrefixes resources.transformations featureGates.DisableWaitForPodsReady`,
	},
	{
		Levels: harmless, Kinds: kueueConfigurations,
		Fields: `clientConnection controller health internalCertManagement leaderElection metrics pprofBindAddress
			queueVisibility tls visibilityServer webhook integrations.labelKeysToCopy`,
		Note: "it does not affect admission",
	},
	{
		Levels: unplayed, Kinds: kueueConfigurations, Note: admitsOtherWorkloads,
		Fields: `admissionFairSharing multiKueue featureGates.* resources.deviceClassMappings
			integrations.externalFrameworks integrations.podOptions`,
	},
	{
		Levels: unplayedInRuns, Kinds: kueueConfigurations, Fields: "objectRetentionPolicies",
		Note: "a job that Kueue has deactivated is never deleted",
	},
	{
		Levels: unplayed, Kinds: kueueConfigurations, Fields: "resources.quotaCheckStrategy", Unless: "BlockUndeclared",
		Note: "a workload waits if its queue does not cover one of its resources",
	},
	{
		Levels: unplayed, Kinds: kueueConfigurations, Fields: "integrations.frameworks", When: omitsAnIntegration,
		Note: "Kueue also manages the kinds that the list leaves out",
	},
	{Levels: unplayed, Case: DefaultIntegrations, Note: "it is queued although Kueue would manage only Jobs"},
}

const admitsOtherWorkloads = "Kueue itself may admit other workloads"

// simulatedIntegrations holds Kueue's names for the kinds that the simulated Kueue always manages.
var simulatedIntegrations = strings.Fields(`batch/job pod deployment statefulset jobset.x-k8s.io/jobset
	leaderworkerset.x-k8s.io/leaderworkerset ray.io/rayjob ray.io/raycluster kubeflow.org/mpijob
	kubeflow.org/pytorchjob kubeflow.org/tfjob kubeflow.org/xgboostjob kubeflow.org/paddlejob kubeflow.org/jaxjob`)

// omitsAnIntegration reports whether integrations.frameworks, which must be set, lacks a simulated kind.
func omitsAnIntegration(o *object) bool {
	items, _ := o.Document().Field("integrations", "frameworks").Items()
	var listed []string
	for _, item := range items {
		listed = append(listed, o.Filled(item))
	}
	return slices.ContainsFunc(simulatedIntegrations, func(name string) bool { return !slices.Contains(listed, name) })
}

// CheckKueueConfiguration returns a finding for each unplayed field of a Configuration that was read from a file. c may
// be nil.
func (t Target) CheckKueueConfiguration(c *kueue.Configuration) []Finding {
	if c == nil || c.Document == nil {
		return nil
	}
	return t.CheckObject(manifest.FromKueueConfiguration(c))
}

// kueueConfigurationIn returns the Configuration in a ConfigMap, or nil if the object is none or has no valid one.
func kueueConfigurationIn(o *manifest.Object) *kueue.Configuration {
	if o.Kind != "ConfigMap" {
		return nil
	}
	c, _ := o.KueueConfiguration() // holdsConfiguration reports an invalid one
	return c
}
