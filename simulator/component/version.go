package component

import (
	"runtime/debug"
	_ "unsafe" // for go:linkname

	"k8s.io/component-base/version"
)

// Kubernetes expects the linker to set this, which go install does not do. Left
// alone, it is a version that kubectl cannot parse.
//
//go:linkname gitVersion k8s.io/component-base/version.gitVersion
var gitVersion string

func stampVersion() {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return
	}
	for _, module := range info.Deps {
		if module.Path == "k8s.io/kubernetes" {
			gitVersion = module.Version
			_ = version.SetDynamicVersion(gitVersion) // fails only if it differs from gitVersion
		}
	}
}
