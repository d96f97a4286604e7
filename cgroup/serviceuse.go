package cgroup

import (
	"path"
	"strings"

	"github.com/numascout/numascout/internal/hoststate"
	"github.com/numascout/numascout/kubelet"
)

const (
	// maxSliceDepth reaches user.slice/user-1000.slice/session-3.scope.
	maxSliceDepth = 3
	// maxServices bounds the cgroups that one sample visits. A server has about fifty.
	maxServices = 512
)

// serviceWalk reads the CPU time of the cgroups beside kubepods. It goes down through systemd's slices, and takes
// anything else as one service.
type serviceWalk struct {
	reader   *Reader
	top      tree
	visited  int
	services map[string]hoststate.ServiceSample
}

func (r *Reader) sampleServices() map[string]hoststate.ServiceSample {
	top := openTree(r.host, layout{v1: r.layout.v1}.cpuDir(r.host))
	defer top.close()
	walk := serviceWalk{reader: r, top: top, services: map[string]hoststate.ServiceSample{}}
	walk.visitChildren(".", 1, kubelet.IDSet{})
	return walk.services
}

func (w *serviceWalk) visitChildren(parent string, depth int, inherited kubelet.IDSet) {
	names, _ := w.top.children(parent) // Services come and go.
	for _, name := range names {
		dir := path.Join(parent, name)
		if isKubepods(name) || path.Ext(name) == ".mount" || w.visited == maxServices {
			continue
		}
		w.visited++
		allowed := w.allowedCPUs(dir, inherited)
		holdsPods := strings.HasPrefix(w.reader.layout.kubepods, dir+"/")
		if holdsPods || path.Ext(name) == ".slice" && depth < maxSliceDepth {
			w.visitChildren(dir, depth+1, allowed)
			continue
		}
		w.services[dir] = w.read(dir, allowed)
	}
}

// allowedCPUs allows for a cgroup without the cpuset controller, which has its parent's CPUs and no file that says so.
func (w *serviceWalk) allowedCPUs(dir string, inherited kubelet.IDSet) kubelet.IDSet {
	if w.reader.layout.v1 {
		return kubelet.IDSet{}
	}
	cpus, err := w.reader.sets.read(w.top, w.reader.layout.setFiles(dir).cpus)
	if err != nil {
		return inherited
	}
	return *cpus
}

func (w *serviceWalk) read(dir string, allowed kubelet.IDSet) hoststate.ServiceSample {
	var use hoststate.ContainerSample
	counters{v1: w.reader.layout.v1, cpu: w.top}.readCPU(dir, &use)
	return hoststate.ServiceSample{CPU: use.CPU, PerCPU: use.PerCPU, Allowed: allowed}
}
