// Package cnr has the types of Katalyst's CustomNodeResource. They are wire compatible with
// upstream's, whose module pins Kubernetes 1.24, and have no field that upstream lacks.
//
// +kubebuilder:object:generate=true
// +groupName=node.katalyst.kubewharf.io
// +versionName=v1alpha1
package cnr

// The object's place in the API.
const (
	Group      = "node.katalyst.kubewharf.io"
	Version    = "v1alpha1"
	APIVersion = Group + "/" + Version
	Kind       = "CustomNodeResource"
	Plural     = "customnoderesources"
)
