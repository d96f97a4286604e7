package cgroup

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/numascout/numascout/internal/hoststate"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/test/fixture"
)

func (h host) writeHost(name, content string) {
	fixture.Write(h, filepath.Join(h.root, name), []byte(content+"\n"))
}

// withNode8 gives the host one NUMA node, whose id is not its position.
func (h host) withNode8() host {
	h.writeHost("proc/stat", "cpu  9 9 9 9 9 9 9 9 9 9\ncpu0 1 2 4 1000 1000 8 16 1000 1 0\ncpu5 100 0 0 7 0 0 0 0 0 0\nintr 5")
	h.writeHost(nodeDir+"/node8/meminfo", "Node 8 MemTotal:  20480 kB\nNode 8 MemFree:  4096 kB\nNode 8 FilePages:  1024 kB")
	h.writeHost(nodeDir+"/node8/hugepages/hugepages-2048kB/nr_hugepages", "4")
	h.writeHost(nodeDir+"/node8/hugepages/hugepages-2048kB/free_hugepages", "3")
	return h
}

func TestSample(t *testing.T) {
	page := int64(os.Getpagesize())
	for _, version := range []string{"v2", "cpuacct", "cpu,cpuacct"} {
		t.Run(version, func(t *testing.T) {
			const leaf = "kubepods/pod1/aa"
			h := newHost(t).withNode8()
			container := hoststate.ContainerSample{
				CPU: 3 * time.Second, HasCPU: true, Allowed: kubelet.NewIDSet(1),
				Memory: 70 * page, Anonymous: map[int]int64{8: 50 * page}, Hugepages: map[int]int64{8: 2 << 20},
			}
			if version == "v2" {
				h.confine(leaf, "1", "8")
				h.write(leaf+"/cpu.stat", "usage_usec 3000000\nuser_usec 1")
				h.write(leaf+"/memory.current", fmt.Sprint(100*page))
				h.write(
					leaf+"/memory.numa_stat",
					fmt.Sprintf("anon_thp N8=1\nanon N0=0 N8=%d\nfile N0=%d N8=%d\nfile_mapped N8=1", 50*page, 10*page, 20*page),
				)
				h.write(leaf+"/hugetlb.2MB.numa_stat", "total=2097152 N0=0 N8=2097152")
			} else {
				container.PerCPU = []time.Duration{time.Second, 2 * time.Second}
				h.confine("cpuset/"+leaf, "1", "8")
				h.write(version+"/"+leaf+"/cpuacct.usage_percpu", "1000000000 2000000000 ")
				h.write("memory/"+leaf+"/memory.usage_in_bytes", fmt.Sprint(100*page))
				h.write(
					"memory/"+leaf+"/memory.numa_stat",
					"anon=1 N8=1\nhierarchical_file=30 N0=10 N8=20\nhierarchical_anon=50 N0=0 N8=50",
				)
				h.write("hugetlb/"+leaf+"/hugetlb.2MB.numa_stat", "total=0 N8=0\nhierarchical_total=2097152 N8=2097152")
			}
			want := &hoststate.UsageSample{
				Time: time.Unix(5, 0),
				CPUs: map[int]hoststate.CPUTimes{
					0: {Tasks: 7 * tick, Handlers: 24 * tick, Idle: 3000 * tick},
					5: {Tasks: time.Second, Idle: 7 * tick},
				},
				Interrupts:      []hoststate.InterruptSample{},
				AvailableMemory: map[int]int64{},
				Memory:          map[int]int64{8: 7 << 20}, FreeHugepages: map[int]kubelet.Amounts{8: {"hugepages-2Mi": 6 << 20}},
				Containers: kubelet.Entries[hoststate.ContainerSample]{"1": {"aa": container}},
			}
			got, err := NewReader(os.DirFS(h.root)).Sample(want.Time, hoststate.Focus{})
			fixture.Must(t, err)
			if diff := cmp.Diff(want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestHugepagesAreNotCountedAsMemory(t *testing.T) {
	const leaf = "kubepods/pod1/aa"
	for options, current := range map[string]int64{"rw,nsdelegate": 3 << 20, "rw,nsdelegate,memory_hugetlb_accounting": 5 << 20} {
		h := newHost(t).withNode8()
		h.writeHost(mountsFile, "proc /proc proc rw 0 0\ncgroup2 /sys/fs/cgroup cgroup2 "+options+" 0 0")
		h.confine(leaf, "1", "8")
		h.write(leaf+"/memory.current", fmt.Sprint(current))
		h.write(leaf+"/memory.numa_stat", "anon N8=4096\nfile N8=0")
		h.write(leaf+"/hugetlb.2MB.numa_stat", "total=2097152 N8=2097152")
		sample, err := NewReader(os.DirFS(h.root)).Sample(time.Time{}, hoststate.Focus{})
		fixture.Must(t, err)
		fixture.Expect(t, "memory under "+options, 3<<20, sample.Containers["1"]["aa"].Memory)
	}
}

func TestASandboxIsSampledOnlyUnderARuntimeClass(t *testing.T) {
	for class, want := range map[string]int{"": 1, "gvisor": 2} {
		h := newHost(t)
		for _, id := range []string{"aa", "bb"} {
			h.confine("kubepods/pod1/"+id, "1", "0")
			h.write("kubepods/pod1/"+id+"/cpu.stat", "usage_usec 1")
		}
		pod := runningPod("1", "aa")
		pod.Runtime.Class = class
		reader := NewReader(os.DirFS(h.root))
		reader.SetPods([]kubelet.Pod{pod})
		mustRead(t, reader) // The second reading knows which cgroup is the sandbox.
		mustRead(t, reader)
		sample, err := reader.Sample(time.Time{}, hoststate.Focus{})
		fixture.Must(t, err)
		fixture.Expect(t, "cgroups sampled under the class "+class, want, len(sample.Containers["1"]))
	}
}

func TestSampleOfAVanishedContainer(t *testing.T) {
	h := newHost(t)
	h.confine("kubepods/pod1/aa", "1", "0")
	h.write("kubepods/pod1/aa/cpu.stat", "usage_usec 1")
	reader := NewReader(os.DirFS(h.root))
	mustRead(t, reader)
	h.remove("kubepods/pod1/aa")
	if sample, err := reader.Sample(time.Time{}, hoststate.Focus{}); err != nil || len(sample.Containers) != 0 {
		t.Errorf("got %+v, %v", sample, err)
	}
}

func TestSampleWithoutCgroupsOrNUMA(t *testing.T) {
	h := newHost(t)
	h.writeHost("proc/meminfo", "MemTotal: 100 kB\nMemFree: 10 kB\nBuffers: 1 kB\nCached: 9 kB\nSwapCached: 50 kB")
	sample, err := NewReader(os.DirFS(h.root)).Sample(time.Time{}, hoststate.Focus{})
	if err == nil || sample.Memory[0] != 80<<10 || sample.Containers != nil {
		t.Errorf("got %+v, %v", sample, err)
	}
}

func TestSampleOfALongFile(t *testing.T) {
	h := newHost(t)
	h.confine("kubepods/pod1/aa", "1", "0")
	h.write("kubepods/pod1/aa/memory.numa_stat", strings.Repeat("other N0=1\n", 2000)+"anon N3=7")
	sample, err := NewReader(os.DirFS(h.root)).Sample(time.Time{}, hoststate.Focus{})
	if err != nil || sample.Containers["1"]["aa"].Anonymous[3] != 7 {
		t.Errorf("got %+v, %v", sample, err)
	}
}

// BenchmarkIdleMinute is what the agent asks in a minute, of pods with a sandbox and a container.
func BenchmarkIdleMinute(b *testing.B) {
	for _, pods := range []int{110, 1100} {
		b.Run(fmt.Sprint(pods, "pods"), func(b *testing.B) {
			h := newHost(b).withNode8()
			h.confine("kubepods.slice", "0-127", "0-3")
			var statuses []kubelet.Pod
			for i := range 2 * pods {
				if i%2 == 0 {
					statuses = append(statuses, runningPod(fmt.Sprintf("%036d", i/2), fmt.Sprintf("%064d", i)))
				}
				leaf := fmt.Sprintf(
					"kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod%036d.slice/cri-containerd-%064d.scope",
					i/2,
					i,
				)
				h.confine(leaf, "0-1,16-127", "0-3")
				h.write(leaf+"/cpu.stat", "usage_usec 1551910\nuser_usec 154574\nsystem_usec 1397335")
				h.write(leaf+"/memory.current", "40534016")
				h.write(
					leaf+"/memory.numa_stat",
					"anon N0=33890304 N1=102400 N2=0 N3=0\n"+strings.Repeat("file N0=69632 N1=53248 N2=24576 N3=32768\n", 26),
				)
			}
			reader := NewReader(os.DirFS(h.root))
			mustRead(b, reader)
			b.ReportAllocs()
			for b.Loop() {
				for second := range 60 {
					if second%4 == 0 {
						reader.SetPods(statuses)
						mustRead(b, reader)
						reader.Host()
					}
					if second%10 == 0 {
						_, err := reader.Sample(time.Time{}, hoststate.Focus{})
						fixture.Must(b, err)
					}
				}
			}
		})
	}
}
