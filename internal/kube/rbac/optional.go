// Package rbac describes the permissions that the provider can do without.
package rbac

import (
	"context"
	"sync"

	"k8s.io/klog/v2"
)

// Optional is a permission that an older deployment may not grant.
type Optional struct {
	// Permission names the verbs and the resource.
	Permission string
	// Without says what is lost.
	Without string

	once sync.Once
}

// Missing logs a warning, the first time only.
func (o *Optional) Missing(ctx context.Context) {
	o.once.Do(func() {
		klog.FromContext(ctx).Info("Warning: an RBAC permission is missing",
			"permission", o.Permission, "effect", o.Without)
	})
}
