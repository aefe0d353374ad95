package kueue

import (
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/quotamark/quotamark/internal/resources"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
)

func bareConfiguration(version, fields string) string {
	return "apiVersion: config.kueue.x-k8s.io/" + version + "\nkind: Configuration\n" + fields + "\n"
}

func inConfigMap(text string) string {
	return "apiVersion: v1\nkind: ConfigMap\ndata:\n  " + configMapKey + ": " + strconv.Quote(text) + "\n"
}

func loadConfiguration(t *testing.T, text string) (*Configuration, error) {
	t.Helper()
	return LoadConfiguration(testfiles.One(t, "kueue.yaml", text), nil)
}

func TestConfigurationDefaults(t *testing.T) {
	waiting := func(timeout time.Duration, blocks bool) WaitForPodsReady {
		return WaitForPodsReady{
			Timeout: timeout, RecoveryTimeout: timeout, BlockAdmission: blocks,
			BackoffBase: time.Minute, BackoffMax: time.Hour,
		}
	}
	testcheck.Equal(t, "the default", waiting(30*time.Minute, false), DefaultConfiguration().WaitForPodsReady)
	for _, c := range []struct {
		version, fields string
		waits           WaitForPodsReady
		strategies      []string
	}{
		{"v1beta2", "webhook: {port: 1}", waiting(30*time.Minute, false), nil},
		{"v1beta2", "featureGates: {DisableWaitForPodsReady: true}", WaitForPodsReady{}, nil},
		{"v1beta1", "waitForPodsReady: {timeout: 1m}\nfairSharing: {enable: false}", WaitForPodsReady{}, nil},
		{
			"v1beta1", "waitForPodsReady: {enable: true}\nfairSharing: {enable: true}", waiting(5*time.Minute, true),
			[]string{LessThanOrEqualToFinalShare, LessThanInitialShare},
		},
		{
			"v1beta2", "fairSharing: {preemptionStrategies: [LessThanInitialShare]}\n" +
				"waitForPodsReady: {timeout: 2m, recoveryTimeout: 0s, requeuingStrategy: " +
				"{timestamp: Creation, backoffLimitCount: 3, backoffBaseSeconds: 1, backoffMaxSeconds: 60}}",
			WaitForPodsReady{
				Timeout: 2 * time.Minute, RequeueByCreation: true,
				BackoffBase: time.Second, BackoffMax: time.Minute, BackoffLimit: new(int32(3)),
			},
			[]string{LessThanInitialShare},
		},
	} {
		bare := bareConfiguration(c.version, c.fields)
		for _, text := range []string{bare, inConfigMap(bare)} {
			got, err := loadConfiguration(t, text)
			testcheck.NoError(t, err)
			testcheck.Equal(t, text, c.waits, got.WaitForPodsReady)
			testcheck.Equal(t, text, c.strategies, got.FairSharingStrategies)
		}
	}
}

func TestInvalidConfigurations(t *testing.T) {
	for fields, want := range map[string]string{
		"gizmo: 1":                                    "gizmo: unknown field",
		"fairSharing: {}":                             "fairSharing.preemptionStrategies: want",
		"waitForPodsReady: {enable: true}":            "waitForPodsReady.enable: unknown field in v1beta2",
		"waitForPodsReady: {timeout: -1s}":            "waitForPodsReady.timeout: must be more than 0",
		"managedJobsNamespaceSelector: {}":            "must not select the namespace kube-system",
		"integrations: {frameworks: [pod, pod]}":      `integrations.frameworks[1]: "pod" is listed twice`,
		"resources: {transformations: [{}, {}]}":      "resources.transformations[1].input: ",
		"resources: {quotaCheckStrategy: Sometimes}":  "resources.quotaCheckStrategy: want",
		"integrations: {externalFrameworks: [Gizmo]}": "want Kind.version.group",
	} {
		bare := bareConfiguration("v1beta2", fields)
		for _, text := range []string{bare, inConfigMap(bare)} {
			_, err := loadConfiguration(t, text)
			testfiles.WantError(t, err, "kueue.yaml:", want)
		}
	}
	_, err := loadConfiguration(t, bareConfiguration("v1beta1", "")+"---\n"+bareConfiguration("v1beta2", ""))
	testfiles.WantError(t, err, "given twice")
	_, err = loadConfiguration(t, inConfigMap("other text"))
	testfiles.WantError(t, err, "want a Configuration")
}

func TestAConfigurationsNamespacesAndResources(t *testing.T) {
	c, err := loadConfiguration(t, bareConfiguration("v1beta2", "namespace: batch-system\nresources: "+
		"{excludeResourcePrefixes: [net/], transformations: [{input: a, outputs: {c: 2Ki}}, "+
		"{input: b, strategy: Replace, outputs: {c: -48}}]}"))
	testcheck.NoError(t, err)
	for name, want := range map[string]bool{"team": true, "kube-system": false, "batch-system": false} {
		testcheck.Equal(t, name, want, c.ManagesNamespace(labels.Set{corev1.LabelMetadataName: name}))
	}
	charged := c.Resources.Apply(resources.Amounts{"a": 1, "b": 1, "net/port": 1})
	testcheck.Equal(t, "charged", resources.Amounts{"a": 1, "c": 2000}, charged)
	collected := Collect([]metav1.Object{DefaultConfiguration(), c})
	testcheck.Equal(t, "the last one is collected", true, collected.Configuration == c)
}
