package cgroup

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/numascout/numascout/internal/hoststate"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/test/fixture"
)

const (
	pinnedUID = "0a1b2c3d-1111-2222-3333-444455556666"
	staticUID = "5f0d7c1e9b3a48d2a6c4e8f01b2d3c4e"
)

// host is a directory with sys/fs/cgroup. Paths are relative to that.
type host struct {
	testing.TB
	root string
}

func newHost(tb testing.TB) host { return host{tb, tb.TempDir()} }

func (h host) path(name string) string { return filepath.Join(h.root, mount, name) }

func (h host) write(name, content string) { fixture.Write(h, h.path(name), []byte(content+"\n")) }

func (h host) remove(name string) { fixture.Must(h, os.RemoveAll(h.path(name))) }

func (h host) confine(dir, cpus, mems string) {
	files := layout{v1: strings.HasPrefix(dir, "cpuset/")}.setFiles(dir)
	h.write(files.cpus, cpus)
	h.write(files.mems, mems)
}

// opaque hides that files are real, as a capture does, and fails to open one path.
type opaque struct {
	fs.FS
	broken string
}

func (o *opaque) Open(name string) (fs.File, error) {
	if name == o.broken {
		return nil, fs.ErrPermission
	}
	file, err := o.FS.Open(name)
	if err != nil {
		return nil, err
	}
	return struct{ fs.ReadDirFile }{file.(fs.ReadDirFile)}, nil
}

func sets(tb testing.TB, cpus, mems string) hoststate.ContainerCgroup {
	cpuSet, cpusErr := kubelet.ParseIDSet(cpus)
	memSet, memsErr := kubelet.ParseIDSet(mems)
	fixture.Must(tb, errors.Join(cpusErr, memsErr))
	return hoststate.ContainerCgroup{CPUs: cpuSet, Mems: memSet}
}

func mustRead(tb testing.TB, reader *Reader) *hoststate.Cgroups {
	tb.Helper()
	cgroups, err := reader.Read()
	fixture.Must(tb, err)
	return cgroups
}

func TestLayouts(t *testing.T) {
	escaped := strings.ReplaceAll(pinnedUID, "-", "_")
	for name, c := range map[string]struct{ kubepods, class, pinned, static, monitor string }{
		"v2, cgroupfs, containerd": {"kubepods", "burstable", "pod" + pinnedUID + "/aa", "pod" + staticUID + "/bb", ""},
		"v1, cgroupfs, CRI-O, a root": {
			"cpuset/my/root/kubepods", "besteffort", "pod" + pinnedUID + "/crio-aa", "pod" + staticUID + "/crio-bb", "crio-conmon-aa",
		},
		"v2, systemd, CRI-O": {
			"kubepods.slice", "kubepods-burstable.slice", "kubepods-pod" + escaped + ".slice/crio-aa.scope",
			"kubepods-burstable-pod" + staticUID + ".slice/crio-bb.scope", "crio-conmon-aa.scope",
		},
		"v1, systemd, docker": {
			"cpuset/kubepods.slice", "kubepods-besteffort.slice", "kubepods-pod" + escaped + ".slice/docker-aa.scope",
			"kubepods-besteffort-pod" + staticUID + ".slice/docker-bb.scope", "",
		},
		"v2, systemd, containerd, kind's root": {
			"kubelet.slice/kubelet-kubepods.slice", "kubelet-kubepods-burstable.slice", "kubelet-kubepods-pod" + escaped + ".slice/cri-containerd-aa.scope",
			"kubelet-kubepods-burstable-pod" + staticUID + ".slice/cri-containerd-bb.scope", "",
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHost(t)
			h.write("system.slice/podman.service/cgroup.procs", "1")
			h.confine(c.kubepods, "0-7", "0-1")
			h.confine(c.kubepods+"/"+c.pinned, "2-3", "1")
			h.confine(c.kubepods+"/"+c.class+"/"+c.static, "0-1,4-7", "0-1")
			h.confine(filepath.Join(c.kubepods, filepath.Dir(c.pinned), c.monitor), "0-7", "0-1")
			all := sets(t, "0-7", "0-1")
			want := &hoststate.Cgroups{CPUs: all.CPUs, Mems: all.Mems, Pods: map[string]hoststate.PodCgroup{
				pinnedUID: {Containers: map[string]hoststate.ContainerCgroup{"aa": sets(t, "2-3", "1")}},
				staticUID: {Containers: map[string]hoststate.ContainerCgroup{"bb": sets(t, "0-1,4-7", "0-1")}},
			}}
			for _, files := range []fs.FS{os.DirFS(h.root), &opaque{FS: os.DirFS(h.root)}} {
				reader := NewReader(files)
				watched := []string{mount + "/" + c.kubepods, mount + "/" + c.kubepods + "/" + c.class}
				if diff := cmp.Diff(want, mustRead(t, reader)) + cmp.Diff(watched, reader.WatchPaths()); diff != "" {
					t.Error(diff)
				}
			}
		})
	}
}

