package debug

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	healthapi "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	api "github.com/numascout/numascout/api/debug"
)

const (
	// watchInterval bounds what one watching client can cost.
	watchInterval = 100 * time.Millisecond
	chunkBytes    = 256 << 10
)

func (m *Monitor) serveGRPC(socket string) (stop func(), err error) {
	listener, err := listenPrivately(socket)
	if err != nil {
		return nil, fmt.Errorf("opening the debug socket: %w; "+
			"set --debug-socket to a path in a writable directory", err)
	}
	server := grpc.NewServer()
	api.RegisterDebugServer(server, service{monitor: m})
	healthServer := health.NewServer()
	healthServer.SetServingStatus(api.Debug_ServiceDesc.ServiceName, healthapi.HealthCheckResponse_SERVING)
	healthapi.RegisterHealthServer(server, healthServer)
	reflection.Register(server)
	go func() { _ = server.Serve(listener) }() // it returns only once stopped
	return func() {
		server.Stop()
		_ = os.Remove(socket) // the next agent replaces one that is left
	}, nil
}

// listenPrivately makes the socket in a directory that only we can enter and then moves it into
// place, so that there is no moment at which its mode lets others connect.
func listenPrivately(socket string) (net.Listener, error) {
	if info, err := os.Lstat(socket); err == nil && info.Mode().Type() != fs.ModeSocket {
		return nil, fmt.Errorf("%s exists and is not a socket", socket)
	}
	if conn, err := net.Dial("unix", socket); err == nil {
		return nil, errors.Join(fmt.Errorf("another process listens on %s", socket), conn.Close())
	}
	if err := os.MkdirAll(filepath.Dir(socket), 0o700); err != nil {
		return nil, err
	}
	private := filepath.Join(filepath.Dir(socket), ".new") // short, since a socket's path has at most 107 bytes
	if err := errors.Join(os.RemoveAll(private), os.Mkdir(private, 0o700)); err != nil {
		return nil, err
	}
	defer os.RemoveAll(private)
	temporary := filepath.Join(private, "s")
	listener, err := net.Listen("unix", temporary)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(os.Chmod(temporary, 0o600), os.Rename(temporary, socket)); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

type service struct {
	api.UnimplementedDebugServer
	monitor *Monitor
}

func (s service) GetStatus(context.Context, *api.GetStatusRequest) (*api.Status, error) {
	return statusToAPI(s.monitor.agent.Status())
}

func (s service) WatchStatus(_ *api.WatchStatusRequest, stream grpc.ServerStreamingServer[api.Status]) error {
	for {
		changed := s.monitor.nextChange()
		rested := time.After(watchInterval)
		status, err := statusToAPI(s.monitor.agent.Status())
		if err == nil {
			err = stream.Send(status)
		}
		if err != nil {
			return err
		}
		select {
		case <-stream.Context().Done():
			return nil
		case <-changed:
			<-rested
		}
	}
}

func (s service) GetSources(context.Context, *api.GetSourcesRequest) (*api.Sources, error) {
	sources := s.monitor.agent.Status().Sources
	reply := &api.Sources{Sources: partsToAPI(sources)}
	for i, source := range sources {
		var err error
		reply.Sources[i].Reading, err = toValue(source.Reading)
		if err != nil {
			return nil, err
		}
	}
	return reply, nil
}

func (s service) GetWrites(context.Context, *api.GetWritesRequest) (*api.Writes, error) {
	reply := &api.Writes{}
	for _, write := range s.monitor.recentWrites() {
		entry := &api.Write{
			Time: timestamppb.New(write.Time), Object: write.Kind, Verb: write.Verb, Cause: write.Cause,
			RequestBytes: int32(write.Bytes), Took: durationpb.New(write.Took),
		}
		if write.Err != nil {
			entry.Error = validText(write.Err.Error())
		}
		reply.Writes = append(reply.Writes, entry)
	}
	return reply, nil
}

func (s service) Capture(_ *api.CaptureRequest, stream grpc.ServerStreamingServer[api.CaptureChunk]) error {
	buffered := bufio.NewWriterSize(chunkWriter{stream}, chunkBytes)
	return errors.Join(s.monitor.agent.Capture(buffered), buffered.Flush())
}

type chunkWriter struct {
	stream grpc.ServerStreamingServer[api.CaptureChunk]
}

func (w chunkWriter) Write(data []byte) (int, error) {
	return len(data), w.stream.Send(&api.CaptureChunk{Data: bytes.Clone(data)})
}
