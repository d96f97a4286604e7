package zone

import "k8s.io/apimachinery/pkg/util/validation"

// IsPluginName reports whether a plugin may be called that. The name goes into messages and metrics.
func IsPluginName(name string) bool {
	return len(validation.IsQualifiedName(name)) == 0
}
