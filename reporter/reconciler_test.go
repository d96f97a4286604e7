package reporter

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	nrtapi "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/internal/kube"
	"github.com/numascout/numascout/internal/kube/kubetest"
	"github.com/numascout/numascout/internal/report/nrt"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/codec"
)

// reconcilerTest is a running Reporter whose two objects are both published with the zone "first".
type reconcilerTest struct {
	*testing.T
	reporter *Reporter
	// cnrs and nrts are the servers of the two kinds, and server is the one under test.
	cnrs, nrts, server *kubetest.Server
	status             func() Status
	// zonesPatch is a merge patch that replaces the zones with one named "theirs".
	zonesPatch string
}

func (r *reconcilerTest) RoundTrip(request *http.Request) (*http.Response, error) {
	if strings.Contains(request.URL.Path, cnr.Plural) {
		return r.cnrs.RoundTrip(request)
	}
	return r.nrts.RoundTrip(request)
}

func startReconcilers(t *testing.T) *reconcilerTest {
	t.Helper()
	r := &reconcilerTest{
		T:    t,
		cnrs: kubetest.NewServer(schema.GroupVersionKind{Group: cnr.Group, Version: cnr.Version, Kind: cnr.Kind}),
		nrts: kubetest.NewServer(schema.GroupVersionKind{Group: nrt.Group, Version: nrt.Version, Kind: nrt.Kind}),
	}
	client, err := kube.NewClient(&rest.Config{Host: "http://api.invalid", Transport: r})
	if err != nil {
		t.Fatal(err)
	}
	options := Options{NodeName: "node", Log: slog.New(slog.DiscardHandler), Changed: func() {}, Wrote: func(Write) {}}
	r.reporter, err = New(client, options)
	if err != nil {
		t.Fatal(err)
	}
	go r.reporter.CNR.Run(t.Context())
	go r.reporter.NRT.Run(t.Context())
	r.server = r.cnrs
	r.status = r.reporter.CNR.Status
	r.zonesPatch = `{"status":{"topologyZone":[{"name":"theirs"}]}}`
	r.desire("first")
	time.Sleep(time.Minute)
	return r
}

func forBothKinds(t *testing.T, test func(*reconcilerTest)) {
	t.Helper()
	for _, kind := range []string{cnr.Kind, nrt.Kind} {
		t.Run(kind, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := startReconcilers(t)
				if kind == nrt.Kind {
					r.server = r.nrts
					r.status = r.reporter.NRT.Status
					r.zonesPatch = `{"zones":[{"name":"theirs"}]}`
				}
				r.expect(Published, "first")
				test(r)
			})
		})
	}
}

func (r *reconcilerTest) desire(zone string, taints ...cnr.Taint) {
	metadata := metav1.ObjectMeta{Name: "node", Labels: map[string]string{codec.ManagedLabel: "true"}}
	r.reporter.CNR.SetDesired(Desired[cnr.CustomNodeResource]{
		NodeUID: "node-uid",
		Object: constant(&cnr.CustomNodeResource{
			ObjectMeta: metadata,
			Spec:       cnr.Spec{Taints: taints},
			Status:     cnr.Status{TopologyZone: []cnr.Zone{{Name: zone}}},
		}),
	})
	r.reporter.NRT.SetDesired(Desired[nrtapi.NodeResourceTopology]{
		NodeUID: "node-uid",
		Object:  constant(&nrtapi.NodeResourceTopology{ObjectMeta: metadata, Zones: nrtapi.ZoneList{{Name: zone}}}),
	})
	synctest.Wait()
}

func constant[T any](object *T) func() *T { return func() *T { return object } }

// expect checks the object's state, and that the stored object contains each of the strings.
func (r *reconcilerTest) expect(state State, stored ...string) {
	r.Helper()
	synctest.Wait()
	if got := r.status(); got.State != state {
		r.Fatalf("got %+v, want %q", got, state)
	}
	for _, want := range stored {
		if !strings.Contains(r.server.Object(), strconv.Quote(want)) {
			r.Fatalf("%q is not in %s", want, r.server.Object())
		}
	}
}

func (r *reconcilerTest) writes() []kubetest.Request {
	return r.server.Requests(kubetest.Request.IsWrite)
}

func (r *reconcilerTest) expectWrites(want int) {
	r.Helper()
	if got := r.writes(); len(got) != want {
		r.Fatalf("got %d writes, want %d: %+v", len(got), want, got)
	}
}

func TestEqualStateIsNotWritten(t *testing.T) {
	forBothKinds(t, func(r *reconcilerTest) {
		before := len(r.writes())
		r.desire("first")
		r.server.Edit(`{"metadata":{"labels":{"team":"a"}}}`)
		r.server.CloseWatches()
		time.Sleep(time.Minute)
		r.server.FailWatches(http.StatusGone)
		time.Sleep(3 * time.Hour)
		r.expect(Published, "first", "team")
		r.expectWrites(before)
	})
}

