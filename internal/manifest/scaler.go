package manifest

import (
	"github.com/quotamark/quotamark/internal/platforms/scaling"
	"github.com/quotamark/quotamark/internal/yamlfile"
)

// ScalingKey returns the key by which scalers know the object.
func (o *Object) ScalingKey() scaling.Key {
	return scaling.Key{Group: o.Group, Kind: o.Kind, Namespace: o.Namespace, Name: o.Name}
}

// Scaler reads a HorizontalPodAutoscaler or a ScaledObject. It returns nil and no error for another kind, and for a
// scaler whose kind of target is not simulated.
func (o *Object) Scaler() (*scaling.Scaler, error) {
	if !scaling.IsScaler(o.GroupVersionKind) {
		return nil, nil
	}
	object, err := yamlfile.Decode[scaling.Object](o.document, knownFieldsOnly(o.vars, o.Dumped))
	if err != nil {
		return nil, err
	}
	s := object.Scaler(o.ScalingKey())
	switch {
	case !s.Target.IsScalable():
		return nil, nil
	case !s.HasValidRange():
		const format = "want a minimum of 0 or more, and a maximum of at least 1 and the minimum; got %d and %d"
		return nil, o.Errorf("spec", format, s.Min, s.Max)
	}
	return s, nil
}
