package ledger

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"
)

const (
	// currentVersion is the format that is written. It stores consecutive names as runs.
	currentVersion = "quotamark/v2"
	// firstVersion is the format of earlier releases, which is read only as a migration. It lists each name and each
	// removal by itself. That is also valid in currentVersion, so it is decoded in the same way, and the next write
	// converts it.
	firstVersion = "quotamark/v1"
)

// document is the JSON form of a Ledger.
type document struct {
	APIVersion string               `json:"apiVersion"`
	Grants     []Grant              `json:"grants,omitempty"`
	Removals   []storedRemoval      `json:"removals,omitempty"`
	Holds      []Hold               `json:"holds,omitempty"`
	StockOuts  map[string]time.Time `json:"stockOuts,omitempty"`
}

// storedRemoval is one Removal or, with Names, several that differ only in name.
type storedRemoval struct {
	Removal
	Names []string `json:"names,omitempty"`
}

// nameCount returns how many node names the grants and the removals hold.
func (l *Ledger) nameCount() int {
	count := len(l.Removals)
	for _, grant := range l.Grants {
		count += len(grant.Names)
	}
	return count
}

// encode returns the ledger as JSON in the current format, whatever its size.
func (l *Ledger) encode() ([]byte, error) { return json.Marshal(l.compact()) }

// compact converts the ledger to its stored form. It merges the removals that share a group and a completion time,
// except those that name a Node, and compresses consecutive names into runs.
func (l *Ledger) compact() document {
	d := document{APIVersion: currentVersion, Grants: slices.Clone(l.Grants), Holds: l.Holds, StockOuts: l.StockOuts}
	for i := range d.Grants {
		d.Grants[i].Names = compress(d.Grants[i].Names)
	}
	type batch struct {
		group string
		done  time.Time
	}
	index := map[batch]int{}
	for _, removal := range l.Removals {
		if removal.Node != "" {
			d.Removals = append(d.Removals, storedRemoval{Removal: removal})
			continue
		}
		key := batch{removal.Group, removal.Done.UTC()}
		if _, known := index[key]; !known {
			index[key] = len(d.Removals)
			d.Removals = append(d.Removals, storedRemoval{Removal: Removal{Group: key.group, Done: key.done}})
		}
		d.Removals[index[key]].Names = append(d.Removals[index[key]].Names, removal.Name)
	}
	for i := range d.Removals {
		d.Removals[i].Names = compress(d.Removals[i].Names)
	}
	return d
}

// decode fills an empty Ledger from JSON in either format. A document without an apiVersion is read as firstVersion.
func (l *Ledger) decode(data []byte) error {
	d := document{APIVersion: firstVersion}
	if err := json.Unmarshal(data, &d); err != nil {
		return err
	}
	if d.APIVersion != firstVersion && d.APIVersion != currentVersion {
		return fmt.Errorf("apiVersion is %q, and this release reads %s and %s",
			d.APIVersion, firstVersion, currentVersion)
	}
	l.StockOuts = d.StockOuts
	l.Holds = d.Holds
	for i, hold := range d.Holds {
		if hold.Size < 0 || hold.Size > maxHeldSize {
			return fmt.Errorf("holds[%d].size: %d is not between 0 and %d", i, hold.Size, maxHeldSize)
		}
	}
	// The budget keeps a corrupt run from exhausting memory.
	nameBudget := 2 * maxNames
	for i, grant := range d.Grants {
		var err error
		grant.Names, err = expand(grant.Names, &nameBudget)
		if err != nil {
			return fmt.Errorf("grants[%d].names: %w", i, err)
		}
		l.Grants = append(l.Grants, grant)
	}
	for i, stored := range d.Removals {
		names, err := expand(stored.Names, &nameBudget)
		if err != nil {
			return fmt.Errorf("removals[%d].names: %w", i, err)
		}
		if stored.Name != "" {
			l.Removals = append(l.Removals, stored.Removal)
		}
		for _, name := range names {
			l.Removals = append(l.Removals, Removal{Group: stored.Group, Name: name, Done: stored.Done})
		}
	}
	return nil
}
