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
	"google.golang.org/protobuf/proto"
	api "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/numascout/numascout/kubelet"
)

const (
	// The kubelet serves 100 calls a second with a burst of 10, shared by all its clients.
	callsPerSecond, callBurst = 45, 5
	// maxReplyBytes is above the 18 MB that a stuck pod's repeated DRA devices have caused.
	maxReplyBytes = 32 << 20
	// A call with no answer after hedgeAfter is made again beside the first. So a slow kubelet
	// is waited for, and one call that hangs costs only that long.
	hedgeAfter, maxAttempts = time.Second, 4
	// offerLifetime spares the second call on the readings of one burst of events.
	offerLifetime = 250 * time.Millisecond
	// A fixed window turns off gRPC's bandwidth probes, which double the wake-ups of a call.
	windowBytes = 1 << 20
)

// Client calls the kubelet's PodResources API. It is for one goroutine.
type Client struct {
	socket  string
	limiter *rate.Limiter
	conn    *grpc.ClientConn
	dials   atomic.Int64

	list      reply[api.ListPodResourcesResponse]
	offer     reply[api.AllocatableResourcesResponse]
	offerTime time.Time
	answers   *kubelet.PodResources
}

// reply is the last answer to a call, and a digest that ignores its order.
type reply[M any] struct {
	message *M
	digest  uint64
}

// NewClient returns a client that connects when it is first used.
func NewClient(socket string) *Client {
	return &Client{socket: socket, limiter: rate.NewLimiter(callsPerSecond, callBurst)}
}

// Connections counts the connections made. A new one means that the kubelet may have restarted.
func (c *Client) Connections() int64 { return c.dials.Load() }

// Replies returns the messages behind the last successful Read.
func (c *Client) Replies() (*api.ListPodResourcesResponse, *api.AllocatableResourcesResponse) {
	return c.list.message, c.offer.message
}

// Close drops the connection. The next Read makes a new one.
func (c *Client) Close() {
	if c.conn != nil {
		_ = c.conn.Close() // fails only if it is closed already
		c.conn = nil
	}
}

// Read asks the kubelet. While its answers stay the same it returns the same pointer, and decodes
// nothing. An error's text is one line for an operator, the same for as long as the fault lasts.
func (c *Client) Read(ctx context.Context) (*kubelet.PodResources, error) {
	if err := c.connect(); err != nil {
		return nil, err
	}
	dials := c.Connections()
	list, err := refresh(ctx, c, api.PodResourcesLister_List_FullMethodName, c.list)
	offer := c.offer
	// The offer is read second: a starting kubelet makes it before it lists pods. So an earlier one
	// will do only if this very kubelet listed pods then.
	if err == nil && (time.Since(c.offerTime) > offerLifetime || dials != c.Connections() || len(c.list.message.GetPodResources()) == 0) {
		offer, err = refresh(ctx, c, api.PodResourcesLister_GetAllocatableResources_FullMethodName, c.offer)
		c.offerTime = time.Now()
	}
	if err != nil {
		c.offerTime = time.Time{}
		if code := status.Code(err); code == codes.Unavailable || code == codes.DeadlineExceeded {
			c.Close() // and so gRPC's own back-off does not delay the next attempt
		}
		return nil, c.explain(err)
	}
	if list != c.list || offer != c.offer {
		if list != c.list {
			dropRepeatedClaims(list.message)
		}
		c.list, c.offer, c.answers = list, offer, AnswersFromAPI(list.message, offer.message)
	}
	return c.answers, nil
}

func (c *Client) connect() (err error) {
	if c.conn != nil {
		return nil
	}
	c.conn, err = grpc.NewClient("passthrough:///localhost",
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithStaticStreamWindowSize(windowBytes), grpc.WithStaticConnWindowSize(windowBytes),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxReplyBytes), grpc.ForceCodecV2(wireCodec{})),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, "unix", c.socket)
			if err == nil {
				c.dials.Add(1)
			}
			return conn, err
		}))
	return err
}

func refresh[M any, P interface {
	*M
	proto.Message
}](ctx context.Context, c *Client, method string, last reply[M]) (reply[M], error) {
	wire, err := c.call(ctx, method)
	if err != nil {
		return last, err
	}
	fresh := reply[M]{new(M), digest(wire, P(nil).ProtoReflect().Descriptor())}
	if last.message != nil && fresh.digest == last.digest {
		return last, nil
	}
	return fresh, proto.Unmarshal(wire, P(fresh.message))
}

// call returns the reply's bytes.
func (c *Client) call(ctx context.Context, method string) ([]byte, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type result struct {
		wire []byte
		err  error
	}
	results := make(chan result, maxAttempts)
	conn := c.conn
	for range maxAttempts {
		if err := c.limiter.Wait(ctx); err != nil {
			return nil, err
		}
		go func() {
			var wire []byte
			err := conn.Invoke(ctx, method, nil, &wire)
			results <- result{wire, err}
		}()
		select {
		case first := <-results:
			return first.wire, first.err
		case <-time.After(hedgeAfter):
		}
	}
	return nil, status.Error(codes.DeadlineExceeded, "no answer")
}
