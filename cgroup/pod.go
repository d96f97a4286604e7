package cgroup

import (
	"path"
	"slices"
	"strings"

	"github.com/numascout/numascout/kubelet"
)

// pod is what a Reader remembers of a pod's cgroup.
type pod struct {
	podFolder
	// children counts all subfolders, and leaves has those that are containers.
	children int
	leaves   []leaf
	cgroup   kubelet.PodCgroup
}

// leaf is a container's cgroup.
type leaf struct {
	id, path string
	// inner is set for CRI-O, whose default runtime, crun, confines the processes one level down.
	outer, inner setFiles
	sets         setPair
	// skipped marks a sandbox.
	skipped bool
}

// focus skips all leaves but the running containers, provided that each of those is a leaf.
func (p *pod) focus(running []string) {
	found := 0
	for _, leaf := range p.leaves {
		if slices.Contains(running, leaf.id) {
			found++
		}
	}
	for i, leaf := range p.leaves {
		p.leaves[i].skipped = found > 0 && found == len(running) && !slices.Contains(running, leaf.id)
	}
}

// refresh reads the pod's containers and reports whether anything changed. The listing, which
// costs as much as several files, is reused while the count stands and every leaf is still there.
func (p *pod) refresh(kubepods tree, layout layout, cache setCache) (changed bool) {
	complete := false
	if kubepods.hasChildren(p.path, p.children) {
		changed, complete = p.readLeaves(kubepods, cache)
	}
	if !complete {
		p.list(kubepods, layout)
		p.readLeaves(kubepods, cache)
	} else if !changed {
		return false
	}
	var fresh kubelet.PodCgroup
	same := len(p.leaves) == len(p.cgroup.Containers)
	for _, leaf := range p.leaves {
		if fresh.Containers == nil {
			fresh.Containers = make(map[string]kubelet.ContainerCgroup, len(p.leaves))
		}
		now := leaf.sets.cgroup()
		before, known := p.cgroup.Containers[leaf.id]
		same = same && known && now.CPUs.Equal(before.CPUs) && now.Mems.Equal(before.Mems)
		fresh.Containers[leaf.id] = now
	}
	p.cgroup = fresh
	return !same
}

// list leaves a pod that can't be listed without containers. The pod itself still counts as there.
func (p *pod) list(kubepods tree, layout layout) {
	names, _ := kubepods.children(p.path)
	p.children, p.leaves = len(names), nil
	for _, name := range names {
		if id := containerID(name); id != "" {
			found := leaf{id: id, path: path.Join(p.path, name)}
			found.outer = layout.setFiles(found.path)
			if strings.HasPrefix(name, "crio-") {
				found.inner = layout.setFiles(found.path + "/container")
			}
			p.leaves = append(p.leaves, found)
		}
	}
}

func (p *pod) readLeaves(kubepods tree, cache setCache) (changed, complete bool) {
	complete = true
	for i := range p.leaves {
		leaf := &p.leaves[i]
		if leaf.skipped {
			continue
		}
		var sets setPair
		if leaf.inner != (setFiles{}) {
			sets, _ = cache.readPair(kubepods, leaf.inner)
		}
		if sets.cpus == nil {
			var err error
			sets, err = cache.readPair(kubepods, leaf.outer)
			complete = complete && err == nil
		}
		changed = changed || sets != leaf.sets
		leaf.sets = sets
	}
	return changed, complete
}
