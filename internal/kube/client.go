// Package kube is the agent's connection to the API server. It uses client-go's REST layer with a
// scheme of its own, since the full clientset would double the binary.
package kube

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/transport"
)

// FieldManager is the name under which the API server records our writes.
const FieldManager = "numascout"

const requestTimeout = 10 * time.Second

// Client reaches one API server, over one connection.
type Client struct {
	Config    *rest.Config
	transport http.RoundTripper
}

// Connect loads a kubeconfig: the one named, else $KUBECONFIG's or the user's, else the pod's own
// service account. It makes no request.
func Connect(kubeconfig, userAgent string) (*Client, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = kubeconfig
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no cluster is configured: " +
			"pass --kubeconfig with a file that names one, or run in a pod with a service account token")
	}
	if err != nil {
		return nil, kubeconfigError(err)
	}
	config.UserAgent = userAgent
	return NewClient(config)
}

// NewClient returns a client for a configuration that is already loaded. It makes no request.
func NewClient(config *rest.Config) (*Client, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1 // Every caller paces itself.
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, kubeconfigError(err)
	}
	return &Client{Config: config, transport: cmp.Or(client.Transport, http.DefaultTransport)}, nil
}

// AsNode returns a client on the same connection whose requests impersonate the node's kubelet.
// It names no group: constrained impersonation accepts only the user, and adds system:nodes itself.
func (c *Client) AsNode(name string) *Client {
	user := transport.ImpersonationConfig{UserName: "system:node:" + name}
	return &Client{Config: c.Config, transport: transport.NewImpersonatingRoundTripper(user, c.transport)}
}

func kubeconfigError(err error) error {
	return fmt.Errorf("loading the kubeconfig: %w; pass --kubeconfig with a file that kubectl accepts", err)
}

// Resource is the client for one kind of object. Each Resource tracks its own Retry-After, so that
// throttling of one kind does not delay requests for another.
type Resource struct {
	plural    string
	raw       bool
	rest      *rest.RESTClient
	notBefore atomic.Int64 // in Unix nanoseconds
}

// Core returns a resource of the core group, in its usual Go type.
func (c *Client) Core(plural string) (*Resource, error) {
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(corev1.SchemeGroupVersion,
		&corev1.Pod{}, &corev1.PodList{}, &corev1.Node{}, &corev1.NodeList{})
	return c.resource(scheme, corev1.SchemeGroupVersion, plural, "/api", runtime.ContentTypeProtobuf)
}

// Raw returns any other resource. Its objects are *Object.
func (c *Client) Raw(kind schema.GroupVersionKind, plural string) (*Resource, error) {
	scheme := runtime.NewScheme()
	scheme.AddKnownTypeWithName(kind, &Object{})
	scheme.AddKnownTypeWithName(kind.GroupVersion().WithKind(kind.Kind+"List"), &objectList{})
	return c.resource(scheme, kind.GroupVersion(), plural, "/apis", runtime.ContentTypeJSON)
}

func (c *Client) resource(
	scheme *runtime.Scheme, version schema.GroupVersion, plural, apiPath, contentType string,
) (*Resource, error) {
	metav1.AddToGroupVersion(scheme, version)
	config := rest.CopyConfig(c.Config)
	config.GroupVersion = &version
	config.APIPath = apiPath
	config.ContentType = contentType
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()

	resource := &Resource{plural: plural, raw: contentType == runtime.ContentTypeJSON}
	recorder := retryAfterRecorder{next: c.transport, resource: resource}
	client, err := rest.RESTClientForConfigAndClient(config, &http.Client{Transport: recorder})
	if err != nil {
		return nil, fmt.Errorf("making a client for %s: %w; check the kubeconfig's server", plural, err)
	}
	resource.rest = client
	return resource, nil
}

func (r *Resource) request(verb string) *rest.Request {
	return r.rest.Verb(verb).Resource(r.plural).MaxRetries(0)
}

// RetryAfter returns how much longer the server has asked us to send no request for this resource.
func (r *Resource) RetryAfter() time.Duration {
	return max(time.Until(time.Unix(0, r.notBefore.Load())), 0)
}

// retryAfterRecorder records the Retry-After header of each failed request. With retries on,
// client-go would sleep and then resend an outdated body. With retries off, it drops the header.
type retryAfterRecorder struct {
	next     http.RoundTripper
	resource *Resource
}

func (r retryAfterRecorder) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := r.next.RoundTrip(request)
	if err != nil || response.StatusCode < http.StatusBadRequest {
		return response, err
	}
	seconds, err := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16)
	if err == nil {
		r.resource.notBefore.Store(time.Now().Add(time.Duration(seconds) * time.Second).UnixNano())
	}
	return response, nil
}
