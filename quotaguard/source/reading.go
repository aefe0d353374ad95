package source

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/quotaguard"
)

// Reading holds the limits of a cluster, and the namespaces that they may cover.
type Reading struct {
	Namespaces    []*corev1.Namespace
	Quotas        []quotaguard.Quota
	DeviceClasses []*resourceapi.DeviceClass
	// Health maps each source's name to the error from reading it. The error is nil if the source was read, is not
	// installed, or is optional and may not be listed.
	Health map[string]error

	// queues holds the queues of Kueue, Volcano and KAI.
	queues *queues.Set
	// problems describes the invalid objects, each of which stops only the groups that depend on it.
	problems []error
	// deviceClassesErr is set if the provider may not list the DeviceClasses.
	deviceClassesErr error
}

// Assemble builds a Reading from objects that Kind.Decode has returned. The Reading has no namespaces.
func Assemble(objects []metav1.Object) Reading { return assemble(objects, nil) }

// assemble lets each source, in the registry's order, add its limits from objects. denied maps a source's name to the
// permission that it lacks.
func assemble(objects []metav1.Object, denied map[string]error) Reading {
	r := Reading{queues: &queues.Set{}}
	for _, s := range registry() {
		s.add(&r, input{objects, denied[s.name]})
	}
	r.Quotas = slices.Clip(r.Quotas)
	return r
}

// Fill sets a snapshot's namespaces, quotas, queues, problems and device classes.
func (r Reading) Fill(s *quotaguard.Snapshot) {
	s.Namespaces = r.Namespaces
	s.Quotas = r.Quotas
	s.Queues = r.queues
	s.Problems = r.problems
	s.Devices.DeviceClasses = r.DeviceClasses
	s.Devices.Unreadable = cmp.Or(r.deviceClassesErr, s.Devices.Unreadable)
}

// Err returns the error of the first source, by name, that could not be read. It returns nil if all were read.
func (r Reading) Err() error {
	for _, name := range slices.Sorted(maps.Keys(r.Health)) {
		if err := r.Health[name]; err != nil {
			return fmt.Errorf("cannot read %s quotas: %w", name, err)
		}
	}
	return nil
}

// addProblems records errors about invalid objects, skipping nil ones.
func (r *Reading) addProblems(problems ...error) {
	for _, err := range problems {
		if err != nil {
			r.problems = append(r.problems, err)
		}
	}
}
