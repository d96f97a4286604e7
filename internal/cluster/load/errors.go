package load

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// explain gives the cause and the next step of a failed request. It names what was being done only where that matters: many
// lists run at once, so an outage is met by any one of them.
func (s *Server) explain(doing string, err error) error {
	var transport *url.Error
	var certificate *tls.CertificateVerificationError
	switch server := "the API server at " + s.config.Host; {
	case errors.Is(err, context.Canceled):
		return err
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("%s does not accept your credentials: log in again, or check --context", server)
	case apierrors.IsTooManyRequests(err), apierrors.IsServiceUnavailable(err), apierrors.IsTimeout(err), apierrors.IsServerTimeout(err):
		return fmt.Errorf("%s is overloaded or restarting (%w): try again, or read a snapshot with --from", server, err)
	case errors.As(err, &certificate):
		return fmt.Errorf("%s is not trusted (%w): check the kubeconfig's server and certificate authority", server, certificate.Err)
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("%s gave no answer in time: check your network, or raise --request-timeout", server)
	case errors.As(err, &transport) && strings.HasPrefix(transport.Err.Error(), "getting credentials"):
		// client-go has no type for the failure of a credential plugin, whose message has its own remedy.
		return fmt.Errorf("cannot log in to %s: %w", server, transport.Err)
	case errors.As(err, &transport):
		// The URL would bury the cause.
		return fmt.Errorf("cannot reach %s (%w): check --context and your network, or read a snapshot with --from", server, transport.Err)
	default:
		return fmt.Errorf("%s: %w", doing, err)
	}
}
