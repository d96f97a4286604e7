//go:build bench

package bench_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	api "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/rig"
)

const barePollerVariable = "NUMASCOUT_BARE_POLLER"

// pollBarely is the baseline of idle CPU: both calls once a second, and nothing done with the answers.
func pollBarely(socket string) {
	runtime.GOMAXPROCS(1)
	conn, err := grpc.NewClient("unix://"+socket, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		panic(err)
	}
	client := api.NewPodResourcesListerClient(conn)
	for range time.Tick(time.Second) {
		_, _ = client.List(context.Background(), &api.ListPodResourcesRequest{})
		_, _ = client.GetAllocatableResources(context.Background(), &api.AllocatableResourcesRequest{})
	}
}

// cpuTime is the time that the processes' threads have run, as the scheduler counts it.
func cpuTime(b *testing.B, processes ...*rig.Process) (total time.Duration) {
	for _, process := range processes {
		total += cpuTimeOf(b, process.Cmd.Process.Pid)
	}
	return total
}

func cpuTimeOf(b *testing.B, pid int) (total time.Duration) {
	threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
	fixture.Must(b, err)
	for _, thread := range threads {
		var ran time.Duration
		_, err := fmt.Sscan(string(fixture.Read(b, thread)), &ran)
		fixture.Must(b, err)
		total += ran
	}
	return total
}

// BenchmarkIdle watches several agents, each on a node of its own, over the same two minutes.
func BenchmarkIdle(b *testing.B) {
	const minutes = 2
	type subject struct {
		name      string
		node      *rig.Node
		processes []*rig.Process
		target    float64
		cpu       time.Duration
		since     time.Time
	}
	unaudited := usual.newNode(b)
	audited := usual.newNode(b)
	mirrored := usual.newNode(b)
	large := shape{cpus: 128, numa: 2, pods: 1100}.newNode(b)
	bare := usual.newNode(b)
	released := usual.newNode(b)
	releasedAgent := startBinary(released, previousRelease(b))
	fixture.Must(b, os.RemoveAll(filepath.Join(unaudited.HostRoot, "sys", "fs")))
	agent, mirror := mirrored.StartMirrored()
	subjects := []*subject{
		{
			name: "bare poller",
			node: bare,
			processes: []*rig.Process{
				bare.StartProcess("env", barePollerVariable+"="+bare.Kubelet.Socket(), os.Args[0]),
			},
		},
		{
			name:      "110 pods, no cgroup tree",
			node:      unaudited,
			processes: []*rig.Process{unaudited.StartAgent()},
			target:    0.1,
		},
		{name: "110 pods, audited", node: audited, processes: []*rig.Process{audited.StartAgent()}, target: 0.2},
		{
			name:      "110 pods, audited, with the mirror",
			node:      mirrored,
			processes: []*rig.Process{agent, mirror},
			target:    0.2,
		},
		{name: "110 pods, audited, the previous release", node: released, processes: []*rig.Process{releasedAgent}},
		{name: "1100 pods, audited", node: large, processes: []*rig.Process{large.StartAgent()}},
	}
	// The fake cgroups keep unpinned containers on the reserved CPUs. Each agent publishes that once, after 12 s.
	// The agent without cgroups reports their absence in one Event, after 30 s. Neither write is an idle one.
	large.Polls(30)
	for _, s := range subjects {
		s.cpu, s.since = cpuTime(b, s.processes...), time.Now()
	}
	// A real node's memory never stands still, so each sample has to be audited.
	for tick := range int64(minutes * 12) {
		for _, n := range []*rig.Node{audited, mirrored, released, large} {
			n.Touch(n.Kubelet.State().Pods[0], "app", 0, (1+tick)<<12)
		}
		time.Sleep(time.Minute / 12)
	}

	fmt.Println()
	for _, s := range subjects {
		s.cpu = cpuTime(b, s.processes...) - s.cpu
		figure(s.name+": idle CPU", s.cpu.Seconds()/minutes, s.target, "s/min")
		if s == subjects[0] {
			continue
		}
		requests := func(writes bool) float64 {
			made := s.node.Proxy.Requests(func(r rig.Request) bool {
				return r.Time.After(s.since) && r.Writes("") == writes
			})
			return float64(len(made)) / minutes
		}
		figure(s.name+": ratio to the bare poller", s.cpu.Seconds()/subjects[0].cpu.Seconds(), 0, "×")
		figure(s.name+": idle writes (target 0)", requests(true), 0, "a minute")
		figure(s.name+": other requests", requests(false), 1, "a minute")
		figure(s.name+": resident memory", s.processes[0].Memory("VmRSS"), 0, "MiB")
	}
	binary, err := os.Stat(cluster.Binary)
	fixture.Must(b, err)
	figure("stripped binary", float64(binary.Size())/1e6, 35, "MB")
}
