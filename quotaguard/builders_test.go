package quotaguard

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/nodegroup"
)

var now = time.Date(2026, 6, 1, 12, 0, 0, 0, time.UTC)

// list reads "cpu=4 memory=8Gi".
func list(text string) corev1.ResourceList {
	resources := corev1.ResourceList{}
	for field := range strings.FieldsSeq(text) {
		name, value, _ := strings.Cut(field, "=")
		resources[corev1.ResourceName(name)] = resource.MustParse(value)
	}
	return resources
}

// A part adds something to a snapshot. Namespaces a, b and c always exist.
type part func(*Snapshot)

func snapshot(parts ...part) *Snapshot {
	s := &Snapshot{Now: now}
	for _, name := range []string{"a", "b", "c"} {
		s.Namespaces = append(s.Namespaces, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
	}
	for _, add := range parts {
		add(s)
	}
	return s
}

func quotaIn(namespace, hard string, scopes ...corev1.ResourceQuotaScope) part {
	return func(s *Snapshot) {
		s.Quotas = append(s.Quotas, Quota{
			Object: corev1.ObjectReference{Namespace: namespace, Name: fmt.Sprint("q", len(s.Quotas))},
			Spec:   corev1.ResourceQuotaSpec{Hard: list(hard), Scopes: scopes},
		})
	}
}

// workspace covers the namespaces whose one-letter names are in covers.
func workspace(name, covers, hard string) part {
	return func(s *Snapshot) {
		s.Quotas = append(s.Quotas, Quota{
			Object:  corev1.ObjectReference{Name: name},
			Spec:    corev1.ResourceQuotaSpec{Hard: list(hard)},
			Selects: func(ns *corev1.Namespace) bool { return strings.Contains(covers, ns.Name) },
		})
	}
}

type groupOption func(*Group)

func groupOf(name, resources string, options ...groupOption) part {
	return func(s *Snapshot) {
		g := Group{Spec: &nodegroup.Spec{Name: name, MaxSize: 100, Resources: list(resources)}}
		for _, option := range options {
			option(&g)
		}
		s.Groups = append(s.Groups, g)
	}
}

func forNamespace(name string) groupOption { return func(g *Group) { g.Tenant.Namespace = name } }

func forWorkspace(name string) groupOption { return func(g *Group) { g.Tenant.ClusterQuota = name } }

func sized(minSize, maxSize int) groupOption {
	return func(g *Group) { g.MinSize, g.MaxSize = minSize, maxSize }
}

func roundingUp(g *Group) { g.RoundUp = true }

type nodeOption func(*nodegroup.Instance)

// withNodes adds nodes named GROUP-0 and so on, which have long been Ready.
func withNodes(count int, options ...nodeOption) groupOption {
	return func(g *Group) {
		for range count {
			name := fmt.Sprint(g.Name, "-", len(g.Instances))
			instance := nodegroup.Instance{
				Name:     name,
				NodeName: name,
				State:    nodegroup.Running,
				Ordered:  now.Add(-time.Hour),
				Node:     g.Template(name),
			}
			for _, option := range options {
				option(&instance)
			}
			g.Instances = append(g.Instances, instance)
		}
	}
}

func starting(i *nodegroup.Instance) { i.State, i.Node, i.Ordered = nodegroup.Creating, nil, now }

func deleting(i *nodegroup.Instance) { i.State = nodegroup.Deleting }

func allocatable(resources string) nodeOption {
	return func(i *nodegroup.Instance) { i.Node.Status.Allocatable = list(resources) }
}

type podOption func(*corev1.Pod)

// podsIn adds unschedulable pods, each younger than the last.
func podsIn(namespace string, count int, requests string, options ...podOption) part {
	return func(s *Snapshot) {
		var reader PodReader
		for range count {
			n := len(s.Pods)
			pod := &corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{
					Namespace:         namespace,
					Name:              fmt.Sprint("pod-", n),
					CreationTimestamp: metav1.NewTime(now.Add(time.Duration(n-10_000) * time.Second)),
				},
				Spec: corev1.PodSpec{Containers: []corev1.Container{
					{Resources: corev1.ResourceRequirements{Requests: list(requests)}},
				}},
			}
			unschedulable(pod)
			for _, option := range options {
				option(pod)
			}
			if read, live := reader.Read(pod); live {
				s.Pods = append(s.Pods, read)
			}
		}
	}
}

func unschedulable(p *corev1.Pod) {
	p.Status.Conditions = []corev1.PodCondition{
		{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable},
	}
}

func withFlags(flags ...string) part { return func(s *Snapshot) { s.AutoscalerFlags = flags } }

func on(node string) podOption { return func(p *corev1.Pod) { p.Spec.NodeName = node } }

func finished(p *corev1.Pod) { p.Status.Phase = corev1.PodSucceeded }

func headrooms(v *Verdict) map[string]int {
	byGroup := map[string]int{}
	for _, g := range v.Groups {
		byGroup[g.Name] = g.Headroom
	}
	return byGroup
}
