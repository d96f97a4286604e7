package kubelet

import "strings"

// IsPseudoDevice reports whether the resource only grants the use of a service of the kernel or the host, such as
// /dev/kvm. There is no hardware behind it that could be near or far. A device plugin cannot say so: it names no NUMA
// node for these, and so do many plugins of real hardware. So we go by the name, under any domain, since generic device
// plugins let the operator choose that.
func (r Resource) IsPseudoDevice() bool {
	domain, name, isExtended := strings.Cut(string(r), "/")
	if !isExtended {
		return false
	}
	// smarter-device-manager spells /dev/net/tun as net_tun.
	switch name {
	case "kvm", "mshv", "tun", "net_tun", "vhost-net", "vhost-vsock", "vsock", "fuse", "iommufd":
		return true
	case "sev", "tdx", "pr-helper":
		return domain == "devices.kubevirt.io"
	default:
		return false
	}
}
