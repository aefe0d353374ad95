package component

import (
	"testing"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

func TestNoKwokStageCompletesAPod(t *testing.T) {
	byResource, err := kwokStages()
	testcheck.NoError(t, err)
	got := map[string][]string{}
	for ref, stages := range byResource {
		for _, stage := range stages {
			got[ref.Kind] = append(got[ref.Kind], stage.Name)
		}
	}
	want := map[string][]string{"Node": {"node-initialize"}, "Pod": {"pod-ready", "pod-fail-deleted", "pod-delete"}}
	testcheck.Equal(t, "stages", want, got)
}
