// Package cgroup reads what the kernel allows the pods and what they use, on cgroup v1 and v2,
// under both of the kubelet's drivers and any cgroup root. It never writes.
package cgroup

import (
	"io/fs"
	"path"
	"sync"

	"github.com/numascout/numascout/kubelet"
)

// Reader reads the cgroups of a host that holds sys/fs/cgroup. It remembers where things are, so
// keep one for the life of the process. It is safe for concurrent use.
type Reader struct {
	host fs.FS

	mutex   sync.Mutex
	layout  layout // zero until kubepods is found
	classes []string
	pods    map[string]*pod     // by path
	running map[string][]string // container ids, by pod UID
	sets    setCache
	last    *kubelet.Cgroups
	// fresh is set while no Sample has used what the latest Read found.
	fresh bool
}

// NewReader returns a Reader, without reading anything yet.
func NewReader(host fs.FS) *Reader { return &Reader{host: host, sets: setCache{}} }

// SetPods tells the Reader which containers run, and so halves its work: in a pod where it finds
// them all, it reads the other cgroups, which are sandboxes, only once and does not sample them.
func (r *Reader) SetPods(pods []kubelet.Pod) {
	running := make(map[string][]string, len(pods))
	for _, pod := range pods {
		for _, containers := range [][]kubelet.Container{pod.Containers, pod.Ephemeral} {
			for _, container := range containers {
				if container.Running {
					running[pod.KubeletUID] = append(running[pod.KubeletUID], container.ID)
				}
			}
		}
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.running = running
}

// Read returns the effective sets of kubepods and of every container. A pod is absent only if its
// cgroup is. While nothing changes, Read returns the same pointer.
func (r *Reader) Read() (*kubelet.Cgroups, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.read()
}

func (r *Reader) read() (*kubelet.Cgroups, error) {
	kubepods, folders, err := r.open()
	if r.fresh = err == nil; err != nil {
		return nil, err
	}
	defer kubepods.close()
	// Without the cpuset controller the sets are empty, and which pods exist is still known.
	sets, _ := r.sets.readPair(kubepods, r.layout.setFiles("."))
	allowed := sets.cgroup()
	changed := r.last == nil || len(folders) != len(r.pods) || !allowed.CPUs.Equal(r.last.CPUs) || !allowed.Mems.Equal(r.last.Mems)
	pods := make(map[string]*pod, len(folders))
	for _, folder := range folders {
		known := r.pods[folder.path]
		if known == nil {
			known, changed = &pod{podFolder: folder}, true
		}
		known.focus(r.running[folder.uid])
		changed = known.refresh(kubepods, r.layout, r.sets) || changed
		pods[folder.path] = known
	}
	r.pods = pods
	if changed {
		r.last = &kubelet.Cgroups{CPUs: allowed.CPUs, Mems: allowed.Mems, Pods: make(map[string]kubelet.PodCgroup, len(pods))}
		for _, folder := range folders {
			r.last.Pods[folder.uid] = pods[folder.path].cgroup
		}
	}
	return r.last, nil
}

// WatchPaths returns the folders, relative to the host, in which pods' cgroups come and go. It is
// empty while kubepods can't be read.
func (r *Reader) WatchPaths() []string {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if len(r.classes) == 0 { // or else the latest listing has them
		kubepods, _, err := r.open()
		if err != nil {
			return nil
		}
		kubepods.close()
	}
	paths := []string{r.layout.folder("cpuset")}
	for _, class := range r.classes {
		paths = append(paths, path.Join(paths[0], class))
	}
	return paths
}

// open lists the pods. Where there are none it looks for kubepods anew: the kubelet may have moved.
func (r *Reader) open() (kubepods tree, pods []podFolder, err error) {
	if r.layout.kubepods != "" {
		kubepods = openTree(r.host, r.layout.folder("cpuset"))
		if pods, r.classes, err = listPods(kubepods); err == nil && len(pods) > 0 {
			return kubepods, pods, nil
		}
		kubepods.close()
	}
	found, err := locate(r.host)
	if err != nil {
		return nil, nil, err
	}
	if found != r.layout {
		r.layout, r.pods, r.last, r.fresh = found, nil, nil, false
	}
	kubepods = openTree(r.host, r.layout.folder("cpuset"))
	if pods, r.classes, err = listPods(kubepods); err != nil {
		kubepods.close()
		return nil, nil, err
	}
	return kubepods, pods, nil
}
