// Package version says which build of a command this is.
package version

import "runtime/debug"

// release is set by the linker in release builds.
var release string

// String returns the release's name, or else the module's version.
func String() string {
	if info, ok := debug.ReadBuildInfo(); ok && release == "" {
		return info.Main.Version
	}
	return release
}
