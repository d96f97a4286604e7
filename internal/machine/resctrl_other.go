//go:build !linux

package machine

import "github.com/numascout/numascout/kubelet"

// ReadResourceControl returns nil: only Linux has resctrl.
func ReadResourceControl() *kubelet.ResourceControl { return nil }
