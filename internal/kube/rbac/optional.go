// Package rbac warns of missing RBAC permissions that the provider can run without.
package rbac

import (
	"context"
	"sync"

	"k8s.io/klog/v2"
)

// Optional is a permission that the provider can run without, and that an older deployment may not grant.
type Optional struct {
	// Permission names the verbs and the resource.
	Permission string
	// Without says what is lost if the permission is missing.
	Without string

	once sync.Once
}

// Missing logs a warning that the permission is missing. Later calls do nothing.
func (o *Optional) Missing(ctx context.Context) {
	o.once.Do(func() {
		klog.FromContext(ctx).Info("Warning: an RBAC permission is missing",
			"permission", o.Permission, "effect", o.Without)
	})
}
