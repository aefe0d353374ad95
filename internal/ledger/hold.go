package ledger

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/nodegroup"
)

// maxHeldSize keeps a corrupt hold from exhausting memory.
const maxHeldSize = 1_000_000

// Hold is an approved scale-up of a group of real nodes, which its provider does not show yet. The group is charged
// for at least Size nodes while the hold lasts. A group has at most one hold: a later one includes the earlier.
type Hold struct {
	// ID tells the hold from a later one of its group.
	ID    string `json:"id"`
	Group string `json:"group"`
	// Target is the target size that the scale-up leads to. Size is larger if the group had more instances than its
	// target, such as some that were still terminating.
	Target int       `json:"target"`
	Size   int       `json:"size"`
	Time   time.Time `json:"time"`

	// The rest says what each node is charged, for a replica to which the provider does not list the group.
	Tenant    nodegroup.Tenant    `json:"tenant,omitzero"`
	Resources corev1.ResourceList `json:"resources,omitempty"`
	Labels    map[string]string   `json:"labels,omitempty"`
	Devices   nodegroup.Devices   `json:"devices,omitzero"`
	Price     float64             `json:"price,omitempty"`
}

// SetHold adds a hold, in place of any that its group has.
func (l *Ledger) SetHold(hold Hold) {
	l.Holds = slices.DeleteFunc(l.Holds, func(other Hold) bool { return other.Group == hold.Group })
	l.Holds = append(l.Holds, hold)
}
