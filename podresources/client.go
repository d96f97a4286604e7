// Package podresources reads what the kubelet knows: its PodResources API, its checkpoints, its
// configuration, and its node's pods. It reads and does not judge.
package podresources

import (
	"context"
	"net"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	api "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/numascout/numascout/kubelet"
)

const (
	// The kubelet serves 100 calls a second with a burst of 10, shared by all its clients.
	callsPerSecond = 45
	callBurst      = 5
	// maxReplyBytes is above the 18 MB that a stuck pod's repeated DRA devices have caused.
	maxReplyBytes = 32 << 20
	// A call that misses its deadline is made once more, so that one lost call does not fail a reading.
	callDeadline = 2 * time.Second
	maxAttempts  = 2
	// allocatableLifetime lets the readings of one burst of events share one GetAllocatableResources.
	allocatableLifetime = 250 * time.Millisecond
	// A fixed window turns off gRPC's bandwidth probes, which double the wake-ups of a call.
	windowBytes = 1 << 20
)

// Client calls the kubelet's PodResources API. It is for one goroutine.
type Client struct {
	socket  string
	limiter *rate.Limiter
	conn    *grpc.ClientConn
	dials   atomic.Int64

	// The rest describes the last successful reading.
	list        listReply
	allocatable allocatableReply
	resources   *kubelet.PodResources
	// allocatableTime is when GetAllocatableResources last answered. It is zero after a failed reading.
	allocatableTime time.Time
}

// NewClient returns a client that connects when it is first used.
func NewClient(socket string) *Client {
	return &Client{socket: socket, limiter: rate.NewLimiter(callsPerSecond, callBurst)}
}

// Connections counts the connections made. A new one means that the kubelet may have restarted.
func (c *Client) Connections() int64 { return c.dials.Load() }

// Replies returns the messages behind the last successful reading. They must not be changed.
func (c *Client) Replies() (*api.ListPodResourcesResponse, *api.AllocatableResourcesResponse) {
	return c.list.message, c.allocatable.message
}

// Close drops the connection. The next reading makes a new one.
func (c *Client) Close() {
	if c.conn != nil {
		_ = c.conn.Close() // fails only if it is closed already
		c.conn = nil
	}
}

// Read calls List and GetAllocatableResources. While the kubelet's replies stay the same, it decodes
// nothing and returns the same pointer. An error's text is one line for an operator, and does not
// change while the fault lasts.
func (c *Client) Read(ctx context.Context) (*kubelet.PodResources, error) {
	return c.read(ctx, time.Since(c.allocatableTime) > allocatableLifetime)
}

// ReadPods is Read in one call, for when a pod has come or gone: it calls List, and reuses the last
// allocatable resources unless the kubelet may have restarted. Those also change when a device
// plugin registers or a device's health changes, so the caller must still call Read regularly.
func (c *Client) ReadPods(ctx context.Context) (*kubelet.PodResources, error) {
	return c.read(ctx, c.allocatableTime.IsZero())
}

func (c *Client) read(ctx context.Context, wantAllocatable bool) (*kubelet.PodResources, error) {
	if err := c.connect(); err != nil {
		return nil, err
	}
	if err := c.refresh(ctx, wantAllocatable); err != nil {
		c.allocatableTime = time.Time{}
		if code := status.Code(err); code == codes.Unavailable || code == codes.DeadlineExceeded {
			c.Close() // so that gRPC's own back-off does not delay the next attempt
		}
		return nil, c.explain(err)
	}
	return c.resources, nil
}

// refresh changes the client's last reading only if every call succeeds.
func (c *Client) refresh(ctx context.Context, wantAllocatable bool) error {
	connections := c.Connections()
	wire, err := c.call(ctx, api.PodResourcesLister_List_FullMethodName)
	if err != nil {
		return err
	}
	list, err := c.list.next(wire)
	if err != nil {
		return err
	}

	// A starting kubelet knows its allocatable resources before it lists any pod. We therefore ask
	// for them after List, and reuse an earlier reply only if this same kubelet listed pods then.
	listedOn := c.Connections()
	mayBeStarting := connections != listedOn || len(c.list.message.GetPodResources()) == 0
	allocatable := c.allocatable
	if wantAllocatable || mayBeStarting {
		wire, err = c.call(ctx, api.PodResourcesLister_GetAllocatableResources_FullMethodName)
		if err != nil {
			return err
		}
		// The caller would take the old process's pods for the new one's, and then their absence for their end.
		if c.Connections() != listedOn {
			return status.Error(codes.Unavailable, "the kubelet restarted between two calls")
		}
		allocatable, err = c.allocatable.next(wire)
		if err != nil {
			return err
		}
		c.allocatableTime = time.Now()
	}

	if list.message != c.list.message || allocatable.message != c.allocatable.message {
		c.list = list
		c.allocatable = allocatable
		c.resources = assemble(list.converted, allocatable.message)
	}
	return nil
}

func (c *Client) connect() (err error) {
	if c.conn != nil {
		return nil
	}
	c.conn, err = grpc.NewClient("passthrough:///localhost",
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithStaticStreamWindowSize(windowBytes),
		grpc.WithStaticConnWindowSize(windowBytes),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxReplyBytes), grpc.ForceCodecV2(wireCodec{})),
		grpc.WithContextDialer(c.dial))
	return err
}

func (c *Client) dial(ctx context.Context, _ string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", c.socket)
	if err == nil {
		c.dials.Add(1)
	}
	return conn, err
}

// call returns the encoded reply.
func (c *Client) call(ctx context.Context, method string) (wire []byte, err error) {
	for range maxAttempts {
		wire, err = c.callOnce(ctx, method)
		if status.Code(err) != codes.DeadlineExceeded {
			break
		}
	}
	return wire, err
}

func (c *Client) callOnce(ctx context.Context, method string) ([]byte, error) {
	if err := c.limiter.Wait(ctx); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, callDeadline)
	defer cancel()
	var wire []byte
	err := c.conn.Invoke(ctx, method, nil, &wire)
	return wire, err
}
