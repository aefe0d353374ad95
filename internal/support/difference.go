package support

import (
	"bytes"
	"slices"

	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/yamlfile"
)

// Difference says in what two versions of some input differ.
type Difference struct{ Simulated, Unplayed bool }

// Add adds another difference.
func (d *Difference) Add(other Difference) {
	d.Simulated = d.Simulated || other.Simulated
	d.Unplayed = d.Unplayed || other.Unplayed
}

// Compare compares two objects that were read from one document with different variables.
func (t Target) Compare(a, b *manifest.Object) (d Difference) {
	if bytes.Equal(a.JSON, b.JSON) {
		return d
	}
	ofA, ofB := t.check(a).scalars(), t.check(b).scalars()
	if len(ofA) != len(ofB) {
		return Difference{Simulated: true}
	}
	for i := range ofA {
		if ofA[i].text != ofB[i].text {
			isUnplayed := ofA[i].isUnplayed || ofB[i].isUnplayed
			d.Add(Difference{Simulated: !isUnplayed, Unplayed: isUnplayed})
		}
	}
	// The objects may differ in a key, or in the namespace that a step has put them in.
	d.Simulated = d.Simulated || !d.Unplayed
	return d
}

// scalar is one value of a document, with its variables filled in.
type scalar struct {
	text       string
	isUnplayed bool
}

func (o *object) scalars() (all []scalar) {
	var visit func(value *yamlfile.Document, isUnplayed bool)
	visit = func(value *yamlfile.Document, isUnplayed bool) {
		isUnplayed = isUnplayed || slices.Contains(o.unplayed, *value)
		items, isList := value.Items()
		if !isList && !value.IsMap() {
			all = append(all, scalar{o.Filled(value), isUnplayed})
		}
		for _, item := range items {
			visit(item, isUnplayed)
		}
		for _, nested := range value.Entries {
			visit(nested, isUnplayed)
		}
	}
	visit(o.Document(), false)
	return all
}
