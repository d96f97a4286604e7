package plugin

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	api "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"github.com/numascout/numascout/internal/notify"
	"github.com/numascout/numascout/kubelet"
)

const (
	kubeletSocketName = "kubelet.sock"
	// registerTimeout is above the 10 s that the kubelet takes to give up calling us back.
	registerTimeout = 15 * time.Second
)

// endpoint is one registration with one run of the kubelet.
type endpoint struct {
	api.UnimplementedDevicePluginServer

	socket string
	server *grpc.Server
	list   atomic.Pointer[api.ListAndWatchResponse]
	// changed wakes ListAndWatch, and closing ends it.
	changed notify.Signal
	closing chan struct{}
	// dropped is set, and wake is called, once the kubelet has hung up.
	dropped atomic.Bool
	wake    func()
}

// register serves the offer on a new socket, and tells the kubelet of it.
func register(ctx context.Context, dir string, offer []kubelet.Device, wake func()) (*endpoint, error) {
	// From 1.37 the kubelet tells a resource's plugins apart by their sockets, and keeps the devices while any is connected.
	name := "numascout-" + rand.Text()[:8] + ".sock"
	e := &endpoint{
		socket: filepath.Join(dir, name), server: grpc.NewServer(),
		changed: notify.NewSignal(), closing: make(chan struct{}), wake: wake,
	}
	e.send(offer)
	listener, err := net.Listen("unix", e.socket)
	if err != nil {
		// The outer error has the socket's name, and would be logged anew at each attempt.
		return nil, fmt.Errorf("making a socket in %s: %w; set --device-plugin-dir (the chart's devicePluginDir), and run as uid 0",
			dir, errors.Unwrap(err))
	}
	api.RegisterDevicePluginServer(e.server, e)
	go func() { _ = e.server.Serve(listener) }() // If it fails, the kubelet hangs up, and we register again.

	if err := callRegister(ctx, dir, name); err != nil {
		e.close()
		return nil, fmt.Errorf("registering with the kubelet: %w; check that it runs, and that %s is its device-plugin directory", err, dir)
	}
	return e, nil
}

func callRegister(ctx context.Context, dir, name string) error {
	conn, err := grpc.NewClient("unix:"+filepath.Join(dir, kubeletSocketName), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, registerTimeout)
	defer cancel()
	request := &api.RegisterRequest{Version: api.Version, Endpoint: name, ResourceName: string(kubelet.GPUToken)}
	_, err = api.NewRegistrationClient(conn).Register(ctx, request)
	return err
}

// isConnected also looks for our socket, which a new kubelet removes. The old one may have ended before it asked for a list.
func (e *endpoint) isConnected() bool {
	_, err := os.Stat(e.socket)
	return err == nil && !e.dropped.Load()
}

// close lets a call of Allocate finish, and removes the socket.
func (e *endpoint) close() {
	close(e.closing)
	e.server.GracefulStop()
}

// send does not wait for the kubelet.
func (e *endpoint) send(offer []kubelet.Device) {
	list := &api.ListAndWatchResponse{}
	for _, token := range offer {
		device := &api.Device{ID: token.ID, Health: api.Healthy}
		if !token.NUMA.IsEmpty() {
			device.Topology = &api.TopologyInfo{}
			for id := range token.NUMA.All() {
				device.Topology.Nodes = append(device.Topology.Nodes, &api.NUMANode{ID: int64(id)})
			}
		}
		list.Devices = append(list.Devices, device)
	}
	e.list.Store(list)
	e.changed.Send()
}

func (e *endpoint) ListAndWatch(_ *api.Empty, stream api.DevicePlugin_ListAndWatchServer) error {
	defer e.wake()
	defer e.dropped.Store(true)
	for {
		select {
		case <-e.changed:
			if err := stream.Send(e.list.Load()); err != nil {
				return err
			}
		case <-stream.Context().Done():
			return nil
		case <-e.closing:
			return nil
		}
	}
}

// GetDevicePluginOptions asks for no call before a container starts, so that containers restart while the plugin does.
func (*endpoint) GetDevicePluginOptions(context.Context, *api.Empty) (*api.DevicePluginOptions, error) {
	return &api.DevicePluginOptions{}, nil
}

// Allocate adds nothing to a container, and never fails.
func (*endpoint) Allocate(_ context.Context, request *api.AllocateRequest) (*api.AllocateResponse, error) {
	response := &api.AllocateResponse{}
	for range request.GetContainerRequests() {
		response.ContainerResponses = append(response.ContainerResponses, &api.ContainerAllocateResponse{})
	}
	return response, nil
}
