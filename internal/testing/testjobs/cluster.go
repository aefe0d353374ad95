package testjobs

import (
	"fmt"
	"strings"
)

// Node is the field node of a group in a configuration file. Such a node fits one 8-GPU pod of a Mix.
const Node = "node: {resources: {cpu: 96, memory: 680Gi}, gpu: {type: a100, count: 8}}"

// Config returns a configuration file. Each group is given as the contents of a YAML flow map, without the braces.
func Config(groups ...string) string {
	return "apiVersion: quotamark/v1\nkind: Config\nnodeGroups:\n- {" + strings.Join(groups, "}\n- {") + "}\n"
}

// Scenario returns a scenario file that uses config.yaml and has the given further fields.
func Scenario(fields string) string {
	return "apiVersion: quotamark/v1\nkind: Scenario\nconfig: config.yaml\n" + fields + "\n"
}

// Quota returns a YAML document with a ResourceQuota that limits a namespace's GPUs.
func Quota(namespace string, gpus int) string {
	return fmt.Sprintf(`---
{apiVersion: v1, kind: ResourceQuota, metadata: {name: gpus, namespace: %s},
  spec: {hard: {requests.nvidia.com/gpu: %d}}}
`, namespace, gpus)
}

// Flavor is a YAML document with the ResourceFlavor that every Queue refers to.
const Flavor = "---\n{apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: any}}\n"

// FairSharing is a YAML document with a Kueue Configuration that turns fair sharing on.
const FairSharing = `---
{apiVersion: config.kueue.x-k8s.io/v1beta2, kind: Configuration,
  fairSharing: {preemptionStrategies: [LessThanOrEqualToFinalShare, LessThanInitialShare]}}
`

// Queue returns YAML documents with a ClusterQueue named after the namespace, and a LocalQueue named main that points
// to it. more holds further fields of the ClusterQueue's spec.
func Queue(namespace string, gpus int, more string) string {
	return fmt.Sprintf(`---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: %s}, spec: {
  resourceGroups: [{coveredResources: [nvidia.com/gpu, cpu, memory], flavors: [{name: any, resources: [
    {name: nvidia.com/gpu, nominalQuota: %d}, {name: cpu, nominalQuota: 1M}, {name: memory, nominalQuota: 9Pi}]}]}],
  namespaceSelector: {}, %s}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: main, namespace: %[1]s},
  spec: {clusterQueue: %[1]s}}
`, namespace, gpus, more)
}
