//go:build !linux

package machine

import "github.com/numascout/numascout/topology/model"

// ReadResourceControl returns nil: only Linux has resctrl.
func ReadResourceControl() *model.ResourceControl { return nil }
