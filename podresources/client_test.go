package podresources

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/protobuf/proto"
	api "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/test/fakekubelet"
	"github.com/numascout/numascout/test/fixture"
)

func twoPods(first, second kubelet.IDSet) fakekubelet.State {
	pod := func(name string, cpus kubelet.IDSet) fakekubelet.Pod {
		return fakekubelet.Pod{
			Namespace:  "ns",
			Name:       name,
			UID:        name,
			Containers: []kubelet.ContainerAssignment{{Name: "app", CPUs: cpus}},
		}
	}
	return fakekubelet.State{CPUs: first.Union(second), Pods: []fakekubelet.Pod{pod("a", first), pod("b", second)}}
}

func startClient(t *testing.T) (*fakekubelet.Kubelet, func() *kubelet.PodResources) {
	t.Helper()
	fake := fakekubelet.New(t, twoPods(kubelet.NewIDSet(1, 4, 5), kubelet.NewIDSet(2, 3, 6)))
	fake.Start()
	client := NewClient(fake.Socket())
	t.Cleanup(client.Close)
	return fake, func() *kubelet.PodResources {
		answers, err := client.Read(t.Context())
		fixture.Must(t, err)
		return answers
	}
}

func TestAnswersChangeOnlyWithTheirContent(t *testing.T) {
	fake, read := startClient(t)
	first := read()
	for range 10 {
		if read() != first {
			t.Fatal("another order gave new answers")
		}
	}
	// The pods swap CPUs whose sums are equal.
	fake.ChangeSilently(
		func(state *fakekubelet.State) { *state = twoPods(kubelet.NewIDSet(2, 3, 5), kubelet.NewIDSet(1, 4, 6)) },
	)
	fixture.Expect(t, "CPUs", "2-3,5", read().Pods[0].Containers[0].CPUs.String())
}

func TestAtMostHalfOfTheRateLimitIsUsed(t *testing.T) {
	start := time.Now()
	fake, read := startClient(t)
	for range 30 {
		read()
	}
	// A slow machine can only lower the rate.
	if allowed := 5 + 50*time.Since(start).Seconds(); float64(fake.Calls.Load()) > allowed {
		t.Errorf("%d calls, where %.0f are allowed", fake.Calls.Load(), allowed)
	}
}

func TestOneHungCallDoesNotFailTheReading(t *testing.T) {
	fake, read := startClient(t)
	var hung atomic.Bool
	fake.Inject(fakekubelet.Fault{Before: func(ctx context.Context) error {
		if !hung.Swap(true) {
			<-ctx.Done()
		}
		return nil
	}})
	fixture.Expect(t, "pods", 2, len(read().Pods))
}

func TestASlowKubeletIsWaitedFor(t *testing.T) {
	t.Parallel()
	fake, read := startClient(t)
	fake.Inject(fakekubelet.Fault{List: func(*api.ListPodResourcesResponse) {
		time.Sleep(1100 * time.Millisecond)
	}})
	fixture.Expect(t, "pods", 2, len(read().Pods))
}

func TestReadPodsMakesOneCallUnlessTheKubeletMayHaveRestarted(t *testing.T) {
	fake := fakekubelet.New(t, twoPods(kubelet.NewIDSet(1), kubelet.NewIDSet(2)))
	fake.Start()
	client := NewClient(fake.Socket())
	defer client.Close()
	expectCalls := func(when string, want int64) *kubelet.PodResources {
		before := fake.Calls.Load()
		resources, err := client.ReadPods(t.Context())
		fixture.Must(t, err)
		fixture.Expect(t, "calls "+when, want, fake.Calls.Load()-before)
		return resources
	}
	expectCalls("at first", 2)

	fake.ChangeSilently(func(state *fakekubelet.State) { state.Pods = state.Pods[:1] })
	resources := expectCalls("after a pod has gone", 1)
	fixture.Expect(t, "pods", 1, len(resources.Pods))
	fixture.Expect(t, "allocatable CPUs", "1-2", resources.CPUs.String())

	client.Close()
	fake.Inject(fakekubelet.Starting())
	expectCalls("on a new connection", 2)
	fake.Inject(fakekubelet.Fault{})
	fixture.Expect(t, "allocatable CPUs", "1-2", expectCalls("after an empty List", 2).CPUs.String())

	fake.Inject(fakekubelet.Fault{Before: func(context.Context) error { return context.Canceled }})
	if _, err := client.ReadPods(t.Context()); err == nil {
		t.Fatal("a failed call gave no error")
	}
	fake.Inject(fakekubelet.Fault{})
	expectCalls("after an error", 2)
}

// encodedList is a reply in which each pod has CPUs and memory, and the first pod has the given CPU.
func encodedList(tb testing.TB, pods, firstCPU int) []byte {
	var state fakekubelet.State
	for i := range pods {
		container := kubelet.ContainerAssignment{
			Name:   "app",
			CPUs:   kubelet.NewIDSet(i%100+2, i%100+102),
			Memory: []kubelet.MemoryBlock{{Resource: kubelet.Memory, Bytes: 1 << 30, NUMA: kubelet.NewIDSet(0)}},
		}
		if i == 0 {
			container.CPUs = kubelet.NewIDSet(firstCPU)
		}
		name := fmt.Sprint("pod-", i)
		state.Pods = append(state.Pods, fakekubelet.Pod{
			Namespace: "ns", Name: name, UID: name, Containers: []kubelet.ContainerAssignment{container},
		})
	}
	wire, err := proto.Marshal(state.List())
	fixture.Must(tb, err)
	return wire
}

