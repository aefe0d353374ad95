package cli

import (
	"runtime/debug"
	"strings"
)

// version is set at build time, with the linker's -X flag.
var version string

// Version returns the version set at build time, or else the module's version, or else "devel".
func Version() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") {
		return info.Main.Version
	}
	return "devel"
}