func TestALoneChangeIsWrittenAtOnceAndABurstIsMerged(t *testing.T) {
	forBothKinds(t, func(r *reconcilerTest) {
		before := len(r.writes())
		r.desire("lone")
		r.expect(Published, "lone")
		r.expectWrites(before + 1)

		time.Sleep(time.Minute)
		for i := range 50 {
			r.desire(fmt.Sprint("burst-", i))
			time.Sleep(20 * time.Millisecond)
		}
		time.Sleep(maxGap)
		r.expect(Published, "burst-49")
		if got := len(r.writes()) - before - 1; got > 8 {
			r.Errorf("the burst took %d writes, want at most 8", got)
		}
	})
}

func TestFailedWritesAreRetriedByTheirClass(t *testing.T) {
	for code, limits := range map[int][2]time.Duration{
		http.StatusConflict:           {time.Second, 1500 * time.Millisecond},
		http.StatusTooManyRequests:    {time.Second, 1500 * time.Millisecond},
		http.StatusServiceUnavailable: {2 * time.Second, 3 * time.Second},
		http.StatusForbidden:          {54 * time.Second, time.Minute},
	} {
		forBothKinds(t, func(r *reconcilerTest) {
			r.server.Intercept(func(kubetest.Request) (*http.Response, error) { return kubetest.Failure(code), nil })
			r.desire("second")
			time.Sleep(5 * time.Minute)
			r.expect(Failing, "first")
			writes := r.writes()
			gap := writes[len(writes)-1].Time.Sub(writes[len(writes)-2].Time)
			if gap < limits[0] || gap > limits[1] {
				r.Errorf("status %d was retried after %s, want within %v", code, gap, limits)
			}
			r.server.Intercept(nil)
			time.Sleep(limits[1])
			r.expect(Published, "second")
		})
	}
}

func TestAConflictKeepsTheOtherManagersEntry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := startReconcilers(t)
		r.server.Intercept(func(kubetest.Request) (*http.Response, error) {
			r.server.Intercept(nil)
			r.server.Edit(`{"spec":{"taints":[{"key":"theirs","effect":"NoSchedule"}]}}`)
			return nil, nil
		})
		ours := cnr.Taint{Key: kubelet.KeyPrefix + "ours", Effect: corev1.TaintEffectNoSchedule}
		r.desire("first", ours)
		r.expect(Published, "theirs", ours.Key)
	})
}

func TestAnotherManagersEditsAreRepairedAtOnceAndThenSlowly(t *testing.T) {
	forBothKinds(t, func(r *reconcilerTest) {
		r.server.Edit(`{"metadata":{"managedFields":[{"manager":"other"}]}}`)
		for range freeRepairs {
			r.server.Edit(r.zonesPatch)
			r.expect(Published, "first")
			time.Sleep(minGap)
		}
		r.server.Edit(r.zonesPatch)
		r.expect(Contested, "theirs")
		if problem := r.status().Problem; !strings.Contains(problem, `"other" keeps changing it`) {
			r.Errorf("the problem does not name the other manager: %s", problem)
		}
		time.Sleep(repairInterval)
		r.expect(Contested, "first")
		time.Sleep(2 * repairInterval)
		r.expect(Published, "first")
	})
}

func TestADeletedObjectIsCreatedAgain(t *testing.T) {
	forBothKinds(t, func(r *reconcilerTest) {
		r.server.Delete()
		time.Sleep(2 * minGap)
		r.expect(Published, "first", "node-uid")
	})
}

func TestAFieldThatTheServerDropsIsSentAgainOnlyIfTheCRDMayHaveChanged(t *testing.T) {
	forBothKinds(t, func(r *reconcilerTest) {
		before := len(r.writes())
		r.server.Intercept(func(request kubetest.Request) (*http.Response, error) {
			if !request.IsWrite() {
				return nil, nil
			}
			unchanged := io.NopCloser(strings.NewReader(r.server.Object()))
			return &http.Response{StatusCode: http.StatusOK, Body: unchanged}, nil
		})
		r.desire("second")
		time.Sleep(3 * time.Hour)
		r.expectWrites(before + 1)

		r.server.Intercept(nil)
		r.server.CloseWatches()
		time.Sleep(time.Second)
		r.expect(Published, "second")
	})
}

func TestASlowWriteOfOneObjectDoesNotDelayTheOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := startReconcilers(t)
		r.cnrs.Intercept(func(kubetest.Request) (*http.Response, error) {
			<-t.Context().Done()
			return nil, t.Context().Err()
		})
		r.desire("second")
		r.expect(Published, "first")
		r.server = r.nrts
		r.status = r.reporter.NRT.Status
		r.expect(Published, "second")
	})
}
