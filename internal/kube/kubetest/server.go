// Package kubetest is an in-memory API server for custom resources. It uses no sockets, so tests
// can run it under testing/synctest. The integration tests cover the real API server.
package kubetest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"time"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
)

// Request is one request that the server has received.
type Request struct {
	Time   time.Time
	Method string
	Path   string
	Query  url.Values
	Body   string
}

// IsWatch reports whether the request opens a watch.
func (r Request) IsWatch() bool { return r.Query.Get("watch") == "true" }

// IsList reports whether the request lists objects.
func (r Request) IsList() bool { return r.Method == http.MethodGet && !r.IsWatch() }

// IsWrite reports whether the request changes an object.
func (r Request) IsWrite() bool { return r.Method != http.MethodGet }

// Interceptor answers a request in place of the server, or returns two nils to let it through.
type Interceptor func(Request) (*http.Response, error)

// Server is an http.RoundTripper that stores at most one object of one kind.
type Server struct {
	kind schema.GroupVersionKind

	mu     sync.Mutex
	object []byte
	// history holds each watch event. The event at index i has resourceVersion i+2.
	history   [][]byte
	watches   []chan []byte
	requests  []Request
	intercept Interceptor
}

// NewServer returns a server that has no object.
func NewServer(kind schema.GroupVersionKind) *Server { return &Server{kind: kind} }

// Intercept replaces the interceptor. Nil removes it.
func (s *Server) Intercept(intercept Interceptor) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.intercept = intercept
}

// Requests returns the requests so far that match.
func (s *Server) Requests(match func(Request) bool) []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.requests), func(r Request) bool { return !match(r) })
}

// Object returns the stored object as JSON. It is empty if there is none.
func (s *Server) Object() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return string(s.object)
}

// Edit applies a merge patch as another client would. It creates the object if there is none.
func (s *Server) Edit(patch string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.apply([]byte(patch))
}

// Delete removes the object as another client would.
func (s *Server) Delete() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.remove()
}

// CloseWatches ends every open watch cleanly.
func (s *Server) CloseWatches() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, events := range s.watches {
		close(events)
	}
	s.watches = nil
}

// FailWatches sends an error event with the HTTP status code to every open watch.
func (s *Server) FailWatches(code int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.broadcast(encodeEvent(watch.Error, encodeStatus(code)))
}

// Failure returns the API server's response for an HTTP status code.
func Failure(code int) *http.Response { return respond(code, encodeStatus(code)) }

// RoundTrip implements http.RoundTripper.
func (s *Server) RoundTrip(raw *http.Request) (*http.Response, error) {
	request := Request{Time: time.Now(), Method: raw.Method, Path: raw.URL.Path, Query: raw.URL.Query()}
	if raw.Body != nil {
		request.Body = string(must(io.ReadAll(raw.Body)))
	}
	s.mu.Lock()
	s.requests = append(s.requests, request)
	intercept := s.intercept
	s.mu.Unlock()
	if intercept != nil {
		response, err := intercept(request)
		if response != nil || err != nil {
			return response, err
		}
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case request.IsWatch():
		return s.watch(raw.Context(), request), nil
	case request.IsList():
		const list = `{"apiVersion":%q,"kind":"%sList","metadata":{"resourceVersion":"%d"},"items":[%s]}`
		body := fmt.Appendf(nil, list, s.kind.GroupVersion(), s.kind.Kind, s.version(), s.object)
		return respond(http.StatusOK, body), nil
	default:
		return s.write(request), nil
	}
}

func (s *Server) version() int { return len(s.history) + 1 }

func (s *Server) write(request Request) *http.Response {
	creates := request.Method == http.MethodPost
	precondition := metadataOf([]byte(request.Body)).ResourceVersion
	switch {
	case !creates && s.object == nil:
		return Failure(http.StatusNotFound)
	case creates && s.object != nil, precondition != "" && precondition != strconv.Itoa(s.version()):
		return Failure(http.StatusConflict)
	case request.Method == http.MethodDelete:
		s.remove()
		return respond(http.StatusOK, []byte("{}"))
	default:
		s.apply([]byte(request.Body))
		return respond(http.StatusOK, s.object)
	}
}

func (s *Server) apply(patch []byte) {
	eventType := watch.Modified
	if s.object == nil {
		eventType = watch.Added
		const empty = `{"apiVersion":%q,"kind":%q,"metadata":{"uid":"uid-%d"}}`
		s.object = fmt.Appendf(nil, empty, s.kind.GroupVersion(), s.kind.Kind, s.version())
	}
	s.object = must(jsonpatch.MergePatch(s.object, patch))
	s.publish(eventType)
}

func (s *Server) remove() {
	s.publish(watch.Deleted)
	s.object = nil
}

func (s *Server) publish(eventType watch.EventType) {
	nextVersion := fmt.Appendf(nil, `{"metadata":{"resourceVersion":"%d"}}`, s.version()+1)
	s.object = must(jsonpatch.MergePatch(s.object, nextVersion))
	event := encodeEvent(eventType, s.object)
	s.history = append(s.history, event)
	s.broadcast(event)
}

func (s *Server) broadcast(event []byte) {
	for _, events := range s.watches {
		events <- event
	}
}

func (s *Server) watch(ctx context.Context, request Request) *http.Response {
	const maxPendingEvents = 1000
	events := make(chan []byte, maxPendingEvents)
	from := must(strconv.Atoi(request.Query.Get("resourceVersion")))
	for _, event := range s.history[from-1:] {
		events <- event
	}
	s.watches = append(s.watches, events)
	timeout := time.After(must(time.ParseDuration(request.Query.Get("timeoutSeconds") + "s")))

	reader, writer := io.Pipe()
	go func() {
		defer func() { _ = writer.Close() }()
		for {
			select {
			case <-ctx.Done():
				return
			case <-timeout:
				return
			case event, open := <-events:
				if !open {
					return
				}
				_, _ = writer.Write(event) // It fails only once the client has stopped reading.
			}
		}
	}()
	response := respond(http.StatusOK, nil)
	response.Body = reader
	return response
}

func metadataOf(object []byte) metav1.ObjectMeta {
	var head metav1.PartialObjectMetadata
	_ = json.Unmarshal(object, &head) // A body without metadata has no precondition.
	return head.ObjectMeta
}

func encodeEvent(eventType watch.EventType, object []byte) []byte {
	return fmt.Appendf(nil, `{"type":%q,"object":%s}`+"\n", eventType, object)
}

func encodeStatus(code int) []byte {
	status := apierrors.NewGenericServerResponse(code, "", schema.GroupResource{}, "", "", 0, false).Status()
	status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
	return must(json.Marshal(status))
}

func respond(code int, body []byte) *http.Response {
	return &http.Response{
		StatusCode: code,
		Header:     http.Header{"Content-Type": {"application/json"}},
		Body:       io.NopCloser(bytes.NewReader(body)),
	}
}

// must panics on an error, which can only come from a malformed request or test input.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
