package machine

import (
	"io/fs"
	"os"

	"github.com/opencontainers/runc/libcontainer/intelrdt"

	"github.com/numascout/numascout/kubelet"
)

// ReadResourceControl asks the running system's resctrl what it can partition, and returns nil
// where resctrl is not mounted. runc takes no host root, and keeps its first answer for good.
func ReadResourceControl() *kubelet.ResourceControl {
	root, err := intelrdt.Root()
	if err != nil {
		return nil
	}
	return &kubelet.ResourceControl{
		CacheAllocation:           intelrdt.IsCATEnabled() || splitsCodeAndData(os.DirFS(root)),
		MemoryBandwidthAllocation: intelrdt.IsMBAEnabled(),
	}
}

// splitsCodeAndData reports whether resctrl is mounted with the option cdp. The kernel then offers
// cache allocation as L3CODE and L3DATA in place of L3 (its resctrl.rst), which runc overlooks.
func splitsCodeAndData(resctrl fs.FS) bool {
	_, err := fs.Stat(resctrl, "info/L3CODE")
	return err == nil
}
