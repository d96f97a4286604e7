// Package reporterplugin is the gRPC protocol of reporter plugins. It is wire compatible with
// Katalyst's.
package reporterplugin

// What a plugin says of itself when it registers.
const (
	PluginType = "ReporterPlugin"
	Version    = "v1alpha1"
)

// DefaultDirectory is where Katalyst's plugins put their sockets.
const DefaultDirectory = "/var/lib/katalyst/plugin-socks"
