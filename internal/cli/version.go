package cli

import "runtime/debug"

// Version returns the version that the linker set in a release, or else the one that Go recorded.
func Version(linked string) string {
	if info, found := debug.ReadBuildInfo(); found && linked == "" {
		return info.Main.Version
	}
	return linked
}
