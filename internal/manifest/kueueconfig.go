package manifest

import (
	"github.com/quotamark/quotamark/internal/platforms/kueue"
	"github.com/quotamark/quotamark/internal/yamlfile"
)

// KueueConfiguration reads the object as Kueue's Configuration, bare or in its ConfigMap. It returns nil and no error
// for any other object.
func (o *Object) KueueConfiguration() (*kueue.Configuration, error) {
	if o.Kind != "ConfigMap" && !kueue.ConfigurationKind.Is(o.GroupVersionKind) {
		return nil, nil
	}
	return kueue.ReadConfiguration(o.document, yamlfile.Options{Vars: o.vars, Literal: o.Dumped})
}

// FromKueueConfiguration returns a Configuration that was read from a file as a bare object.
func FromKueueConfiguration(c *kueue.Configuration) *Object {
	return &Object{GroupVersionKind: c.GroupVersionKind(), Name: "kueue", JSON: c.JSON, document: c.Document}
}
