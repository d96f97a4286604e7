// Package reporterplugin lets a program add its own facts to a node's CustomNodeResource. The
// program gives a name and a function, and the numascout agent on that node does the rest.
package reporterplugin

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"

	"google.golang.org/grpc"
	"k8s.io/apimachinery/pkg/util/validation"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"

	api "github.com/numascout/numascout/api/reporterplugin"
)

// Plugin is a source of facts about one node.
type Plugin struct {
	// Name is unique on the node: up to 63 letters, digits, dashes, dots and underscores.
	Name string
	// Report is called every 5 seconds, and may be called concurrently. On an error the agent
	// keeps the last report for 5 minutes.
	Report func(context.Context) (Report, error)
	// Changed is optional. Send on it to have a report published without waiting for the next poll.
	// Give it a buffer and send without blocking, because nothing receives while the agent is away.
	Changed <-chan struct{}
}

// Serve listens in the agent's plugin directory. It returns nil when the context ends, and an
// error if it cannot listen or the agent refuses the plugin. The agent may come and go meanwhile.
func (p Plugin) Serve(ctx context.Context, dir string) error {
	if p.Name == "" || len(validation.IsValidLabelValue(p.Name)) > 0 || p.Report == nil {
		return fmt.Errorf("serving plugin %q: give it a Report and a Name of "+
			"up to 63 letters, digits, dashes, dots and underscores", p.Name)
	}
	listener, remove, err := listen(filepath.Join(dir, p.Name+".sock"))
	if err != nil {
		return fmt.Errorf("serving plugin %q: %w; name a directory with a short path, which this user can write to",
			p.Name, err)
	}
	defer remove()

	server := grpc.NewServer(grpc.WaitForHandlers(true))
	defer server.Stop()
	// ended keeps the first reason to stop serving.
	ended := make(chan error, 1)
	end := func(err error) {
		select {
		case ended <- err:
		default:
		}
	}
	service := &service{plugin: p, rejected: end}
	registration.RegisterRegistrationServer(server, service)
	api.RegisterReporterPluginServer(server, service)
	go func() { end(server.Serve(listener)) }()
	select {
	case <-ctx.Done():
		return nil
	case err := <-ended:
		return fmt.Errorf("serving plugin %q: %w", p.Name, err)
	}
}

// listen replaces any socket that an earlier run left. The returned remove deletes the socket only
// if it is still ours, because a rolling update starts the next run before this one stops.
func listen(path string) (listener *net.UnixListener, remove func(), err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return nil, nil, err
	}
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, nil, err
	}
	listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"})
	if err != nil {
		return nil, nil, err
	}
	listener.SetUnlinkOnClose(false)
	ours, _ := os.Lstat(path)
	return listener, func() {
		if current, _ := os.Lstat(path); os.SameFile(ours, current) {
			_ = os.Remove(path)
		}
	}, nil
}
