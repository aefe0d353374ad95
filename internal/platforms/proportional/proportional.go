// Package proportional works out what the cluster-proportional-vertical-autoscaler
// does to its target, from the add-on's own Deployment.
package proportional

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"
)

// Addon is one instance of the autoscaler, with its target and its rules.
type Addon struct {
	// Kind, Namespace and Name are the target's. Kind is Deployment, DaemonSet or ReplicaSet.
	Kind, Namespace, Name string
	DryRun                bool

	// containers holds the rules by the name of the target's container.
	containers map[string]containerRules
}

// containerRules holds the rules for one container's requests and limits.
type containerRules struct{ Requests, Limits map[corev1.ResourceName]rule }

// rule sizes one resource in proportion to the cluster. Its fields are those of the add-on's JSON configuration.
type rule struct {
	Base, Step                 resource.Quantity
	Max                        *resource.Quantity
	CoresPerStep, NodesPerStep int64
}

// ConfigMaps returns the value of a key of a ConfigMap in the Deployment's namespace.
type ConfigMaps func(name, key string) (string, error)

// Recognize returns the add-on that a Deployment runs, which it tells by a container with a --target flag and a
// configuration flag. It returns nil if there is no such container, or if the Deployment has no replicas.
func Recognize(deployment *appsv1.Deployment, configMaps ConfigMaps) (*Addon, error) {
	pod := &deployment.Spec.Template.Spec
	for i := range pod.Containers {
		container := &pod.Containers[i]
		flags := pflag.NewFlagSet("", pflag.ContinueOnError)
		flags.SetOutput(io.Discard)
		flags.ParseErrorsAllowlist.UnknownFlags = true
		target := flags.String("target", "", "")
		namespace := flags.String("namespace", "", "")
		inline := flags.String("default-config", "", "")
		file := flags.String("config-file", "", "")
		dryRun := flags.Bool("dry-run", false, "")
		if err := flags.Parse(slices.Concat(container.Command, container.Args)); err != nil {
			continue
		}
		hasConfig := *inline != "" || *file != ""
		if !strings.Contains(*target, "/") || !hasConfig || ptr.Deref(deployment.Spec.Replicas, 1) == 0 {
			continue
		}

		kind, name, _ := strings.Cut(strings.ToLower(*target), "/")
		kinds := map[string]string{"deployment": "Deployment", "daemonset": "DaemonSet", "replicaset": "ReplicaSet"}
		if strings.HasPrefix(*namespace, "$(") {
			*namespace = "" // by convention the pod's own, from the downward API
		}
		a := &Addon{
			Kind:       kinds[kind],
			Namespace:  cmp.Or(*namespace, deployment.Namespace),
			Name:       name,
			DryRun:     *dryRun,
			containers: map[string]containerRules{},
		}
		if a.Kind == "" {
			return nil, fmt.Errorf("--target=%s: want deployment/NAME, daemonset/NAME or replicaset/NAME", *target)
		}
		if err := a.configure("--default-config", *inline); err != nil || *file == "" {
			return a, err
		}
		text, err := readMountedFile(pod, container, *file, configMaps)
		if err != nil {
			return nil, fmt.Errorf("--config-file=%s: %w", *file, err)
		}
		return a, a.configure("--config-file", text)
	}
	return nil, nil
}

// configure adds the rules in a JSON configuration, which replace any earlier ones for the same container. flag names
// their source in the error.
func (a *Addon) configure(flag, text string) error {
	var containers map[string]containerRules
	if err := json.Unmarshal([]byte(cmp.Or(text, "{}")), &containers); err != nil {
		return fmt.Errorf("%s: %w", flag, err)
	}
	maps.Copy(a.containers, containers)
	return nil
}

// readMountedFile returns the content of a file that a container mounts from a ConfigMap.
func readMountedFile(
	pod *corev1.PodSpec, container *corev1.Container, file string, configMaps ConfigMaps,
) (string, error) {
	for _, mount := range container.VolumeMounts {
		rest, inside := strings.CutPrefix(path.Clean(file)+"/", path.Clean(mount.MountPath)+"/")
		i := slices.IndexFunc(pod.Volumes, func(v corev1.Volume) bool {
			return v.Name == mount.Name && v.ConfigMap != nil
		})
		if !inside || i < 0 {
			continue
		}
		key := path.Join(mount.SubPath, rest)
		for _, item := range pod.Volumes[i].ConfigMap.Items {
			if item.Path == key {
				return configMaps(pod.Volumes[i].ConfigMap.Name, item.Key)
			}
		}
		return configMaps(pod.Volumes[i].ConfigMap.Name, key)
	}
	return "", errors.New("no ConfigMap is mounted there")
}

// Size is a cluster as the add-on counts it: every node, and its cores by capacity.
type Size struct{ nodes, millicores int64 }

// Add counts a node.
func (s *Size) Add(node *corev1.Node) {
	s.nodes++
	s.millicores += node.Status.Capacity.Cpu().MilliValue()
}

// Resize sets the resources of the containers that have rules for a cluster's size, and reports whether any changed.
func (a *Addon) Resize(pod *corev1.PodSpec, size Size) (changed bool) {
	set := func(list *corev1.ResourceList, rules map[corev1.ResourceName]rule) {
		for name, r := range rules {
			want := r.valueAt(size)
			if old, present := (*list)[name]; present && old.Cmp(want) == 0 {
				continue
			}
			changed = true
			if *list == nil {
				*list = corev1.ResourceList{}
			}
			(*list)[name] = want
		}
	}
	for i := range pod.Containers {
		c := &pod.Containers[i]
		set(&c.Resources.Requests, a.containers[c.Name].Requests)
		set(&c.Resources.Limits, a.containers[c.Name].Limits)
	}
	return changed
}

// valueAt returns Base plus one Step for every CoresPerStep cores or NodesPerStep nodes, rounded up, whichever gives
// more. The result is capped at Max.
func (r rule) valueAt(size Size) resource.Quantity {
	steps := func(count, perStep int64) int64 {
		if perStep <= 0 {
			return 0
		}
		return (count + perStep - 1) / perStep
	}
	value := r.Base.DeepCopy()
	growth := r.Step.DeepCopy()
	growth.Mul(max(steps(size.millicores, 1000*r.CoresPerStep), steps(size.nodes, r.NodesPerStep)))
	value.Add(growth)
	// A max of 0 is none, as in the real autoscaler.
	if r.Max != nil && !r.Max.IsZero() && value.Cmp(*r.Max) > 0 {
		return *r.Max
	}
	return value
}
