package cgroup

import (
	"os"
	"testing"
	"time"

	"github.com/numascout/numascout/internal/hoststate"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/test/fixture"
)

// In the lab, a stuck containerd kept a killed container's cpuset for ten minutes, which was reported as an Intrusion.
func TestAContainerWithoutAProcessIsLeftOut(t *testing.T) {
	const (
		v2Leaf, v2Stat = "kubepods/pod1/aa", "kubepods/pod1/aa/memory.numa_stat"
		v1Leaf, v1Stat = "cpuset/kubepods/pod1/aa", "memory/kubepods/pod1/aa/memory.numa_stat"
		v1PodStat      = "memory/kubepods/pod1/memory.numa_stat"
	)
	for name, c := range map[string]struct {
		leaf, file, content, runtimeClass string
		isLeftOut                         bool
	}{
		"v2, with a process":                {v2Leaf, v2Stat, "anon N0=0 N1=4096", "", false},
		"v2, with only files cached":        {v2Leaf, v2Stat, "anon N0=0 N1=0\nfile N0=4096 N1=0", "", true},
		"v2, without the memory controller": {v2Leaf, v2Leaf + "/cpu.stat", "usage_usec 1", "", false},
		"v2, running in its sandbox":        {v2Leaf, v2Stat, "anon N0=0 N1=0", "gvisor", false},
		"v1, with a process":                {v1Leaf, v1Stat, "hierarchical_anon=1 N0=1", "", false},
		"v1, with none":                     {v1Leaf, v1Stat, "hierarchical_anon=0 N0=0", "", true},
		"v1, whose scope systemd removed":   {v1Leaf, v1PodStat, "hierarchical_anon=1 N0=1", "", true},
		"v1, without the memory hierarchy":  {v1Leaf, "cpuacct/kubepods/pod1/aa/cpuacct.usage_percpu", "1", "", false},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHost(t)
			h.confine(c.leaf, "0-7", "0-1")
			h.write(c.file, c.content)
			pod := runningPod("1", "aa")
			pod.Runtime.Class = c.runtimeClass
			reader := NewReader(os.DirFS(h.root))
			reader.SetPods([]kubelet.Pod{pod})
			isLeftOut := func() bool {
				// The second reading of a pod knows which of its cgroups are running containers.
				mustRead(t, reader)
				mustRead(t, reader)
				_, err := reader.Sample(time.Time{}, hoststate.Focus{})
				fixture.Must(t, err)
				_, isThere := mustRead(t, reader).Pods["1"].Containers["aa"]
				return !isThere
			}
			fixture.Expect(t, "whether it is left out", c.isLeftOut, isLeftOut())

			if c.leaf == v2Leaf {
				h.write(v2Stat, "anon N0=4096")
			} else {
				h.write(v1Stat, "hierarchical_anon=1 N0=1")
			}
			fixture.Expect(t, "whether it is left out once it has memory", false, isLeftOut())
		})
	}
}
