package fakekubelet

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protojson"
	api "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/numascout/numascout/test/fixture"
)

// Kubelet serves PodResources on a real socket, and keeps state files beside it.
type Kubelet struct {
	api.UnimplementedPodResourcesListerServer
	// Root is its root directory.
	Root string
	// Calls counts calls of both methods, and Lists those of List that succeeded.
	Calls, Lists atomic.Int64

	tb     testing.TB
	server *grpc.Server

	mu    sync.Mutex
	state State
	list  func() *api.ListPodResourcesResponse
	offer func() *api.AllocatableResourcesResponse
	fault Fault
}

// Fault changes what the kubelet answers. Each part is optional.
type Fault struct {
	// Before runs at the start of every call, and can fail it or make it hang.
	Before func(context.Context) error
	List   func(*api.ListPodResourcesResponse)
	Offer  func(*api.AllocatableResourcesResponse)
}

// New returns a kubelet that has written its state files and is not yet serving.
func New(tb testing.TB, state State) *Kubelet {
	tb.Helper()
	k := &Kubelet{Root: fixture.SocketDir(tb), tb: tb}
	k.Change(func(b *State) { *b = state })
	tb.Cleanup(k.Stop)
	return k
}

// Socket is the path of the PodResources socket.
func (k *Kubelet) Socket() string { return filepath.Join(k.Root, "pod-resources", "kubelet.sock") }

// Start renames a new socket over the old one, and serves.
func (k *Kubelet) Start() {
	k.tb.Helper()
	fixture.Must(k.tb, os.MkdirAll(filepath.Dir(k.Socket()), 0o750))
	temporary := filepath.Join(filepath.Dir(k.Socket()), "1260914807")
	listener, err := net.Listen("unix", temporary)
	fixture.Must(k.tb, err)
	server := grpc.NewServer()
	api.RegisterPodResourcesListerServer(server, k)
	k.server = server
	go func() { _ = server.Serve(listener) }()
	fixture.Must(k.tb, os.Rename(temporary, k.Socket()))
}

// Stop drops every connection. The socket's file stays, and refuses new ones.
func (k *Kubelet) Stop() {
	if k.server != nil {
		k.server.Stop()
	}
}

// State returns the present state.
func (k *Kubelet) State() State {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.state
}

// ChangeSilently changes the answers and no file.
func (k *Kubelet) ChangeSilently(change func(*State)) {
	k.mu.Lock()
	defer k.mu.Unlock()
	change(&k.state)
	k.list = k.state.List
	k.offer = k.state.Offer
}

// Change changes the answers and then the files, in the order of an admission.
func (k *Kubelet) Change(change func(*State)) { k.Prepare(change)() }

// Prepare does all the work of a Change that can be done unseen, and returns the rest. A benchmark
// starts its clock in between.
func (k *Kubelet) Prepare(change func(*State)) (commit func()) {
	k.tb.Helper()
	state := k.State()
	change(&state)
	names := []string{
		"device-plugins/kubelet_internal_checkpoint",
		"cpu_manager_state",
		"memory_manager_state",
		"allocated_pods_state",
	}
	for i, content := range [][]byte{
		state.DeviceCheckpoint(),
		state.CPUCheckpoint(),
		state.MemoryCheckpoint(),
		[]byte("{}"),
	} {
		fixture.Write(k.tb, k.staged(names[i]), content)
	}
	fixture.Must(k.tb, os.MkdirAll(filepath.Join(k.Root, "device-plugins"), 0o750))
	return func() { k.commit(state, names...) }
}

// PrepareEnd is Prepare for a pod's end, at which the kubelet writes only the state of its DRA manager.
func (k *Kubelet) PrepareEnd(uid string) (commit func()) {
	k.tb.Helper()
	const name = "dra_manager_state"
	state := k.State()
	state.End(uid)
	fixture.Write(k.tb, k.staged(name), []byte("{}"))
	return func() { k.commit(state, name) }
}

