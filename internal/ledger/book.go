// Package ledger keeps the record of open grants and removals in one ConfigMap,
// written by compare-and-swap.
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

// Ledger is the ledger's content at one version.
type Ledger struct {
	Grants   []Grant
	Removals []Removal
	// StockOuts holds until when each group's new nodes fail. Only the simulator writes it.
	StockOuts map[string]time.Time

	stored *corev1.ConfigMap // nil until the ledger exists
}

// Grant is nodes that may be made and do not all exist yet.
type Grant struct {
	Group string `json:"group"`
	// Count is how many were granted. Names holds those that are still to be made.
	Count int       `json:"count"`
	Names []string  `json:"names"`
	Time  time.Time `json:"time"`
	// AsOf is when the pods that justify the grant were read.
	AsOf time.Time `json:"asOf,omitzero"`
	// For is the zero value in a grant that an older release has written.
	For GroupDigest `json:"for,omitzero"`
	// Reserved is the value of the taint that the nodes start with, if any.
	Reserved string `json:"reserved,omitempty"`
	// OutOfStock is set for a grant that was made during a stock-out. Its nodes are never made.
	OutOfStock bool `json:"outOfStock,omitempty"`
}

// OutOfStock is the failure of the nodes of such a grant.
func OutOfStock() *nodegroup.Failure {
	return &nodegroup.Failure{Code: "OutOfStock", Message: "the group is out of stock", OutOfResources: true}
}

// GroupDigest is what a grant was checked for. It does not hold for any other tenant or node.
type GroupDigest struct {
	Tenant nodegroup.Tenant `json:"tenant,omitzero"`
	// Node is a digest of the group's backend, and of all that shapes its node.
	Node string `json:"node"`
}

// DigestOf describes a group as it is configured.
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

// Removal is a node that must go. It stays for a while after it is Done, so
// that a creator who acted on an older Book cannot leave the node behind.
type Removal struct {
	Group string `json:"group"`
	Name  string `json:"name,omitempty"`
	// Node is the Node's name, if that is not Name.
	Node string    `json:"node,omitempty"`
	Done time.Time `json:"done,omitzero"`
}

// Version changes with every write.
func (b *Ledger) Version() string {
	if b.stored == nil {
		return ""
	}
	return b.stored.ResourceVersion
}

// Clone returns a Book that can be changed and written in this one's place.
func (b *Ledger) Clone() *Ledger {
	clone := *b
	clone.Grants, clone.Removals = slices.Clone(b.Grants), slices.Clone(b.Removals)
	clone.StockOuts = maps.Clone(b.StockOuts)
	for i := range clone.Grants {
		clone.Grants[i].Names = slices.Clone(clone.Grants[i].Names)
	}
	return &clone
}

// StockOut makes the nodes that a group is granted fail, until a given time.
func (b *Ledger) StockOut(group string, until time.Time) {
	if b.StockOuts == nil {
		b.StockOuts = map[string]time.Time{}
	}
	if until.After(b.StockOuts[group]) {
		b.StockOuts[group] = until.UTC()
	}
}

// RemoveNames takes names off their grants, and drops the grants that have none left.
func (b *Ledger) RemoveNames(names sets.Set[string]) {
	for i := range b.Grants {
		b.Grants[i].Names = slices.DeleteFunc(b.Grants[i].Names, names.Has)
	}
	b.Grants = slices.DeleteFunc(b.Grants, func(g Grant) bool { return len(g.Names) == 0 })
}
