package support

import (
	"testing"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

func TestAPodMayNameAProfileOfTheScheduler(t *testing.T) {
	target := Target{Engine: Virtual}.WithProfiles([]string{"packer"})
	for name, want := range map[string]string{"packer": "", "other": "Pod spec.schedulerName"} {
		pod := objectOf("v1", "Pod", "", "containers: [{name: c}], schedulerName: "+name)
		testcheck.Equal(t, name, want, namesIn(t, target, pod))
	}
}
