package support

import (
	"strconv"
	"strings"
	"testing"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

func TestKueuesConfigurationIsCheckedBareAndInItsConfigMap(t *testing.T) {
	for _, c := range []struct{ fields, want string }{
		{"webhook: {port: 1}, waitForPodsReady: {timeout: 1m}, resources: {excludeResourcePrefixes: [a]}", ""},
		{"resources: {quotaCheckStrategy: BlockUndeclared}", ""},
		{"resources: {quotaCheckStrategy: IgnoreUndeclared}", "Configuration resources.quotaCheckStrategy"},
		{"featureGates: {DisableWaitForPodsReady: true}", ""},
		{"featureGates: {PartialAdmission: false}", "Configuration featureGates.*"},
		{"multiKueue: {origin: a}", "Configuration multiKueue"},
		{"integrations: {frameworks: [pod]}", "Configuration integrations.frameworks"},
		{"integrations: {frameworks: [" + strings.Join(simulatedIntegrations, ", ") + "]}", ""},
	} {
		bare := "{apiVersion: config.kueue.x-k8s.io/v1beta2, kind: Configuration, " + c.fields + "}"
		configMap := "{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {a: " + strconv.Quote(bare) + "}}"
		for _, text := range []string{bare, configMap} {
			testcheck.Equal(t, text, c.want, namesIn(t, Target{Engine: Virtual}, text))
		}
	}
}
