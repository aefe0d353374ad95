package testjobs

import (
	"fmt"
	"strings"
)

// Node is a group's node, which has room for 8 of the GPUs of a Mix.
const Node = "node: {resources: {cpu: 96, memory: 680Gi}, gpu: {type: a100, count: 8}}"

// Config is a configuration file. Each group is the inside of a YAML map.
func Config(groups ...string) string {
	return "apiVersion: quotamark/v1\nkind: Config\nnodeGroups:\n- {" + strings.Join(groups, "}\n- {") + "}\n"
}

// Scenario is a scenario file for config.yaml, with the given further fields.
func Scenario(fields string) string {
	return "apiVersion: quotamark/v1\nkind: Scenario\nconfig: config.yaml\n" + fields + "\n"
}

// Quota is a YAML document that limits a namespace's GPUs.
func Quota(namespace string, gpus int) string {
	return fmt.Sprintf(`---
{apiVersion: v1, kind: ResourceQuota, metadata: {name: gpus, namespace: %s},
  spec: {hard: {requests.nvidia.com/gpu: %d}}}
`, namespace, gpus)
}

// Flavor is the one that every Queue has.
const Flavor = "---\n{apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: any}}\n"

// Queue is a ClusterQueue of a namespace's name, and its LocalQueue main. more holds further fields of its spec.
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
