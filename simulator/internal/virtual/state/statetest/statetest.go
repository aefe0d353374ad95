// Package statetest builds a small virtual cluster, on which a test can run one component by itself.
package statetest

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/internal/caoptions"
	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/offline"
	"github.com/quotamark/quotamark/internal/placement"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
	"github.com/quotamark/quotamark/internal/testing/testjobs"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
	"github.com/quotamark/quotamark/simulator/internal/virtual/state"
	"github.com/quotamark/quotamark/simulator/internal/virtual/timeline"
)

// Cluster is a State with its timeline, and the events that the component under test has recorded.
type Cluster struct {
	*state.State
	Timeline *timeline.Timeline
	Config   *builder.Config
	Recorded []recorder.Event

	t     testing.TB
	names int
}

// Group returns the fields of a group whose nodes have 8 GPUs, for New. more holds its other fields.
func Group(name, more string) string { return "name: " + name + ", " + testjobs.Node + ", " + more }

// New returns a cluster with some groups, given as for testjobs.Config. It has no policy yet: create the component,
// and then call Apply.
func New(t testing.TB, groups ...string) *Cluster {
	t.Helper()
	return NewWithProfiles(t, nil, groups...)
}

// NewWithProfiles is New for a cluster whose scheduler has the given profiles.
func NewWithProfiles(t testing.TB, profiles map[string]*placement.Profile, groups ...string) *Cluster {
	t.Helper()
	config, err := builder.Load(testfiles.One(t, "config.yaml", testjobs.Config(groups...)), nil)
	testcheck.NoError(t, err)
	clock := timeline.New()
	s := state.New(state.Config{
		Groups: config.Specs(), Options: caoptions.Default(), Clock: clock, TolerateOwnTenant: true, Profiles: profiles,
	})
	return &Cluster{State: s, Timeline: clock, Config: config, t: t}
}

// Record keeps an event in Recorded.
func (c *Cluster) Record(event recorder.Event) { c.Recorded = append(c.Recorded, event) }

// Recorded returns the recorded events of one type.
func Recorded[T recorder.Event](c *Cluster) (events []T) {
	for _, event := range c.Recorded {
		if typed, ok := event.(T); ok {
			events = append(events, typed)
		}
	}
	return events
}

// Objects reads manifests.
func Objects(t testing.TB, manifests string) (objects []*manifest.Object) {
	t.Helper()
	reader := manifest.Reader{Stdin: strings.NewReader(manifests)}
	testcheck.NoError(t, reader.Read("-", func(o *manifest.Object) error {
		objects = append(objects, o)
		return nil
	}))
	return objects
}

// Apply replaces the policy with that of some manifests, and of the namespaces a, b and c.
func (c *Cluster) Apply(manifests string) {
	c.t.Helper()
	var objects []metav1.Object
	for _, name := range []string{"a", "b", "c"} {
		objects = append(objects, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
	}
	for _, o := range Objects(c.t, manifests) {
		object, err := offline.DecodePolicy(o)
		testcheck.NoError(c.t, err)
		objects = append(objects, object)
	}
	c.SetPolicy(offline.NewPolicy(c.Config, objects))
}

// AddNode adds a Ready node to a group.
func (c *Cluster) AddNode(group string) *state.Node {
	c.names++
	n := c.OrderNodes(state.NodeOrder{Group: c.Group(group), Names: []string{fmt.Sprint(group, "-", c.names)}})[0]
	c.RegisterNode(n)
	return n
}

// Template returns the template of a pod with some GPUs. more holds further fields of its spec, as YAML.
func (c *Cluster) Template(namespace string, gpus int, more string) *state.Template {
	c.t.Helper()
	const format = "{spec: {containers: [{name: c, resources: {limits: {nvidia.com/gpu: %d}}}], %s}}"
	template := &corev1.PodTemplateSpec{}
	testcheck.NoError(c.t, yaml.UnmarshalStrict(fmt.Appendf(nil, format, gpus, more), template))
	return c.NewTemplate(c.Namespace(namespace), template)
}

// Class returns the class of such a pod.
func (c *Cluster) Class(namespace string, gpus int, more string) *state.PodClass {
	c.t.Helper()
	return c.ClassOf(c.Template(namespace, gpus, more), nil)
}

// AddPodOf adds a pending pod of a class, which a ReplicaSet controls.
func (c *Cluster) AddPodOf(class *state.PodClass) *state.Pod {
	c.names++
	p := c.NewPod(class, fmt.Sprint("pod-", c.names))
	p.OwnerReferences = []metav1.OwnerReference{{Kind: "ReplicaSet", Name: "owner", Controller: new(true)}}
	c.AddPod(p)
	return p
}

// Sleep fires the timeline's events for some time. After each instant it calls settle, unless that is nil.
func (c *Cluster) Sleep(d time.Duration, settle func()) {
	end := c.Timeline.Now().Add(d)
	for {
		c.Timeline.Advance(end)
		c.Timeline.FireDue()
		if settle != nil {
			settle()
		}
		if !c.Timeline.Now().Before(end) {
			return
		}
	}
}
