package scenario

import (
	"fmt"
	"slices"
	"testing"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
)

func TestBadTimesFaultsAndGoalsNameTheField(t *testing.T) {
	const pod = "{apiVersion: v1, kind: Pod, metadata: {name: p, namespace: team%s}, spec: {%s containers: []}}"
	files := map[string]string{
		"config.yaml": "{apiVersion: quotamark/v1, kind: Config, nodeGroups: [{name: g, maxSize: 9}]}",
		"pod.yaml":    fmt.Sprintf(pod, ", uid: exported", ""),
		"bound.yaml":  fmt.Sprintf(pod, ", uid: u", "nodeName: n,"),
		"node.yaml":   "{apiVersion: v1, kind: Node, metadata: {name: n, uid: u}}",
		"owned.yaml": "{apiVersion: batch/v1, kind: Job, metadata: {name: j, namespace: team}}\n---\n" +
			fmt.Sprintf(pod, ", ownerReferences: [{kind: Job, name: j, controller: true}]", ""),
		"ray.yaml": "{apiVersion: ray.io/v1, kind: RayCluster, metadata: {name: r}}",
	}
	const applied = "steps: [{apply: [pod.yaml]}], "
	for body, want := range map[string]string{
		applied + "timers: real":                     "scenario.yaml:1: timers: want short or stock",
		applied + "goals: [{tenant: taem, cost: 1}]": `scenario.yaml:1: goals[0].tenant: "taem" is no namespace`,
		applied + "goals: [{tenant: team}]":          "goals[0]: needs p95Wait",
		applied + "goals: [{cost: -1}]":              "goals[0].cost: must not be negative",
		applied + "goals: [{maxWait: 5}]":            "goals[0].maxWait: want a duration",
		"steps: [{wait: 1s, at: -1s}]":               "steps[0].at: must not be negative",
		"steps: [{apply: [pod.yaml], every: 1s}]":    "steps[0].every: goes only with repeat",
		"steps: [{waitFor: pods}]":                   "steps[0].waitFor: want jobs",
		"steps: [{stockOut: {group: g}}]":            "steps[0].stockOut.for: needs a duration",
		"steps: [{stockOut: {group: h, for: 1s}}]":   "steps[0].stockOut.group: names no group",
		"steps: [{preempt: {group: g}}]":             "steps[0].preempt.nodes: must be at least 1",
		"steps: [{apply: [ray.yaml]}]":               "ray.yaml:1: spec.headGroupSpec: its pod has no container",
		"steps: [{apply: [node.yaml]}]":              "quotamark-sim import",
		"steps: [{apply: [bound.yaml]}]":             "quotamark-sim import",
		"steps: [{apply: [owned.yaml]}]":             "owned.yaml:3: this is a dump",
	} {
		files["scenario.yaml"] = "{apiVersion: quotamark/v1, kind: Scenario, config: config.yaml, " + body + "}"
		_, err := Load(testfiles.Write(t, files), nil)
		testfiles.WantError(t, err, want)
	}
}

func TestNoRepetitionVanishes(t *testing.T) {
	s, err := Load(testfiles.Write(t, map[string]string{
		"scenario.yaml": `{apiVersion: quotamark/v1, kind: Scenario, config: config.yaml, steps: [
			{apply: [new.yaml], repeat: 2}, {apply: [new.yaml], repeat: 2}, {apply: [same.yaml], repeat: 2}]}`,
		"config.yaml": "{apiVersion: quotamark/v1, kind: Config, nodeGroups: [{name: g, maxSize: 9}]}",
		"new.yaml":    "{apiVersion: batch/v1, kind: Job, metadata: {generateName: j}}",
		"same.yaml":   "{apiVersion: batch/v1, kind: Job, metadata: {name: same}}",
	}), nil)
	testcheck.NoError(t, err)
	var names []string
	for _, o := range slices.Concat(s.Objects...) {
		names = append(names, o.Name)
	}
	testcheck.Equal(t, "names", []string{"j0", "j1", "j2", "j3", "same"}, names)
	testcheck.Contains(t, "warnings", fmt.Sprint(len(s.Warnings), s.Warnings), "1 [", "steps[2].repeat: each")
}
