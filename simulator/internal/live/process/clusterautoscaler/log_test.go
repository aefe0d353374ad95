package clusterautoscaler

import (
	"testing"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

func TestPlainAndStructuredLogLinesAreRead(t *testing.T) {
	var got []string
	a := &Autoscaler{config: Config{
		OnBackoff: func(group, why string) { got = append(got, "backoff of "+group+": "+why) },
		OnRefusal: func(group, why string) { got = append(got, "refusal of "+group+": "+why) },
	}}
	for _, message := range []string{
		`Cluster Autoscaler 1.36.1`,
		`Cluster Autoscaler started`,
		`Disabling scale-up for node group a until 2026-01-02 03:04:05; errorClass=Other; errorCode=x`,
		`"Disabling scale-up for node group" iterationId="f-3" nodeGroupId="b" backoffUntil="soon" errorClass="Other"`,
		`"Refused a scale-up" group="c" nodes=2 reason="quota \"q\" is full"`,
		`"Refused a scale-up" iterationId="f-4" group="d" nodes=1 reason="maxSize"`,
	} {
		a.readLine("I0102 03:04:05.000000       1 main.go:1] " + message + "\n")
	}
	testcheck.Equal(t, "what was reported", []string{
		"backoff of a: errorClass=Other; errorCode=x", `backoff of b: errorClass="Other"`,
		`refusal of c: quota "q" is full`, "refusal of d: maxSize",
	}, got)
	testcheck.Equal(t, "the version", new("1.36.1"), a.version.Load())
}
