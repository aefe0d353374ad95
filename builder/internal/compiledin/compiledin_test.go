package compiledin

import (
	"context"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/quotamark/quotamark/internal/caoptions"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
)

func TestTheAutoscalersOptionsOverrideTheFile(t *testing.T) {
	options, err := caoptions.Parse([]string{"--balance-similar-node-groups"})
	testcheck.NoError(t, err)
	autoscaler := Autoscaler{
		CloudConfig: testfiles.One(t, "config.yaml",
			"{apiVersion: quotamark/v1, kind: Config, autoscalerFlags: [--force-ds]}"),
		Nodes:   []string{"0:3:pool"},
		Options: *options,
		Cluster: &rest.Config{Host: "https://127.0.0.1:1", QPS: 7},
	}
	config, err := autoscaler.Load()
	testcheck.NoError(t, err)
	testcheck.Equal(t, "flags", options.Flags(), config.AutoscalerFlags)
	testcheck.Equal(t, "the group", "pool", config.NodeGroups[0].Name)
	cluster, _, err := config.Endpoints()
	testcheck.NoError(t, err)
	testcheck.Equal(t, "the cluster", "https://127.0.0.1:1", cluster.Config.Host)
	testcheck.Equal(t, "its QPS", 7, cluster.Config.QPS)
}

func TestACallHasADeadlineAndEndsWithTheAutoscalersContext(t *testing.T) {
	parent, cancel := context.WithCancel(t.Context())
	err := CallWith(parent, func(ctx context.Context, delta int) error {
		_, hasDeadline := ctx.Deadline()
		testcheck.Equal(t, "has a deadline", true, hasDeadline)
		testcheck.Equal(t, "the argument", 3, delta)
		cancel()
		return ctx.Err()
	}, 3)
	testcheck.Is(t, "the call", context.Canceled, err)
}

func TestAnUpstreamMustBeCompiledIn(t *testing.T) {
	for upstream, want := range map[string]string{
		"{provider: awz}":    `upstream.provider: unknown provider "awz"; this cluster-autoscaler has aws`,
		"{address: cloud:1}": "config.yaml:1: upstream.address: is for quotamark serve",
	} {
		path := testfiles.One(t, "config.yaml", "{apiVersion: quotamark/v1, kind: Config, upstream: "+upstream+"}")
		autoscaler := Autoscaler{CloudConfig: path, Providers: []string{"aws", "quotamark"}}
		_, err := autoscaler.Load()
		testfiles.WantError(t, err, want)
	}
}
