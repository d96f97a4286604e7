package cgroup

import (
	"cmp"

	"github.com/numascout/numascout/kubelet"
)

// maxCachedSets bounds a setCache. Each change of the shared pool adds one.
const maxCachedSets = 2048

// setFiles is the paths of a cgroup's effective sets.
type setFiles struct{ cpus, mems string }

func (l layout) setFiles(folder string) setFiles {
	if l.v1 {
		return setFiles{folder + "/cpuset.effective_cpus", folder + "/cpuset.effective_mems"}
	}
	return setFiles{folder + "/cpuset.cpus.effective", folder + "/cpuset.mems.effective"}
}

// setPair points into a setCache, so that equal readings compare equal at once. A set that could
// not be read is nil.
type setPair struct{ cpus, mems *kubelet.IDSet }

func (p setPair) cgroup() (sets kubelet.ContainerCgroup) {
	if p.cpus != nil {
		sets.CPUs = *p.cpus
	}
	if p.mems != nil {
		sets.Mems = *p.mems
	}
	return sets
}

// setCache holds parsed lists by their text. Most containers have the same one, read after read.
type setCache map[string]*kubelet.IDSet

func (c setCache) readPair(kubepods tree, files setFiles) (setPair, error) {
	cpus, cpusErr := c.read(kubepods, files.cpus)
	mems, memsErr := c.read(kubepods, files.mems)
	return setPair{cpus, mems}, cmp.Or(cpusErr, memsErr)
}

func (c setCache) read(kubepods tree, file string) (*kubelet.IDSet, error) {
	text, err := kubepods.read(file)
	if err != nil {
		return nil, err
	}
	if set := c[string(text)]; set != nil {
		return set, nil
	}
	set, err := kubelet.ParseIDSet(string(text))
	if err != nil {
		return nil, err
	}
	if len(c) >= maxCachedSets {
		clear(c)
	}
	c[string(text)] = &set
	return &set, nil
}
