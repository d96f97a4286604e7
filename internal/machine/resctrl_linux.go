package machine

import (
	"github.com/opencontainers/runc/libcontainer/intelrdt"

	"github.com/numascout/numascout/kubelet"
)

// ReadResourceControl asks the running system's resctrl what it can partition, and returns nil
// where resctrl is not mounted. runc takes no host root, and keeps its first answer for good.
func ReadResourceControl() *kubelet.ResourceControl {
	if _, err := intelrdt.Root(); err != nil {
		return nil
	}
	return &kubelet.ResourceControl{
		CacheAllocation:           intelrdt.IsCATEnabled(),
		MemoryBandwidthAllocation: intelrdt.IsMBAEnabled(),
	}
}
