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

// Reading is the limits of a cluster, and the namespaces that they may cover.
type Reading struct {
	Namespaces    []*corev1.Namespace
	Quotas        []quotaguard.Quota
	DeviceClasses []*resourceapi.DeviceClass
	// Health has an entry for each source: nil if it was read, is not installed, or may be done without.
	Health map[string]error

	queues *queues.Set
	// problems names the objects that are wrong, and noClasses the permission that the device classes need.
	problems  []error
	noClasses error
}

// Assemble makes a Reading of objects that Kind.Decode has returned. It has no namespaces.
func Assemble(objects []metav1.Object) Reading { return assemble(objects, nil) }

// assemble takes denied by source.
func assemble(objects []metav1.Object, denied map[string]error) Reading {
	r := Reading{queues: &queues.Set{}}
	for _, s := range registry() {
		s.add(&r, found{objects, denied[s.name]})
	}
	r.Quotas = slices.Clip(r.Quotas)
	return r
}

// Fill gives a snapshot its namespaces and its limits.
func (r Reading) Fill(s *quotaguard.Snapshot) {
	s.Namespaces, s.Quotas, s.Queues, s.Problems = r.Namespaces, r.Quotas, r.queues, r.problems
	s.Devices.DeviceClasses, s.Devices.Unreadable = r.DeviceClasses, cmp.Or(r.noClasses, s.Devices.Unreadable)
}

// Err is nil if every source was read.
func (r Reading) Err() error {
	for _, name := range slices.Sorted(maps.Keys(r.Health)) {
		if err := r.Health[name]; err != nil {
			return fmt.Errorf("cannot read %s quotas: %w", name, err)
		}
	}
	return nil
}

func (r *Reading) note(problems ...error) {
	for _, err := range problems {
		if err != nil {
			r.problems = append(r.problems, err)
		}
	}
}
