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

// Addon is one configured autoscaler.
type Addon struct {
	// Kind, Namespace and Name are the target's. Kind is Deployment, DaemonSet or ReplicaSet.
	Kind, Namespace, Name string
	DryRun                bool

	containers map[string]containerRules
}

type containerRules struct{ Requests, Limits map[corev1.ResourceName]rule }

type rule struct {
	Base, Step                 resource.Quantity
	Max                        *resource.Quantity
	CoresPerStep, NodesPerStep int64
}

// ConfigMaps returns a key of a ConfigMap in the Deployment's namespace.
type ConfigMaps func(name, key string) (string, error)

// Recognize returns nil if a Deployment is not a running add-on of this kind.
func Recognize(deployment *appsv1.Deployment, configMaps ConfigMaps) (*Addon, error) {
	pod := &deployment.Spec.Template.Spec
	for i := range pod.Containers {
		container, flags := &pod.Containers[i], pflag.NewFlagSet("", pflag.ContinueOnError)
		flags.SetOutput(io.Discard)
		flags.ParseErrorsAllowlist.UnknownFlags = true
		target, namespace := flags.String("target", "", ""), flags.String("namespace", "", "")
		inline, file := flags.String("default-config", "", ""), flags.String("config-file", "", "")
		dryRun := flags.Bool("dry-run", false, "")
		if flags.Parse(slices.Concat(container.Command, container.Args)) != nil {
			continue
		}
		if !strings.Contains(*target, "/") || *inline+*file == "" || ptr.Deref(deployment.Spec.Replicas, 1) == 0 {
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
		text, err := mounted(pod, container, *file, configMaps)
		if err != nil {
			return nil, fmt.Errorf("--config-file=%s: %w", *file, err)
		}
		return a, a.configure("--config-file", text)
	}
	return nil, nil
}

func (a *Addon) configure(flag, text string) error {
	var containers map[string]containerRules
	if err := json.Unmarshal([]byte(cmp.Or(text, "{}")), &containers); err != nil {
		return fmt.Errorf("%s: %w", flag, err)
	}
	maps.Copy(a.containers, containers)
	return nil
}

// mounted reads a file that a container has from a ConfigMap.
func mounted(pod *corev1.PodSpec, container *corev1.Container, file string, configMaps ConfigMaps) (string, error) {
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

// Resize sets the resources of the named containers, and reports whether any changed.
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

func (r rule) valueAt(size Size) resource.Quantity {
	steps := func(count, perStep int64) int64 {
		if perStep <= 0 {
			return 0
		}
		return (count + perStep - 1) / perStep
	}
	value, growth := r.Base.DeepCopy(), r.Step.DeepCopy()
	growth.Mul(max(steps(size.millicores, 1000*r.CoresPerStep), steps(size.nodes, r.NodesPerStep)))
	value.Add(growth)
	// A max of 0 is none, as in the real autoscaler.
	if r.Max != nil && !r.Max.IsZero() && value.Cmp(*r.Max) > 0 {
		return *r.Max
	}
	return value
}
