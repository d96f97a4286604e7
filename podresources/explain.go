package podresources

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

func (c *Client) explain(err error) error {
	switch code, text := status.Code(err), status.Convert(err).Message(); {
	case code == codes.ResourceExhausted && strings.Contains(text, "larger than max"):
		return fmt.Errorf("the kubelet's reply is over %d MiB: look for a stuck pod with DRA claims", maxReplyBytes>>20)
	case code == codes.ResourceExhausted:
		return errors.New(
			"the kubelet's rate limit is used up: " +
				"find the other PodResources client on this node that calls it so often",
		)
	case code == codes.DeadlineExceeded:
		return fmt.Errorf("the kubelet gave no answer in %s: read its log", maxAttempts*callDeadline)
	case code != codes.Unavailable:
		return fmt.Errorf("calling the kubelet's PodResources API: %.200s; read its log", text)
	}
	_, statErr := os.Stat(c.socket)
	switch {
	case errors.Is(statErr, fs.ErrNotExist):
		return fmt.Errorf(
			"there is no socket at %s: start the kubelet, "+
				"or set --kubelet-root (the chart's kubeletRoot) to its root directory",
			c.socket,
		)
	case errors.Is(statErr, fs.ErrPermission) || strings.Contains(err.Error(), "permission denied"):
		return fmt.Errorf(
			"no permission to open %s: run as uid 0, with an SELinux type that may use the socket",
			c.socket,
		)
	default:
		return fmt.Errorf("nothing answers at %s: check that the kubelet is running", c.socket)
	}
}
