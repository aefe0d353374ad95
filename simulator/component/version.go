package component

import (
	"runtime/debug"
	_ "unsafe" // for go:linkname

	"k8s.io/component-base/version"
)

// gitVersion is the version that the Kubernetes components report. They expect the linker to set it, which go install
// does not do, and kubectl cannot parse the default.
//
//go:linkname gitVersion k8s.io/component-base/version.gitVersion
var gitVersion string

// stampVersion sets gitVersion to the version of the k8s.io/kubernetes module that is linked in.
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
