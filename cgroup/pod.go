package cgroup

import (
	"cmp"
	"errors"
	"io/fs"
	"path"
	"slices"

	"github.com/numascout/numascout/internal/hoststate"
	"github.com/numascout/numascout/kubelet"
)

// Reading every container's cpuset is most of an idle agent's work, so this file takes three
// shortcuts. Each says what BenchmarkIdleMinute costs without it, at 110 pods.

// innerDir is where crun confines a container's processes under the systemd driver, whichever runtime calls it.
const innerDir = "/container"

// childDir is where CRI-O puts the exclusive CPUs of a container that has shared CPUs too. It lies below the cgroup
// that has the container's processes. If CRI-O makes it an isolated partition, the kernel takes its CPUs out of the
// effective set of every cgroup above it.
const childDir = "/cgroup-child"

// pod is what a Reader remembers of a pod's cgroup.
type pod struct {
	podDir
	// subdirs counts all cgroups in the pod's. Not all of them are containers.
	subdirs    int
	containers []container
	cgroup     hoststate.PodCgroup
	// ended has the ids of the containers that the latest sample found without a process.
	ended []string
	// endedChanged is set until cgroup has been brought in line with ended.
	endedChanged bool
}

// container is the cgroup of a container or a sandbox.
type container struct {
	id    string
	path  string
	files setFiles
	// innerFiles is those of innerDir.
	innerFiles setFiles
	// noInner is set once the container has been seen to run without innerDir.
	noInner bool
	// noChild is like noInner, for childDir.
	noChild   bool
	sets      setPair
	isRunning bool
	isSandbox bool
}

// markContainers takes every cgroup that is not a running container's for a sandbox. It marks none
// unless all running containers were found, because the pod's status may be behind the kernel.
//
// Shortcut: a sandbox is read only when its pod is listed. Reading it always takes 1.4 times the CPU.
func (p *pod) markContainers(running []string) {
	found := 0
	for i := range p.containers {
		c := &p.containers[i]
		c.isRunning = slices.Contains(running, c.id)
		if c.isRunning {
			found++
		}
	}
	allFound := found > 0 && found == len(running)
	for i, c := range p.containers {
		p.containers[i].isSandbox = allFound && !c.isRunning
	}
}

// refresh reads the pod's containers and reports whether anything changed.
//
// Shortcut: the pod's directory is listed again only if its number of subdirectories has changed or
// a container cannot be read. Listing it always takes twice the CPU.
func (p *pod) refresh(kubepods tree, layout layout, cache setCache) bool {
	var changed, complete bool
	if kubepods.hasChildren(p.path, p.subdirs) {
		changed, complete = p.readSets(kubepods, cache)
	}
	if !complete {
		before := p.containers
		p.list(kubepods, layout)
		p.readSets(kubepods, cache)
		changed = changed || !slices.EqualFunc(before, p.containers, func(a, b container) bool {
			return a.id == b.id && a.sets == b.sets
		})
	}
	changed = changed || p.endedChanged
	p.endedChanged = false
	if changed {
		p.cgroup = p.newCgroup()
	}
	return changed
}

func (p *pod) setEnded(ids []string) {
	p.endedChanged = p.endedChanged || !slices.Equal(p.ended, ids)
	p.ended = ids
}

// newCgroup leaves out the containers that have ended. A runtime that is stuck can keep such a cgroup for many minutes,
// and report the container as running. The kubelet cannot update its sets any more, and nothing runs on them.
func (p *pod) newCgroup() hoststate.PodCgroup {
	if len(p.containers) == 0 {
		return hoststate.PodCgroup{}
	}
	byID := make(map[string]hoststate.ContainerCgroup, len(p.containers))
	for _, c := range p.containers {
		if !slices.Contains(p.ended, c.id) {
			byID[c.id] = c.sets.cgroup()
		}
	}
	return hoststate.PodCgroup{Containers: byID}
}

// list finds the pod's containers. A pod that cannot be listed has none, but still exists.
func (p *pod) list(kubepods tree, layout layout) {
	names, _ := kubepods.children(p.path)
	p.subdirs = len(names)
	p.containers = nil
	for _, name := range names {
		id := containerID(name)
		if id == "" {
			continue
		}
		dir := path.Join(p.path, name)
		p.containers = append(p.containers, container{
			id:         id,
			path:       dir,
			files:      layout.setFiles(dir),
			innerFiles: layout.setFiles(dir + innerDir),
		})
	}
}

// readSets reports whether any container's sets changed, and whether all of them could be read.
func (p *pod) readSets(kubepods tree, cache setCache) (changed, complete bool) {
	complete = true
	for i := range p.containers {
		c := &p.containers[i]
		if c.isSandbox {
			continue
		}
		var sets setPair
		if !c.noInner {
			var err error
			sets, err = cache.readPair(kubepods, c.innerFiles)
			c.noInner = c.isRunning && errors.Is(err, fs.ErrNotExist)
		}
		hasInner := sets.cpus != nil
		if !hasInner {
			var err error
			sets, err = cache.readPair(kubepods, c.files)
			complete = complete && err == nil
		}
		if !c.noChild {
			var err error
			sets.childCPUs, err = cache.read(kubepods, c.childCPUsFile(hasInner))
			c.noChild = c.isRunning && errors.Is(err, fs.ErrNotExist)
		}
		changed = changed || sets != c.sets
		c.sets = sets
	}
	return changed, complete
}

func (c *container) childCPUsFile(hasInner bool) string {
	dir := c.path
	if hasInner {
		dir += innerDir
	}
	// cgroup v1 has no partitions, so there the container's own set is complete.
	return dir + childDir + "/cpuset.cpus.effective"
}

// setFiles is the paths of a cgroup's effective sets.
type setFiles struct{ cpus, mems string }

func (l layout) setFiles(dir string) setFiles {
	if l.v1 {
		return setFiles{dir + "/cpuset.effective_cpus", dir + "/cpuset.effective_mems"}
	}
	return setFiles{dir + "/cpuset.cpus.effective", dir + "/cpuset.mems.effective"}
}

// setPair points into a setCache, so that two readings can be compared with ==. A set that could
// not be read is nil.
type setPair struct {
	cpus, mems *kubelet.IDSet
	// childCPUs is the CPUs of a container's childDir.
	childCPUs *kubelet.IDSet
}

func (p setPair) cgroup() (sets hoststate.ContainerCgroup) {
	if p.cpus != nil {
		sets.CPUs = *p.cpus
	}
	if p.childCPUs != nil {
		sets.CPUs = sets.CPUs.Union(*p.childCPUs)
	}
	if p.mems != nil {
		sets.Mems = *p.mems
	}
	return sets
}

// setCache holds parsed lists of ids by their text.
//
// Shortcut: most containers have the same list, reading after reading, so it is parsed once. Parsing
// it always takes 1.5 times the CPU and allocates five times the memory.
type setCache map[string]*kubelet.IDSet

// maxCachedSets bounds a setCache, to which each change of the shared pool adds an entry.
const maxCachedSets = 2048

func (c setCache) readPair(kubepods tree, files setFiles) (setPair, error) {
	cpus, cpusErr := c.read(kubepods, files.cpus)
	mems, memsErr := c.read(kubepods, files.mems)
	return setPair{cpus: cpus, mems: mems}, cmp.Or(cpusErr, memsErr)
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
