// Package kube is the agent's connection to the API server. It uses client-go's REST layer with a
// scheme of its own, since the full clientset would double the binary.
package kube

import (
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
)

// FieldManager is the name under which the API server records our writes.
const FieldManager = "numascout"

const (
	requestTimeout = 10 * time.Second
	metadataOnly   = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1, application/json"
)

// Client reaches one API server, over one connection.
type Client struct {
	Config *rest.Config
	http   *http.Client
}

// Connect loads a kubeconfig: the one named, else $KUBECONFIG's or the user's, else the pod's own
// service account. It makes no request.
func Connect(kubeconfig, userAgent string) (*Client, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = kubeconfig
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no cluster is configured: pass --kubeconfig with a file that names one, or run in a pod with a service account token")
	}
	var client *http.Client
	if err == nil {
		config.UserAgent = userAgent
		config.QPS = -1 // every caller paces itself
		client, err = rest.HTTPClientFor(config)
	}
	if err != nil {
		return nil, fmt.Errorf("loading the kubeconfig: %w; pass --kubeconfig with a file that kubectl accepts", err)
	}
	return &Client{config, client}, nil
}

// Resource is one kind of object. Each obeys its own Retry-After, so that none holds up another.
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

func (c *Client) resource(scheme *runtime.Scheme, version schema.GroupVersion, plural, apiPath, contentType string) (*Resource, error) {
	metav1.AddToGroupVersion(scheme, version)
	config := rest.CopyConfig(c.Config)
	config.GroupVersion, config.APIPath, config.ContentType = &version, apiPath, contentType
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()

	r := &Resource{plural: plural, raw: contentType == runtime.ContentTypeJSON}
	var err error
	r.rest, err = rest.RESTClientForConfigAndClient(config, &http.Client{Transport: retryAfterNoter{c.http.Transport, r}})
	if err != nil {
		return nil, fmt.Errorf("making a client for %s: %w; check the kubeconfig's server", plural, err)
	}
	return r, nil
}

// retryAfterNoter reads the header itself: client-go would either sleep on it and then send a
// stale body, or drop it.
type retryAfterNoter struct {
	next     http.RoundTripper
	resource *Resource
}

func (n retryAfterNoter) RoundTrip(request *http.Request) (*http.Response, error) {
	next := n.next
	if next == nil {
		next = http.DefaultTransport
	}
	response, err := next.RoundTrip(request)
	if err == nil && response.StatusCode >= http.StatusBadRequest {
		if seconds, err := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16); err == nil {
			n.resource.notBefore.Store(time.Now().Add(time.Duration(seconds) * time.Second).UnixNano())
		}
	}
	return response, err
}

func (r *Resource) request(verb string) *rest.Request {
	return r.rest.Verb(verb).Resource(r.plural).MaxRetries(0)
}
