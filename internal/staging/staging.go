//go:build staging

// Package staging is never built. k8s.io/kubernetes requires its staging modules at v0.0.0, which does
// not exist, so go.mod must name a real version of each. go mod tidy keeps only those that are imported.
package staging

import _ "k8s.io/sample-apiserver/pkg/apis/wardle"