func TestOneReadingIsOfOneKubeletProcess(t *testing.T) {
	fake := fakekubelet.New(t, twoPods(kubelet.NewIDSet(1), kubelet.NewIDSet(2)))
	fake.Start()
	client := NewClient(fake.Socket())
	t.Cleanup(client.Close)
	// The kubelet restarts while the client waits to make its second call.
	client.limiter = rate.NewLimiter(rate.Every(time.Second), 1)
	var err error
	var reading sync.WaitGroup
	reading.Go(func() { _, err = client.Read(t.Context()) })
	for fake.Lists.Load() == 0 {
		time.Sleep(time.Millisecond)
	}
	time.Sleep(100 * time.Millisecond)
	fake.Stop()
	fake.Start()
	reading.Wait()
	if err == nil && client.Connections() > 1 {
		t.Error("the old process's pods were returned as the new one's")
	}
}

func TestOnlyChangedPodsAreDecoded(t *testing.T) {
	before, err := listReply{}.next(encodedList(t, 5, 0))
	fixture.Must(t, err)
	after, err := before.next(encodedList(t, 5, 1))
	fixture.Must(t, err)
	fixture.Expect(t, "pods", 5, len(after.message.PodResources))
	fixture.Expect(t, "resources", FromAPI(after.message, nil), assemble(after.converted, nil))
	for _, pod := range after.message.PodResources {
		fixture.Expect(t, pod.Name+" is reused", pod.Name != "pod-0", slices.Contains(before.message.PodResources, pod))
	}
}

// BenchmarkList compares the digest with the baseline of decoding every reply.
func BenchmarkList(b *testing.B) {
	for _, pods := range []int{110, 1100} {
		same := encodedList(b, pods, 0)
		changed := encodedList(b, pods, 1)
		last, err := listReply{}.next(encodedList(b, pods, 0))
		fixture.Must(b, err)
		resources := FromAPI(last.message, nil)
		run := func(name string, read func()) {
			b.Run(fmt.Sprint(pods, "pods/", name), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					read()
				}
			})
		}
		run("baseline", func() {
			var list api.ListPodResourcesResponse
			if proto.Unmarshal(same, &list) != nil || !reflect.DeepEqual(resources, FromAPI(&list, nil)) {
				b.Error("the same reply gave other resources")
			}
		})
		run("unchanged", func() { _, _ = last.next(same) })
		run("one pod changed", func() {
			next, _ := last.next(changed)
			assemble(next.converted, nil)
		})
		run("every pod changed", func() {
			next, _ := listReply{}.next(changed)
			assemble(next.converted, nil)
		})
	}
}

func TestRepeatedClaimsAreNotKept(t *testing.T) {
	container := &api.ContainerResources{Name: "app"}
	for i := range 1000 {
		container.DynamicResources = append(
			container.DynamicResources,
			&api.DynamicResource{ClaimResources: []*api.ClaimResource{{DeviceName: []string{"a", "b"}[i%2]}}},
		)
	}
	list := &api.ListPodResourcesResponse{
		PodResources: []*api.PodResources{{Containers: []*api.ContainerResources{container}}},
	}
	before := FromAPI(list, nil)
	dropRepeatedClaims(list)
	fixture.Expect(t, "claims", 2, len(container.DynamicResources))
	fixture.Expect(t, "answers", before, FromAPI(list, nil))
}

func TestDeviceEntriesAreJoined(t *testing.T) {
	on := func(nodes ...int64) *api.TopologyInfo {
		info := &api.TopologyInfo{}
		for _, id := range nodes {
			info.Nodes = append(info.Nodes, &api.NUMANode{ID: id})
		}
		return info
	}
	answers := FromAPI(nil, &api.AllocatableResourcesResponse{Devices: []*api.ContainerDevices{
		{
			ResourceName: "x/a",
			DeviceIds:    []string{"2", "1"},
			Topology:     on(1),
		},
		{ResourceName: "x/a", DeviceIds: []string{"1"}, Topology: on(0)},
		{
			ResourceName: "x/b",
			DeviceIds:    []string{"1"},
			Topology:     on(-1),
		},
		{ResourceName: "x/b", DeviceIds: []string{"2"}},
	}})
	fixture.Expect(t, "devices", []kubelet.Device{
		{
			Resource: "x/a",
			ID:       "1",
			NUMA:     kubelet.NewIDSet(0, 1),
		},
		{Resource: "x/a", ID: "2", NUMA: kubelet.NewIDSet(1)},
		{Resource: "x/b", ID: "1"},
		{Resource: "x/b", ID: "2"},
	}, answers.Devices)
}

func FuzzDigest(f *testing.F) {
	seed, err := proto.Marshal(twoPods(kubelet.NewIDSet(1, 4), kubelet.NewIDSet(2)).List())
	fixture.Must(f, err)
	f.Add(seed)
	f.Fuzz(func(t *testing.T, wire []byte) {
		list := &api.ListPodResourcesResponse{}
		descriptor := list.ProtoReflect().Descriptor()
		digest(wire, descriptor)
		reply, err := listReply{}.next(wire)
		if proto.Unmarshal(wire, list) != nil {
			return
		}
		fixture.Must(t, err)
		fixture.Expect(t, "resources", FromAPI(list, nil), assemble(reply.converted, nil))
		ordered, _ := proto.Marshal(list)
		answers := FromAPI(list, nil)
		slices.Reverse(list.PodResources)
		reversed, _ := proto.Marshal(list)
		fixture.Expect(t, "digest", digest(ordered, descriptor), digest(reversed, descriptor))
		fixture.Expect(t, "pods", len(answers.Pods), len(list.PodResources))
	})
}
