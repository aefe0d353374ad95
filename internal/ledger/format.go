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
	// firstVersion lists each name and each removal by itself. That is also valid in currentVersion, so a ledger
	// of this version is read in the same way, and migrates with its next write.
	firstVersion = "quotamark/v1"
)

// document is a Book as it is stored.
type document struct {
	APIVersion string               `json:"apiVersion"`
	Grants     []Grant              `json:"grants,omitempty"`
	Removals   []storedRemoval      `json:"removals,omitempty"`
	StockOuts  map[string]time.Time `json:"stockOuts,omitempty"`
}

// storedRemoval is one Removal or, with Names, several that differ only in name.
type storedRemoval struct {
	Removal
	Names []string `json:"names,omitempty"`
}

func (b *Ledger) names() int {
	count := len(b.Removals)
	for _, grant := range b.Grants {
		count += len(grant.Names)
	}
	return count
}

func (b *Ledger) encode() ([]byte, error) { return json.Marshal(b.compact()) }

func (b *Ledger) compact() document {
	d := document{APIVersion: currentVersion, Grants: slices.Clone(b.Grants), StockOuts: b.StockOuts}
	for i := range d.Grants {
		d.Grants[i].Names = compress(d.Grants[i].Names)
	}
	type batch struct {
		group string
		done  time.Time
	}
	index := map[batch]int{}
	for _, removal := range b.Removals {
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

func (b *Ledger) decode(data []byte) error {
	d := document{APIVersion: firstVersion}
	if err := json.Unmarshal(data, &d); err != nil {
		return err
	}
	if d.APIVersion != firstVersion && d.APIVersion != currentVersion {
		return fmt.Errorf("apiVersion is %q, and this release reads %s and %s",
			d.APIVersion, firstVersion, currentVersion)
	}
	b.StockOuts = d.StockOuts
	left := 2 * maxNames
	for i, grant := range d.Grants {
		var err error
		if grant.Names, err = expand(grant.Names, &left); err != nil {
			return fmt.Errorf("grants[%d].names: %w", i, err)
		}
		b.Grants = append(b.Grants, grant)
	}
	for i, stored := range d.Removals {
		names, err := expand(stored.Names, &left)
		if err != nil {
			return fmt.Errorf("removals[%d].names: %w", i, err)
		}
		if stored.Name != "" {
			b.Removals = append(b.Removals, stored.Removal)
		}
		for _, name := range names {
			b.Removals = append(b.Removals, Removal{Group: stored.Group, Name: name, Done: stored.Done})
		}
	}
	return nil
}
