package debug

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	grpcstatus "google.golang.org/grpc/status"

	api "github.com/numascout/numascout/api/debug"
)

const maxReplyBytes = 64 << 20

// Client asks a running agent.
type Client struct {
	socket string
	conn   *grpc.ClientConn
	api    api.DebugClient
}

// NewClient returns a client that connects when it is first used.
func NewClient(socket string) (*Client, error) {
	conn, err := grpc.NewClient(
		"passthrough:///localhost",
		grpc.WithTransportCredentials(
			insecure.NewCredentials(),
		),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxReplyBytes)),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		}),
	)
	return &Client{socket, conn, api.NewDebugClient(conn)}, err
}

// Close ends the connection.
func (c *Client) Close() error { return c.conn.Close() }

// Status returns what the agent knows.
func (c *Client) Status(ctx context.Context) (Status, error) {
	wire, err := c.api.GetStatus(ctx, &api.GetStatusRequest{})
	if err != nil {
		return Status{}, c.explain(err)
	}
	return statusFromAPI(wire)
}

// Watch calls show with the status now and after each change, until the context ends.
func (c *Client) Watch(ctx context.Context, show func(Status) error) error {
	stream, err := c.api.WatchStatus(ctx, &api.WatchStatusRequest{})
	if err != nil {
		return c.explain(err)
	}
	return receiveAll(c, stream, func(wire *api.Status) error {
		status, err := statusFromAPI(wire)
		if err != nil {
			return err
		}
		return show(status)
	})
}

// Capture writes a capture that holds the agent's State.
func (c *Client) Capture(ctx context.Context, w io.Writer) error {
	stream, err := c.api.Capture(ctx, &api.CaptureRequest{})
	if err != nil {
		return c.explain(err)
	}
	return receiveAll(c, stream, func(chunk *api.CaptureChunk) error {
		_, err := w.Write(chunk.GetData())
		return err
	})
}

func receiveAll[M any](c *Client, stream grpc.ServerStreamingClient[M], take func(*M) error) error {
	for {
		message, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return c.explain(err)
		}
		if err := take(message); err != nil {
			return err
		}
	}
}

func (c *Client) explain(err error) error {
	switch status := grpcstatus.Convert(err); status.Code() {
	case codes.Unavailable:
		return fmt.Errorf(
			"no agent answers at %s: run this in the agent's container with kubectl exec, "+
				"as its user, or set --debug-socket",
			c.socket,
		)
	case codes.DeadlineExceeded:
		return fmt.Errorf("the agent at %s gave no answer in time: read its log, and delete its pod if it hangs", c.socket)
	case codes.Canceled:
		return context.Canceled
	default:
		return fmt.Errorf("asking the agent: %s", status.Message())
	}
}