// Staged returns the files that await the commit of a prepared change.
func (k *Kubelet) Staged() []string {
	k.tb.Helper()
	paths, err := filepath.Glob(k.staged("*"))
	fixture.Must(k.tb, err)
	return paths
}

func (k *Kubelet) staged(name string) string {
	return filepath.Join(k.Root, "staged", filepath.Base(name))
}

func (k *Kubelet) commit(state State, names ...string) {
	k.ChangeSilently(func(b *State) { *b = state })
	for _, name := range names {
		fixture.Must(k.tb, os.Rename(k.staged(name), filepath.Join(k.Root, name)))
	}
}

// Write replaces one file in the root.
func (k *Kubelet) Write(name string, content []byte) {
	k.tb.Helper()
	fixture.Write(k.tb, filepath.Join(k.Root, name), content)
}

// Replay serves a recorded step: its answers and its state files, after edit.
func (k *Kubelet) Replay(step string, edit func([]byte) []byte) {
	k.tb.Helper()
	list := &api.ListPodResourcesResponse{}
	offer := &api.AllocatableResourcesResponse{}
	fixture.Must(k.tb, protojson.Unmarshal(edit(fixture.Read(k.tb, fixture.Recording(step, "list.json"))), list))
	fixture.Must(k.tb, protojson.Unmarshal(fixture.Read(k.tb, fixture.Recording(step, "allocatable.json")), offer))
	k.mu.Lock()
	k.list = func() *api.ListPodResourcesResponse { return list }
	k.offer = func() *api.AllocatableResourcesResponse { return offer }
	k.mu.Unlock()
	for _, name := range []string{
		"device-plugins/kubelet_internal_checkpoint",
		"cpu_manager_state",
		"memory_manager_state",
	} {
		if content, err := os.ReadFile(fixture.Recording(step, filepath.Base(name))); err == nil {
			k.Write(name, edit(content))
		} else {
			fixture.Must(k.tb, os.RemoveAll(filepath.Join(k.Root, name)))
		}
	}
}

// Inject replaces the fault in force. The zero Fault ends it.
func (k *Kubelet) Inject(fault Fault) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.fault = fault
}

// Starting is the answers of a kubelet that has just started: successful, and empty.
func Starting() Fault {
	return Fault{List: (*api.ListPodResourcesResponse).Reset, Offer: (*api.AllocatableResourcesResponse).Reset}
}

// Listing is the answers of a kubelet that has yet to hear of all but the named pods.
func Listing(names ...string) Fault {
	return Fault{List: func(reply *api.ListPodResourcesResponse) {
		reply.PodResources = slices.DeleteFunc(
			reply.PodResources,
			func(pod *api.PodResources) bool { return !slices.Contains(names, pod.GetName()) },
		)
	}}
}

func answer[M any](ctx context.Context, k *Kubelet, pick func() (func() *M, func(*M))) (*M, error) {
	k.Calls.Add(1)
	k.mu.Lock()
	before := k.fault.Before
	k.mu.Unlock()
	if before != nil {
		if err := before(ctx); err != nil {
			return nil, err
		}
	}
	k.mu.Lock()
	build, edit := pick()
	k.mu.Unlock()
	reply := build()
	if edit != nil {
		edit(reply)
	}
	return reply, nil
}

// List implements the PodResources API.
func (k *Kubelet) List(ctx context.Context, _ *api.ListPodResourcesRequest) (*api.ListPodResourcesResponse, error) {
	reply, err := answer(ctx, k, func() (func() *api.ListPodResourcesResponse, func(*api.ListPodResourcesResponse)) {
		return k.list, k.fault.List
	})
	if err == nil {
		k.Lists.Add(1)
	}
	return reply, err
}

// GetAllocatableResources implements the PodResources API.
func (k *Kubelet) GetAllocatableResources(
	ctx context.Context,
	_ *api.AllocatableResourcesRequest,
) (*api.AllocatableResourcesResponse, error) {
	return answer(ctx, k, func() (func() *api.AllocatableResourcesResponse, func(*api.AllocatableResourcesResponse)) {
		return k.offer, k.fault.Offer
	})
}
