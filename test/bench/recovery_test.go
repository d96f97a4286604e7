//go:build bench

package bench_test

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/numascout/numascout/test/fakekubelet"
	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/rig"
)

// faultLength lets the retries of all but a 403 slow to their limit.
const faultLength = 10 * time.Second

type fault struct {
	name   string
	target float64
	// begin returns what ends the fault.
	begin func(*testing.B, *rig.Node) (end func())
}

func kubeletFault(name string, injected fakekubelet.Fault) fault {
	return fault{name, 2, func(_ *testing.B, n *rig.Node) func() {
		n.Kubelet.Inject(injected)
		return func() { n.Kubelet.Inject(fakekubelet.Fault{}) }
	}}
}

func refusal(code int, target float64) fault {
	return fault{fmt.Sprint("writes answered ", code), target, func(_ *testing.B, n *rig.Node) func() {
		n.Proxy.Intercept(
			func(r rig.Request, w http.ResponseWriter) bool { return r.Writes("") && rig.Refuse(w, code) },
		)
		return func() { n.Proxy.Intercept(nil) }
	}}
}

// damage is a fault that is over as soon as it is done.
func damage(name string, do func(*testing.B, *rig.Node)) fault {
	return fault{name, 2, func(b *testing.B, n *rig.Node) func() {
		return func() {
			from := len(n.CNRs.Versions())
			do(b, n)
			awaitEvent(b, n.CNRs, from, anyEvent)
		}
	}}
}

// BenchmarkRecovery admits a pod during each fault, and times the fault's end to both objects being exact.
func BenchmarkRecovery(b *testing.B) {
	faults := []fault{
		{"kubelet gone", 2, func(_ *testing.B, n *rig.Node) func() { n.Kubelet.Stop(); return n.Kubelet.Start }},
		kubeletFault(
			"a call that hangs",
			fakekubelet.Fault{Before: func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }},
		),
		kubeletFault(
			"ResourceExhausted",
			fakekubelet.Fault{
				Before: func(context.Context) error { return status.Error(codes.ResourceExhausted, "rate limit") },
			},
		),
		kubeletFault("kubelet starting", fakekubelet.Starting()),
		kubeletFault("empty List", fakekubelet.Listing()),
		{"API server down", 5, func(_ *testing.B, n *rig.Node) func() { n.Proxy.Down(); return n.Proxy.Up }},
		refusal(http.StatusTooManyRequests, 2),
		refusal(http.StatusConflict, 2),
		refusal(http.StatusForbidden, 60),
		damage("object deleted", func(b *testing.B, n *rig.Node) {
			fixture.Must(b, n.CNRResource().Delete(b.Context(), n.Name, metav1.DeleteOptions{}))
		}),
		damage(
			"zones emptied",
			func(_ *testing.B, n *rig.Node) { n.PatchCNR(`{"status": {"topologyZone": []}}`, "status") },
		),
	}
	fmt.Println()
	n := cluster.NewNode(b)
	n.Run("a", rig.App(1, 4, 5))
	agent := n.StartAgent()
	for i, f := range faults {
		n.AwaitExact()
		end := f.begin(b, n)
		pod := n.Run(fmt.Sprint("during-", i), rig.App(3, 12, 13))
		time.Sleep(faultLength)
		start := time.Now()
		end()
		n.AwaitExact()
		figure("right again after: "+f.name, time.Since(start).Seconds(), f.target, "s")
		n.Remove(pod)
	}
	start := time.Now()
	agent.Stop()
	figure("SIGTERM to exit", time.Since(start).Seconds(), 2, "s")
}
