package main

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	apiversion "k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	baseversion "k8s.io/component-base/version"
	"k8s.io/kubernetes/pkg/features"
)

// The minor versions of Kubernetes 1 that bound what the scheduler can serve.
const (
	oldestServed = 31
	// oldestEmulated is as far back as kube-scheduler's --emulated-version goes.
	oldestEmulated = 34
)

// gatesBeforeDRA turns off what needs resource.k8s.io/v1, which came with 1.34.
const gatesBeforeDRA = "DynamicResourceAllocation=false,DRAPrioritizedList=false," +
	"DRASchedulerFilterTimeout=false,DRAAdminAccess=false"

func builtVersion() *utilversion.Version {
	return utilversion.MustParse(baseversion.DefaultKubeBinaryVersion)
}

// server is what an API server says of itself.
type server struct {
	version *utilversion.Version
	// servesPodGroups is set only for the version of that API which this build reads.
	servesPodGroups bool
}

// serverClient opens a connection for each request, so that behind a load balancer it reaches all the API servers.
type serverClient struct{ *discovery.DiscoveryClient }

func newServerClient(config *rest.Config) (serverClient, error) {
	config = rest.CopyConfig(config)
	config.Timeout = 30 * time.Second
	// With a dialer of its own, the client shares no connection with the scheduler's other clients.
	config.Dial = (&net.Dialer{}).DialContext
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return closingTransport{next} })
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return serverClient{}, fmt.Errorf("making a client for the API server: %w", err)
	}
	return serverClient{client}, nil
}

// closingTransport closes the connection after each request.
type closingTransport struct{ next http.RoundTripper }

func (t closingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Close = true
	return t.next.RoundTrip(request)
}

// WrappedRoundTripper lets client-go cancel a request.
func (t closingTransport) WrappedRoundTripper() http.RoundTripper { return t.next }

func (client serverClient) ask(ctx context.Context) (server, error) {
	info, err := client.ServerVersionWithContext(ctx)
	if err != nil {
		return server{}, fmt.Errorf("asking the API server for its version: %w", err)
	}
	version, err := versionOf(info)
	if err != nil {
		return server{}, err
	}
	served, err := client.ServerResourcesForGroupVersionWithContext(ctx, schedulingv1beta1.SchemeGroupVersion.String())
	if apierrors.IsNotFound(err) {
		return server{version: version}, nil
	} else if err != nil {
		return server{}, fmt.Errorf("asking the API server whether it serves PodGroups: %w", err)
	}
	isPodGroup := func(resource metav1.APIResource) bool { return resource.Name == "podgroups" }
	return server{version: version, servesPodGroups: slices.ContainsFunc(served.APIResources, isPodGroup)}, nil
}

// versionOf returns the version that a server emulates, if any, since it serves only that version's resources.
func versionOf(info *apiversion.Info) (*utilversion.Version, error) {
	var emulated string
	if info.EmulationMajor != "" {
		emulated = info.EmulationMajor + "." + strings.TrimSuffix(info.EmulationMinor, "+")
	}
	version, err := utilversion.ParseGeneric(cmp.Or(emulated, info.GitVersion))
	if err != nil {
		return nil, fmt.Errorf("reading the API server's version (--emulated-version would say it): %w", err)
	}
	return version, nil
}

// commonWith returns what both servers offer.
func (s server) commonWith(other server) server {
	if other.version.LessThan(s.version) {
		s.version = other.version
	}
	s.servesPodGroups = s.servesPodGroups && other.servesPodGroups
	return s
}

// serverFlags is the values of kube-scheduler's flags that suit an API server. An empty one is left alone.
type serverFlags struct{ EmulatedVersion, FeatureGates string }

// flags returns the flags without which the scheduler would wait for ever for resources that the server lacks, or
// would pass over the server's PodGroups.
func (s server) flags() (serverFlags, error) {
	built, minor := builtVersion().Minor(), s.version.Minor()
	// Kubernetes lets a scheduler be one minor version older than the API server.
	newestServed := built + 1
	switch {
	case s.version.Major() != 1 || minor < oldestServed || minor > newestServed:
		return serverFlags{}, fmt.Errorf(
			"the API server is Kubernetes %d.%d, and this release of %s serves only 1.%d to 1.%d: "+
				"install a release that serves it, or set scheduler.enabled=false",
			s.version.Major(), minor, commandName, oldestServed, newestServed)
	case minor < oldestEmulated:
		return serverFlags{EmulatedVersion: fmt.Sprintf("1.%d", oldestEmulated), FeatureGates: gatesBeforeDRA}, nil
	case minor < built:
		return serverFlags{EmulatedVersion: fmt.Sprintf("1.%d", minor)}, nil
	case s.servesPodGroups:
		// A server that serves PodGroups has also added them to the role system:kube-scheduler.
		return serverFlags{FeatureGates: string(features.GenericWorkload) + "=true"}, nil
	default:
		return serverFlags{}, nil
	}
}
