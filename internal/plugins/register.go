package plugins

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"path/filepath"
	"slices"
	"syscall"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"

	api "github.com/numascout/numascout/api/reporterplugin"
	"github.com/numascout/numascout/internal/kube"
	"github.com/numascout/numascout/kubelet/codec"
)

const maxHeaderBytes = 16 << 10

// serve registers and follows the plugin on one socket, again and again until the context ends.
// The first retries are quick, since a socket's file appears just before it accepts.
func (h *Host) serve(ctx context.Context, s *socket) {
	for delay := h.periods.settle; ; delay = min(2*delay, h.periods.poll) {
		why := h.attend(ctx, s)
		if ctx.Err() != nil {
			return
		}
		h.registry.refuse(s, why)
		if !kube.Sleep(ctx, delay) {
			return
		}
	}
}

// attend returns why the socket's plugin was not registered, if that is a fault at all.
func (h *Host) attend(ctx context.Context, s *socket) fault {
	conn, err := connect(ctx, s.path)
	if errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, fs.ErrNotExist) {
		return fault{} // a file that some program left behind
	} else if err != nil {
		return newFault(unregistered, err.Error(), "let the agent's user write to the socket")
	}
	defer conn.Close()

	registrar := registration.NewRegistrationClient(conn)
	call, cancel := context.WithTimeout(ctx, h.periods.timeout)
	defer cancel()
	info, err := registrar.GetInfo(call, &registration.InfoRequest{})
	if status.Code(err) == codes.Unimplemented || err == nil && info.GetType() != api.PluginType {
		h.registry.refuse(s, fault{})
		_ = conn.Close()
		<-ctx.Done() // another kind of plugin shares the directory
		return fault{}
	} else if err != nil {
		return callFault("GetInfo", err)
	}

	claimed, err := false, checkInfo(info, s)
	if err == nil {
		claimed, err = h.registry.claim(info.GetName(), s)
	}
	if err != nil {
		_, _ = registrar.NotifyRegistrationStatus(call, &registration.RegistrationStatus{Error: err.Error()})
		return newFault(unregistered, err.Error(), "correct or remove the plugin")
	}
	if claimed {
		// A plugin that misses this is either polled all the same, or found out by the first poll.
		_, _ = registrar.NotifyRegistrationStatus(call, &registration.RegistrationStatus{PluginRegistered: true})
		h.log.Info("plugin registered", "plugin", info.GetName(), "socket", s.path)
		h.newSession(info.GetName(), s, conn).run(ctx)
	}
	return fault{}
}

func checkInfo(info *registration.PluginInfo, s *socket) error {
	switch endpoint := info.GetEndpoint(); {
	case !codec.IsPluginName(info.GetName()):
		return fmt.Errorf("its name, %.100q, is not of the form of a label's key", info.GetName())
	case !slices.Contains(info.GetSupportedVersions(), api.Version):
		return fmt.Errorf("it does not support version %s", api.Version)
	case endpoint != "" && filepath.Base(endpoint) != filepath.Base(s.path):
		// The plugin may see the directory under another path.
		return fmt.Errorf("its endpoint, %.100q, is not the socket on which it registers", endpoint)
	}
	return nil
}

// connect dials once by itself, since gRPC hides the cause of a failure.
func connect(ctx context.Context, path string) (*grpc.ClientConn, error) {
	dial := func(ctx context.Context, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", path)
	}
	probe, err := dial(ctx, "")
	if err != nil {
		return nil, err
	}
	_ = probe.Close()
	return grpc.NewClient("passthrough:///localhost",
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithContextDialer(dial),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxAnswerBytes)), grpc.WithMaxHeaderListSize(maxHeaderBytes),
		// A fixed window bounds what a flood can make us buffer.
		grpc.WithStaticStreamWindowSize(maxAnswerBytes), grpc.WithStaticConnWindowSize(maxAnswerBytes))
}
