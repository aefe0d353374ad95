package ledger

import (
	"encoding/json"
	"slices"
)

// A ConfigMap holds 1 MiB. Open work may take openBytes of it. The rest is for
// what the leader adds as it goes, and for finished removals, which can be dropped.
const (
	maxBytes  = 1000 << 10
	openBytes = 700 << 10
	// grantBytes is more than any new grant takes.
	grantBytes = 512
	// maxNames bounds the memory that a Book takes.
	maxNames = 1_000_000
)

// Capacity says what more a Book can take. The more a group has open, the sooner it
// must wait, so that one group's backlog leaves room for the others.
type Capacity struct {
	freeBytes, freeNames int
	used                 map[string]int
}

// Capacity does not count the bytes of finished removals, which can be dropped.
func (b *Ledger) Capacity() Capacity {
	r := Capacity{freeBytes: openBytes, freeNames: maxNames - b.names(), used: map[string]int{}}
	add := func(group string, entry []byte) {
		r.used[group] += len(entry) + 1
		r.freeBytes -= len(entry) + 1
	}
	d := b.compact()
	for _, grant := range d.Grants {
		entry, _ := json.Marshal(grant) // these types always marshal
		add(grant.Group, entry)
	}
	for _, removal := range d.Removals {
		if removal.Done.IsZero() {
			entry, _ := json.Marshal(removal)
			add(removal.Group, entry)
		}
	}
	return r
}

// Nodes is the largest grant that a group can have recorded.
func (r Capacity) Nodes(group string) int {
	if 8*r.used[group]+grantBytes > r.freeBytes {
		return 0
	}
	return max(r.freeNames/8, 0)
}

// Allows reports whether a group's removals may take a Book from this Room to the next.
func (r Capacity) Allows(group string, next Capacity) bool {
	return next.freeBytes >= r.freeBytes || next.used[group] <= next.freeBytes
}

// encodeWithin drops the finished removals if they are what does not fit.
func (b *Ledger) encodeWithin() ([]byte, error) {
	data, err := b.encode()
	if err != nil || (len(data) <= maxBytes && b.names() <= maxNames) {
		return data, err
	}
	b.Removals = slices.DeleteFunc(b.Removals, func(r Removal) bool { return !r.Done.IsZero() })
	return b.encode()
}
