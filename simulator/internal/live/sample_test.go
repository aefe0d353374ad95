package live

import (
	"testing"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

func TestRefusalCause(t *testing.T) {
	const cause = "exceeded quota: team"
	for name, message := range map[string]string{
		"from ResourceQuota admission": `pods "web-1" is forbidden: ` + cause,
		"from a webhook":               `admission webhook "quotas" denied the request: ` + cause,
		"with both prefixes":           `pods "web-1" is forbidden: webhook "quotas" denied the request: ` + cause,
		"with no prefix":               cause,
	} {
		t.Run(name, func(t *testing.T) { testcheck.Equal(t, "cause", cause, refusalCause(message)) })
	}
}
