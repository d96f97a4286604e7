package kube

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	goruntime "runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/rest"

	"github.com/numascout/numascout/internal/kube/kubetest"
)

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

func newTestClient(t *testing.T, transport http.RoundTripper) *Client {
	t.Helper()
	client, err := NewClient(&rest.Config{Host: "http://api.invalid", Transport: transport})
	if err != nil {
		t.Fatal(err)
	}
	return client
}

// watchTest is a running watch of one object, trimmed to the value of its "colour" label.
type watchTest struct {
	*testing.T
	server *kubetest.Server
	watch  *Watch[string]
	// outages counts the notifications at which the watch was not current.
	outages atomic.Int64
}

func runWatchTest(t *testing.T, test func(*watchTest)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		kind := schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Widget"}
		w := &watchTest{T: t, server: kubetest.NewServer(kind)}
		resource, err := newTestClient(t, w.server).Raw(kind, "widgets")
		if err != nil {
			t.Fatal(err)
		}
		w.watch = NewWatch(resource, "metadata.name=a", func(o *Object) string { return o.Labels["colour"] }, func() {
			if !w.watch.Snapshot().Synced {
				w.outages.Add(1)
			}
		})
		w.setColour("red")
		go w.watch.Run(t.Context())
		time.Sleep(time.Minute)
		w.expect(true, "red")
		test(w)
	})
}

func (w *watchTest) setColour(colour string) {
	w.server.Edit(fmt.Sprintf(`{"metadata":{"name":"a","labels":{"colour":%q}}}`, colour))
}

func (w *watchTest) expect(synced bool, items ...string) {
	w.Helper()
	synctest.Wait()
	got := w.watch.Snapshot()
	if got.Synced != synced || !slices.Equal(got.Items, items) || (w.watch.Problem() == "") != synced {
		w.Fatalf("got %+v, want synced=%t with %v", got, synced, items)
	}
}

// expectLists also checks that every list was a consistent read of only the selected objects.
func (w *watchTest) expectLists(want int) {
	w.Helper()
	lists := w.server.Requests(kubetest.Request.IsList)
	if len(lists) != want {
		w.Errorf("got %d lists, want %d", len(lists), want)
	}
	for _, list := range lists {
		if list.Query.Has("resourceVersion") {
			w.Errorf("a lagging cache could have answered the list %v", list.Query)
		}
	}
	for _, request := range w.server.Requests(func(kubetest.Request) bool { return true }) {
		if request.Query.Get("fieldSelector") != "metadata.name=a" {
			w.Errorf("the request %v lacks the field selector", request.Query)
		}
	}
}

func TestACleanCloseIsResumedWithoutAListOrAnOutage(t *testing.T) {
	runWatchTest(t, func(w *watchTest) {
		w.server.CloseWatches()
		w.setColour("blue")
		w.expect(true, "blue")
		time.Sleep(3 * time.Hour) // The server ends the watch on time, several times over.
		w.server.Delete()
		w.expect(true)
		w.expectLists(1)
		if w.outages.Load() != 0 || w.watch.Snapshot().Interruptions != 1 {
			w.Errorf("got %d outages and %+v, want only one interruption", w.outages.Load(), w.watch.Snapshot())
		}
	})
}

func TestAnOutageIsReportedAndRetriedByItsClass(t *testing.T) {
	for name, c := range map[string]struct {
		code              int
		retryAfter        string
		shortest, longest time.Duration
	}{
		"connection refused": {0, "", 2 * time.Second, 3 * time.Second},
		"unavailable":        {http.StatusServiceUnavailable, "", 2 * time.Second, 3 * time.Second},
		"throttled":          {http.StatusTooManyRequests, "", time.Second, 1500 * time.Millisecond},
		"retry after":        {http.StatusTooManyRequests, "7", 7 * time.Second, 8500 * time.Millisecond},
		"forbidden":          {http.StatusForbidden, "", 54 * time.Second, time.Minute},
		"no CRD":             {http.StatusNotFound, "", 54 * time.Second, time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			runWatchTest(t, func(w *watchTest) {
				w.server.Intercept(func(kubetest.Request) (*http.Response, error) {
					if c.code == 0 {
						return nil, syscall.ECONNREFUSED
					}
					response := kubetest.Failure(c.code)
					response.Header.Set("Retry-After", c.retryAfter)
					return response, nil
				})
				start := time.Now()
				w.server.CloseWatches()
				w.setColour("blue")
				w.expect(false, "red")

				time.Sleep(5 * time.Minute)
				w.expect(false, "red")
				if lost := w.watch.Snapshot().Lost; !lost.Equal(start) {
					w.Errorf("lost at %s, want %s", lost, start)
				}
				lists := w.server.Requests(kubetest.Request.IsList)
				gap := lists[len(lists)-1].Time.Sub(lists[len(lists)-2].Time)
				if gap < c.shortest || gap > c.longest {
					w.Errorf("retried after %s, want %s to %s", gap, c.shortest, c.longest)
				}

				w.server.Intercept(nil)
				time.Sleep(c.longest)
				w.expect(true, "blue")
				w.expectLists(len(lists) + 1)
			})
		})
	}
}

