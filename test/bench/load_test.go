//go:build bench

package bench_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/numascout/numascout/test/rig"
)

// BenchmarkAPILoad counts one agent's requests and bytes, from which a fleet's load follows.
func BenchmarkAPILoad(b *testing.B) {
	n := usual.newNode(b)
	measure := func(name string, times int, phase func()) {
		start, sent, received := time.Now(), n.Proxy.Sent.Load(), n.Proxy.Received.Load()
		phase()
		n.Polls(5) // for what follows from it
		count := func(match func(rig.Request) bool) float64 {
			return float64(
				len(n.Proxy.Requests(func(r rig.Request) bool { return r.Time.After(start) && match(r) })),
			) / float64(
				times,
			)
		}
		figure(name+": lists", count(func(r rig.Request) bool { return !r.Watch && !r.Writes("") }), 0, "requests")
		figure(name+": watches", count(func(r rig.Request) bool { return r.Watch }), 0, "requests")
		figure(name+": writes", count(func(r rig.Request) bool { return r.Writes("") }), 0, "requests")
		figure(name+": sent", float64(n.Proxy.Sent.Load()-sent)/1024/float64(times), 0, "KiB")
		figure(name+": received", float64(n.Proxy.Received.Load()-received)/1024/float64(times), 0, "KiB")
	}
	fmt.Println()
	measure("first start", 1, func() {
		n.StartAgent()
		awaitPublished(b, n)
	})
	const pods = 10
	measure("one pinned pod, from creation to deletion", pods, func() {
		for i := range pods {
			pod := n.Admit(fmt.Sprint("churn-", i), usual.lastCore())
			n.Polls(2)
			n.Start(pod)
			n.Polls(2)
			n.Remove(pod)
			n.Polls(2)
		}
	})
	n.Proxy.Down()
	n.Polls(8) // until the retries have slowed to their limit
	dials, start := n.Proxy.Dials.Load(), time.Now()
	n.Polls(15)
	figure(
		"during an outage: connection attempts",
		float64(n.Proxy.Dials.Load()-dials)/time.Since(start).Seconds(),
		0,
		"a second",
	)
	measure("reconnecting", 1, n.Proxy.Up)
}
