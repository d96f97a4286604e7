package kube

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
)

const (
	// pageSize bounds how many objects are held fully decoded during a list.
	pageSize = 250
	// pageTimeout is the API server's own default. Before Kubernetes 1.31 a consistent list is read
	// from etcd, which can take far longer than other requests on a large cluster.
	pageTimeout = time.Minute
	// eventBufferBytes holds a whole event of a usual node, which is then copied only once.
	eventBufferBytes = 64 << 10
)

var (
	errWatchDropped    = errors.New("the watch was dropped")
	errWatchUnanswered = errors.New("the request to watch was not answered in time")
)

// list calls visit for each object that matches the selector, one page at a time, and returns the
// list's resourceVersion.
//
// The request names no resourceVersion, which asks for a consistent read. Any other read may come
// from a cache that lags behind, and a pod that is missing from it would be taken to have ended.
func (r *Resource) list(ctx context.Context, selector string, visit func(runtime.Object)) (string, error) {
	options := metav1.ListOptions{FieldSelector: selector, Limit: pageSize}
	for {
		page, err := r.listPage(ctx, options)
		if err != nil {
			return "", err
		}
		pageMeta, err := meta.ListAccessor(page)
		if err != nil {
			return "", err
		}
		err = meta.EachListItem(page, func(object runtime.Object) error {
			visit(object)
			return nil
		})
		if err != nil || pageMeta.GetContinue() == "" {
			return pageMeta.GetResourceVersion(), err
		}
		options.Continue = pageMeta.GetContinue()
	}
}

func (r *Resource) listPage(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	return r.get(options).Do(ctx).Get()
}

// Get decodes one namespaced object of a resource from Raw.
func (r *Resource) Get(ctx context.Context, namespace, name string, into runtime.Object) error {
	body, err := r.request(http.MethodGet).Namespace(namespace).Name(name).Do(ctx).Raw()
	if err != nil {
		return err
	}
	return json.Unmarshal(body, into)
}

// watch opens a watch. It returns an error unless the server has accepted the request.
func (r *Resource) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	options.Watch = true
	request := r.get(options)
	if r.raw {
		body, err := request.Stream(ctx)
		if err != nil {
			return nil, err
		}
		decoder := objectDecoder{body: body, lines: bufio.NewReaderSize(body, eventBufferBytes)}
		reporter := apierrors.NewClientErrorReporter(
			http.StatusInternalServerError, http.MethodGet, "ClientWatchDecoding")
		return watch.NewStreamWatcher(decoder, reporter), nil
	}
	stream, err := request.Watch(ctx)
	if err != nil {
		return nil, err
	}
	// If the connection times out or closes before the server answers, client-go returns an empty
	// watch and no error. That would look like a healthy watch that has closed cleanly.
	if _, accepted := stream.(*watch.StreamWatcher); !accepted {
		return nil, errWatchDropped
	}
	return stream, nil
}

func (r *Resource) get(options metav1.ListOptions) *rest.Request {
	return r.request(http.MethodGet).
		SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion)
}