func TestAnErrorEventLeadsToAConsistentList(t *testing.T) {
	for _, code := range []int{http.StatusGone, http.StatusTooManyRequests, http.StatusInternalServerError} {
		runWatchTest(t, func(w *watchTest) {
			w.server.FailWatches(code)
			w.setColour("blue")
			w.expect(false, "red")
			if got := statusCode(w.watch.Snapshot().Err); int(got) != code {
				w.Errorf("got status %d, want %d", got, code)
			}
			time.Sleep(150 * time.Millisecond)
			w.expect(true, "blue")
			w.expectLists(2)
		})
	}
}

func podListResponse(list *corev1.PodList) (*http.Response, error) {
	list.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "PodList"}
	list.ResourceVersion = "1"
	var body bytes.Buffer
	err := protobuf.NewSerializer(nil, nil).Encode(list, &body)
	header := http.Header{"Content-Type": {runtime.ContentTypeProtobuf}}
	return &http.Response{StatusCode: http.StatusOK, Header: header, Body: io.NopCloser(&body)}, err
}

func newPodWatch(t *testing.T, server roundTripFunc, trim func(*corev1.Pod) string) *Watch[string] {
	t.Helper()
	pods, err := newTestClient(t, server).Core("pods")
	if err != nil {
		t.Fatal(err)
	}
	return NewWatch(pods, "spec.nodeName=a", trim, func() {})
}

func TestAWatchThatIsNeverAcceptedIsNotCurrent(t *testing.T) {
	// After the shorter wait the connection closes. The longer wait is a server that hangs.
	for _, closeAfter := range []time.Duration{2 * time.Second, time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			pods := newPodWatch(t, func(request *http.Request) (*http.Response, error) {
				if !request.URL.Query().Has("watch") {
					return podListResponse(&corev1.PodList{})
				}
				select {
				case <-request.Context().Done():
				case <-time.After(closeAfter):
				}
				return nil, io.EOF
			}, (*corev1.Pod).GetName)
			go pods.Run(t.Context())
			time.Sleep(min(closeAfter, requestTimeout) + time.Millisecond)
			if got := pods.Snapshot(); got.Synced || got.Err == nil {
				t.Errorf("with a close after %s, got %+v", closeAfter, got)
			}
		})
	}
}

func liveHeap() int64 {
	goruntime.GC()
	var stats goruntime.MemStats
	goruntime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestAPileOfFailedPodsIsNeverHeldDecodedAtOnce(t *testing.T) {
	const podCount, podSize, heapLimit = 12_500, 10_000, 20 << 20
	server := func(request *http.Request) (*http.Response, error) {
		query := request.URL.Query()
		if query.Has("watch") {
			<-request.Context().Done()
			return nil, request.Context().Err()
		}
		first, _ := strconv.Atoi(query.Get("continue"))
		limit, _ := strconv.Atoi(query.Get("limit"))
		end := min(first+cmp.Or(limit, podCount), podCount)
		list := &corev1.PodList{}
		if end < podCount {
			list.Continue = strconv.Itoa(end)
		}
		status := corev1.PodStatus{Phase: corev1.PodFailed, Message: strings.Repeat("x", podSize)}
		for i := first; i < end; i++ {
			pod := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: strconv.Itoa(i)}, Status: status}
			list.Items = append(list.Items, pod)
		}
		return podListResponse(list)
	}
	synctest.Test(t, func(t *testing.T) {
		before := liveHeap()
		var peak int64
		trimmed := 0
		pods := newPodWatch(t, server, func(pod *corev1.Pod) string {
			trimmed++
			if trimmed%1250 == 1 {
				peak = max(peak, liveHeap()-before)
			}
			return pod.Name
		})
		go pods.Run(t.Context())
		synctest.Wait()
		if got := len(pods.Snapshot().Items); got != podCount {
			t.Fatalf("got %d pods, want %d: %s", got, podCount, pods.Problem())
		}
		t.Logf("the live heap grew by at most %.1f MiB", float64(peak)/(1<<20))
		if peak > heapLimit {
			t.Errorf("the live heap grew by %d bytes, want at most %d", peak, heapLimit)
		}
	})
}
