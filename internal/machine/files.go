package machine

import (
	"io"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/numascout/numascout/kubelet"
)

const (
	cpuDir  = "sys/devices/system/cpu"
	nodeDir = "sys/devices/system/node"
	pciDir  = "sys/bus/pci/devices"
	// maxFileBytes is the largest page, which an attribute does not exceed.
	maxFileBytes = 64 << 10
)

// files reads sysfs attributes. What can't be read is empty.
type files struct{ host fs.FS }

func (f files) text(name string) string {
	file, err := f.host.Open(name)
	if err != nil {
		return ""
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil || len(data) > maxFileBytes {
		return ""
	}
	// tar pads a live sysfs file with NULs to its nominal size.
	return strings.Trim(string(data), " \t\r\n\x00")
}

func (f files) number(name string) (value int, known bool) {
	parsed, err := strconv.ParseInt(f.text(name), 10, 32)
	return int(parsed), err == nil
}

// linkName returns the last element of a link's target, which need not exist.
func (f files) linkName(name string) string {
	target, err := fs.ReadLink(f.host, name)
	if err != nil {
		return ""
	}
	return path.Base(target)
}

func (f files) names(dir string) (names []string) {
	entries, _ := fs.ReadDir(f.host, dir)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// numbered returns, ascending, each N for which the directory has an entry <prefix>N.
func (f files) numbered(dir, prefix string) (ids []int) {
	for _, name := range f.names(dir) {
		id, err := strconv.Atoi(strings.TrimPrefix(name, prefix))
		if err == nil && id >= 0 && id <= kubelet.MaxID && name == prefix+strconv.Itoa(id) {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}

// cpus reads a set that the kernel gives as a list, and old kernels only as a mask.
func (f files) cpus(listFile, maskFile string) kubelet.IDSet {
	if set, err := kubelet.ParseIDSet(f.text(listFile)); err == nil && !set.IsEmpty() {
		return set
	}
	return kubelet.IDsOfMask(f.text(maskFile))
}
