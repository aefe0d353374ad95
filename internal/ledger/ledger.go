// Package ledger records the nodes that have been granted but not yet created, and those that must be removed. The
// record is one ConfigMap, written by compare-and-swap, so that two replicas cannot grant the same headroom.
package ledger

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/nodegroup"
)

// Ledger is the content of the ConfigMap at one resource version.
type Ledger struct {
	Grants   []Grant
	Removals []Removal
	Holds    []Hold
	// StockOuts maps a group to the time until which its new nodes fail. Only the simulator writes it.
	StockOuts map[string]time.Time

	// stored is the ConfigMap that was last read or written. It is nil until that ConfigMap exists.
	stored *corev1.ConfigMap
}

// Grant is an approved scale-up of one group, whose nodes do not all exist yet.
type Grant struct {
	Group string `json:"group"`
	// Count is how many nodes were granted.
	Count int `json:"count"`
	// Names holds the names of the nodes that are still to be created.
	Names []string `json:"names"`
	// Time is when the grant was issued.
	Time time.Time `json:"time"`
	// AsOf is when the pods that justify the grant were read.
	AsOf time.Time `json:"asOf,omitzero"`
	// Digest identifies the group configuration that the grant was checked against. An earlier release did not store
	// it; as a migration, the gate checks such a grant again and then fills it in.
	Digest GroupDigest `json:"for,omitzero"`
	// Reserved is the value of the reservation taint that the nodes start with, if any.
	Reserved string `json:"reserved,omitempty"`
	// OutOfStock marks a grant that was issued during a stock-out. Its nodes are never created.
	OutOfStock bool `json:"outOfStock,omitempty"`
}

// OutOfStock returns the failure that the nodes of an out-of-stock grant report.
func OutOfStock() *nodegroup.Failure {
	return &nodegroup.Failure{Code: "OutOfStock", Message: "the group is out of stock", OutOfResources: true}
}

// GroupDigest identifies a group's tenant and node configuration. A grant is valid only while its group has the digest
// that the grant recorded.
type GroupDigest struct {
	Tenant nodegroup.Tenant `json:"tenant,omitzero"`
	// Node is a hash of the group's backend, resources, labels, taints, devices and reserved resources.
	Node string `json:"node"`
}

// DigestOf returns the digest of a group's current configuration. Its sizes, price and boot time do not affect it.
func DigestOf(group *nodegroup.Spec) GroupDigest {
	// Hash the spec and not the template node, to which a later release may add a label.
	data, _ := json.Marshal(struct { // these types always marshal
		Backend   string
		Resources corev1.ResourceList `json:",omitempty"`
		Labels    map[string]string   `json:",omitempty"`
		Taints    []corev1.Taint      `json:",omitempty"`
		Devices   nodegroup.Devices   `json:",omitzero"`
		Reserved  corev1.ResourceList `json:",omitempty"`
	}{group.Backend, group.Resources, group.Labels, group.Taints, group.Devices, group.Reserved})
	digest := sha256.Sum256(data)
	return GroupDigest{Tenant: group.Tenant, Node: hex.EncodeToString(digest[:8])}
}

// Removal is a node that must be deleted. The entry is kept for a while after it is done, so that a node that a replica
// creates from an older Ledger is deleted too.
type Removal struct {
	Group string `json:"group"`
	// Name is the name of the backend's object.
	Name string `json:"name,omitempty"`
	// Node is the Node's name, if that is not Name.
	Node string `json:"node,omitempty"`
	// Done is when the removal was completed. It is zero while the removal is open.
	Done time.Time `json:"done,omitzero"`
}

// Version returns the ConfigMap's resource version, which changes with every write. It is "" before the first write.
func (l *Ledger) Version() string {
	if l.stored == nil {
		return ""
	}
	return l.stored.ResourceVersion
}

// Clone returns a copy at the same version, which can be changed and written without affecting the original.
func (l *Ledger) Clone() *Ledger {
	clone := *l
	clone.Grants = slices.Clone(l.Grants)
	clone.Removals = slices.Clone(l.Removals)
	clone.Holds = slices.Clone(l.Holds)
	clone.StockOuts = maps.Clone(l.StockOuts)
	for i := range clone.Grants {
		clone.Grants[i].Names = slices.Clone(clone.Grants[i].Names)
	}
	return &clone
}

// AddStockOut records that the nodes granted to a group fail until the given time. It never shortens a stock-out.
func (l *Ledger) AddStockOut(group string, until time.Time) {
	if l.StockOuts == nil {
		l.StockOuts = map[string]time.Time{}
	}
	if until.After(l.StockOuts[group]) {
		l.StockOuts[group] = until.UTC()
	}
}

// RemoveNames removes the given node names from the grants, and drops the grants that have none left.
func (l *Ledger) RemoveNames(names sets.Set[string]) {
	for i := range l.Grants {
		l.Grants[i].Names = slices.DeleteFunc(l.Grants[i].Names, names.Has)
	}
	l.Grants = slices.DeleteFunc(l.Grants, func(g Grant) bool { return len(g.Names) == 0 })
}