func TestReadFollowsChanges(t *testing.T) {
	h := newHost(t)
	h.confine("kubepods", "0-7", "0")
	h.confine("kubepods/pod1/aa", "2", "0")
	reader := NewReader(os.DirFS(h.root))
	last := mustRead(t, reader)
	for _, step := range []struct {
		name   string
		change func()
		want   map[string]string
	}{
		{"widened", func() { h.confine("kubepods/pod1/aa", "0-7", "0") }, map[string]string{"1/aa": "0-7"}},
		{"added", func() { h.confine("kubepods/pod1/bb", "3", "0") }, map[string]string{"1/aa": "0-7", "1/bb": "3"}},
		{"restarted", func() { h.remove("kubepods/pod1/aa"); h.confine("kubepods/pod1/crio-cc", "2", "0") }, map[string]string{"1/bb": "3", "1/cc": "2"}},
		{"moved down by crun", func() { h.confine("kubepods/pod1/crio-cc/container", "5", "0") }, map[string]string{"1/bb": "3", "1/cc": "5"}},
		{"garbled", func() { h.confine("kubepods/pod1/bb", "0-99999999", "0") }, map[string]string{"1/bb": "", "1/cc": "5"}},
		{"another pod", func() { h.remove("kubepods/pod1"); h.confine("kubepods/pod2/dd", "4", "0") }, map[string]string{"2/dd": "4"}},
		{"another driver", func() {
			h.remove("kubepods/pod2")
			h.confine("kubepods.slice/kubepods-pod3.slice/crio-ee.scope", "6", "0")
		}, map[string]string{"3/ee": "6"}},
	} {
		step.change()
		now, got := mustRead(t, reader), map[string]string{}
		for uid, pod := range now.Pods {
			for id, container := range pod.Containers {
				got[uid+"/"+id] = container.CPUs.String()
			}
		}
		if diff := cmp.Diff(step.want, got); diff != "" || now == last {
			t.Errorf("%s: same pointer %v, %s", step.name, now == last, diff)
		}
		if last = mustRead(t, reader); last != now {
			t.Errorf("%s: an unchanged tree gave a new value", step.name)
		}
	}
}

func TestAFailedReadIsNotAPodThatHasGone(t *testing.T) {
	h := newHost(t)
	h.confine("kubepods/burstable/pod1/aa", "2", "0")
	h.confine("kubepods/pod2/bb", "3", "0")
	files := &opaque{FS: os.DirFS(h.root)}
	reader := NewReader(files)
	mustRead(t, reader)
	for _, dir := range []string{"/kubepods", "/kubepods/burstable"} {
		files.broken = mount + dir
		if _, err := reader.Read(); !errors.Is(err, fs.ErrPermission) {
			t.Errorf("with %s unreadable: got %v", dir, err)
		}
	}
	files.broken = mount + "/kubepods/burstable/pod1"
	if _, there := mustRead(t, reader).Pods["1"]; !there {
		t.Error("a pod that can't be listed is absent")
	}
}

func TestErrorsNameCauseAndRemedy(t *testing.T) {
	h := newHost(t)
	reader := NewReader(os.DirFS(h.root))
	for _, cause := range []string{"no such file", "no kubepods"} {
		if _, err := reader.Read(); err == nil || !strings.Contains(err.Error(), cause) || !strings.Contains(err.Error(), mountRemedy) {
			t.Errorf("want %q and a remedy, got %v", cause, err)
		}
		h.write("system.slice/cgroup.procs", "1")
	}
	if paths := reader.WatchPaths(); paths != nil {
		t.Errorf("watching %v", paths)
	}
}

func TestANestedKubeletIsPassedOver(t *testing.T) {
	h := newHost(t)
	h.confine("kubepods.slice", "0-7", "0")
	h.confine("docker/node/kubepods/pod1/aa", "2", "0")
	if pods := mustRead(t, NewReader(os.DirFS(h.root))).Pods; len(pods) != 0 {
		t.Errorf("got %v", pods)
	}
}

func runningPod(uid, id string) kubelet.Pod {
	return kubelet.Pod{KubeletUID: uid, Containers: []kubelet.Container{{ID: id, Running: true}}}
}

func TestOnlySandboxesAreSkipped(t *testing.T) {
	h := newHost(t)
	h.confine("kubepods/pod1/sandbox", "0-7", "0")
	h.confine("kubepods/pod1/aa", "2", "0")
	reader := NewReader(os.DirFS(h.root))
	reader.SetPods([]kubelet.Pod{runningPod("1", "aa")})
	mustRead(t, reader)
	h.confine("kubepods/pod1/sandbox", "1", "0")
	h.confine("kubepods/pod1/aa", "3", "0")
	want := map[string]hoststate.ContainerCgroup{"sandbox": sets(t, "0-7", "0"), "aa": sets(t, "3", "0")}
	if diff := cmp.Diff(want, mustRead(t, reader).Pods["1"].Containers); diff != "" {
		t.Error(diff)
	}
	// One leaf takes a skipped one's place, so the count of subdirectories does not tell.
	h.remove("kubepods/pod1/sandbox")
	h.confine("kubepods/pod1/bb", "4", "0")
	reader.SetPods([]kubelet.Pod{runningPod("1", "bb")})
	if got := mustRead(t, reader).Pods["1"].Containers["bb"].CPUs.String(); got != "4" {
		t.Errorf("the new container has CPUs %q", got)
	}
}
