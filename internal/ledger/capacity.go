package ledger

import (
	"encoding/json"
	"slices"
)

// A ConfigMap holds 1 MiB, which these limits divide.
const (
	// maxBytes is the encoded size above which finished removals are dropped.
	maxBytes = 1000 << 10
	// maxOpenBytes is the space for grants and open removals. The rest is for what the leader adds while it carries
	// them out, and for finished removals.
	maxOpenBytes = 700 << 10
	// maxGrantBytes is an upper bound on the encoded size of a new grant.
	maxGrantBytes = 512
	// maxNames is the maximum number of node names, which bounds a Ledger's memory.
	maxNames = 1_000_000
)

// Capacity is the space that is left in a Ledger. The more open entries a group has, the sooner it must wait, so that
// one group's backlog leaves space for the others.
type Capacity struct {
	freeBytes, freeNames int
	// used is the encoded size of each group's grants and open removals, in bytes.
	used map[string]int
}

// Capacity measures the space that is left. The bytes of finished removals count as free, since they can be dropped.
func (l *Ledger) Capacity() Capacity {
	c := Capacity{freeBytes: maxOpenBytes, freeNames: maxNames - l.nameCount(), used: map[string]int{}}
	add := func(group string, entry []byte) {
		c.used[group] += len(entry) + 1
		c.freeBytes -= len(entry) + 1
	}
	d := l.compact()
	for _, grant := range d.Grants {
		entry, _ := json.Marshal(grant) // these types always marshal
		add(grant.Group, entry)
	}
	for _, hold := range d.Holds {
		entry, _ := json.Marshal(hold)
		add(hold.Group, entry)
	}
	for _, removal := range d.Removals {
		if removal.Done.IsZero() {
			entry, _ := json.Marshal(removal)
			add(removal.Group, entry)
		}
	}
	return c
}

// MaxGrantSize returns the size of the largest grant that can be recorded for a group, which is an eighth of the free
// names. It returns 0 once the group's open entries take about an eighth as many bytes as are free.
func (c Capacity) MaxGrantSize(group string) int {
	if 8*c.used[group]+maxGrantBytes > c.freeBytes {
		return 0
	}
	return max(c.freeNames/8, 0)
}

// AllowsRemovals reports whether a group's new removals, which would leave the capacity next, may be recorded. They may
// if they take no extra space, or if the group then uses no more bytes than remain free.
func (c Capacity) AllowsRemovals(group string, next Capacity) bool {
	return next.freeBytes >= c.freeBytes || next.used[group] <= next.freeBytes
}

// encodeToFit encodes the ledger. If it exceeds maxBytes or maxNames, the finished removals are first dropped from l.
func (l *Ledger) encodeToFit() ([]byte, error) {
	data, err := l.encode()
	if err != nil || (len(data) <= maxBytes && l.nameCount() <= maxNames) {
		return data, err
	}
	l.Removals = slices.DeleteFunc(l.Removals, func(removal Removal) bool { return !removal.Done.IsZero() })
	return l.encode()
}
