package cgroup

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/numascout/numascout/internal/hoststate"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/test/fixture"
)

func (h host) sample(focus hoststate.Focus) *hoststate.UsageSample {
	sample, err := NewReader(os.DirFS(h.root)).Sample(time.Time{}, focus)
	fixture.Must(h, err)
	return sample
}

func TestServicesAreSampledOnlyOnDemand(t *testing.T) {
	h := newHost(t)
	h.confine("kubepods.slice/kubepods-pod1.slice/aa", "1", "0")
	h.confine("system.slice", "0-1", "0")
	h.confine("system.slice/wide.service", "0-3", "0")
	for _, dir := range []string{
		"kubepods.slice", "system.slice", "system.slice/wide.service", "system.slice/wide.service/worker", "system.slice/cron.service",
		"system.slice/boot.mount", "user.slice/user-0.slice/session-3.scope",
	} {
		h.write(dir+"/cpu.stat", "usage_usec 2000000")
	}
	fixture.Expect(t, "services without demand", nil, h.sample(hoststate.Focus{}).Services)
	fixture.Expect(t, "services", map[string]hoststate.ServiceSample{
		"system.slice/wide.service":               {CPU: 2 * time.Second, Allowed: kubelet.NewIDSet(0, 1, 2, 3)},
		"system.slice/cron.service":               {CPU: 2 * time.Second, Allowed: kubelet.NewIDSet(0, 1)},
		"user.slice/user-0.slice/session-3.scope": {CPU: 2 * time.Second},
	}, h.sample(hoststate.Focus{Services: true}).Services)
}

func TestServicesUnderCgroupV1HaveTheirTimeByCPU(t *testing.T) {
	h := newHost(t)
	h.confine("cpuset/kubepods/pod1/aa", "1", "0")
	h.write("cpu,cpuacct/system.slice/cron.service/cpuacct.usage_percpu", "0 1000000000 ")
	fixture.Expect(t, "services", map[string]hoststate.ServiceSample{
		"system.slice/cron.service": {CPU: time.Second, PerCPU: []time.Duration{0, time.Second}},
	}, h.sample(hoststate.Focus{Services: true}).Services)
}

func TestSharedAndLockedMemoryCannotBeReclaimed(t *testing.T) {
	page := int64(os.Getpagesize())
	v2 := newHost(t)
	v2.writeHost(nodeDir+"/node8/meminfo", "Node 8 MemFree: 1024 kB\nNode 8 Active(file): 2048 kB\nNode 8 Inactive(file): 4096 kB\n"+
		"Node 8 FilePages: 999999 kB\nNode 8 Shmem: 993855 kB\nNode 8 SReclaimable: 8192 kB")
	v2.confine("kubepods/pod1/aa", "1", "8")
	v2.write("kubepods/pod1/aa/memory.numa_stat", fmt.Sprintf(
		"anon N8=%d\nfile N8=%d\ninactive_anon N8=%d\nactive_anon N8=%d\ninactive_file N8=%d\nunevictable N8=%d",
		10*page, 97*page, 40*page, 20*page, 40*page, 7*page))
	sample := v2.sample(hoststate.Focus{})
	fixture.Expect(t, "available", map[int]int64{8: 15 << 20}, sample.AvailableMemory)
	fixture.Expect(t, "under v2", map[int]int64{8: 57 * page}, sample.Containers["1"]["aa"].Unreclaimable)

	v1 := newHost(t)
	v1.confine("cpuset/kubepods/pod1/aa", "1", "8")
	v1.write("memory/kubepods/pod1/aa/memory.numa_stat",
		"hierarchical_file=40 N8=40\nhierarchical_anon=60 N8=60\nhierarchical_unevictable=7 N8=7")
	fixture.Expect(t, "under v1", map[int]int64{8: 7 * page}, v1.sample(hoststate.Focus{}).Containers["1"]["aa"].Unreclaimable)
}

// BenchmarkServicesMinute is what naming the services adds to BenchmarkIdleMinute, while something loads exclusive CPUs.
func BenchmarkServicesMinute(b *testing.B) {
	h := newHost(b)
	h.confine("kubepods.slice/kubepods-pod1.slice/aa", "1", "0")
	for i := range 60 {
		h.write(fmt.Sprintf("system.slice/unit-%d.service/cpu.stat", i), "usage_usec 1551910\nuser_usec 154574\nsystem_usec 1397335")
	}
	reader := NewReader(os.DirFS(h.root))
	mustRead(b, reader)
	for b.Loop() {
		for range 6 {
			reader.sampleServices()
		}
	}
}
