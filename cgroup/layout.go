package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
)

const (
	mount       = "sys/fs/cgroup"
	mountRemedy = "mount the host's /sys/fs/cgroup under the host root"
	// The search for kubepods gives up below this depth, or after this many cgroups.
	maxRootDepth = 6
	maxVisited   = 4096
)

// layout is where the pods' cgroups are.
type layout struct {
	v1 bool
	// kubepods is relative to a hierarchy, and the same in each.
	kubepods string
}

// folder returns the path of kubepods in the hierarchy of a controller.
func (l layout) folder(controller string) string {
	if l.v1 {
		return path.Join(mount, controller, l.kubepods)
	}
	return path.Join(mount, l.kubepods)
}

// cpuFolder allows for a v1 host that lacks the usual link from cpuacct to the joint hierarchy.
func (l layout) cpuFolder(host fs.FS) string {
	if _, err := fs.Stat(host, l.folder("cpuacct")); err != nil {
		return l.folder("cpu,cpuacct")
	}
	return l.folder("cpuacct")
}

// locate finds kubepods under any cgroup root. The shallowest wins, since deeper ones belong to
// nested kubelets; among equals the fullest does, since a change of driver leaves one behind.
func locate(host fs.FS) (layout, error) {
	_, unified := fs.Stat(host, mount+"/cgroup.controllers")
	_, split := fs.Stat(host, mount+"/cpuset")
	found := layout{v1: unified != nil && split == nil}
	top := portableTree{host, found.folder("cpuset")}
	if _, err := top.children("."); err != nil {
		return layout{}, fmt.Errorf("reading cgroups: %w: %s", err, mountRemedy)
	}
	level, visited, mostPods := []string{"."}, 0, -1
	for depth := 0; depth < maxRootDepth && mostPods < 0; depth++ {
		var next []string
		for _, parent := range level[:min(len(level), maxVisited-visited)] {
			visited++
			names, _ := top.children(parent) // others' cgroups come and go
			for _, name := range names {
				child := path.Join(parent, name)
				next = append(next, child)
				if !isKubepods(name) {
					continue
				}
				pods, _, err := listPods(portableTree{host, path.Join(top.root, child)})
				if err != nil {
					return layout{}, err
				} else if len(pods) > mostPods {
					found.kubepods, mostPods = child, len(pods)
				}
			}
		}
		level = next
	}
	if mostPods < 0 {
		return layout{}, errors.New("reading cgroups: there is no kubepods cgroup in " + top.root +
			": " + mountRemedy + ", and run the kubelet with cgroupsPerQOS")
	}
	return found, nil
}

// podFolder is a pod's cgroup. Its path is relative to kubepods.
type podFolder struct{ uid, path string }

// listPods returns all pods and QoS classes, or an error: a part would pass for pods that have gone.
func listPods(kubepods tree) (pods []podFolder, classes []string, err error) {
	folders := []string{"."}
	for i := 0; i < len(folders); i++ {
		names, err := kubepods.children(folders[i])
		if err != nil {
			return nil, nil, fmt.Errorf("listing the pods' cgroups: %w: %s", err, mountRemedy)
		}
		for _, name := range names {
			if uid := podUID(name); uid != "" {
				pods = append(pods, podFolder{uid, path.Join(folders[i], name)})
			} else if i == 0 && isQoSClass(name) {
				folders = append(folders, name)
			}
		}
	}
	return pods, folders[1:], nil
}
