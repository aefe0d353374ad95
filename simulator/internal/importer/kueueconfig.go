package importer

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/platforms/kueue"
)

// addKueueConfiguration keeps Kueue's Configuration, and reports whether the object is one or is its ConfigMap.
func (d *Dump) addKueueConfiguration(o *manifest.Object) (isKept bool, err error) {
	next, err := o.KueueConfiguration()
	if next == nil {
		return false, err
	}
	d.kueueConfiguration, err = kueue.OnlyConfiguration(d.kueueConfiguration, next)
	return true, err
}

// copyKueueConfiguration returns the dump's Configuration as a bare object, if it has one. It leaves out the commands
// by which MultiKueue reaches other clusters, which may hold credentials.
func (d *Dump) copyKueueConfiguration() ([]*copied, error) {
	if d.kueueConfiguration == nil {
		return nil, nil
	}
	object := &unstructured.Unstructured{}
	if err := object.UnmarshalJSON(d.kueueConfiguration.JSON); err != nil {
		return nil, err
	}
	unstructured.RemoveNestedField(object.Object, "multiKueue", "clusterProfile")
	return []*copied{{Unstructured: object}}, nil
}
