package top_test

import (
	"strings"
	"testing"

	"github.com/numascout/numascout/internal/planner"
	"github.com/numascout/numascout/internal/query"
	"github.com/numascout/numascout/internal/query/top"
	"github.com/numascout/numascout/internal/render"
	"github.com/numascout/numascout/test/synthetic"
)

func TestTopFitsEightyColumnsWithoutCuttingAName(t *testing.T) {
	for _, name := range []string{"n", "worker-eu-1a-17", "ip-10-100-200-123.eu-central-1.compute.internal"} {
		var p query.Page
		host := synthetic.New(
			name,
			synthetic.Hardware{Sockets: 2, NUMAPerSocket: 1, CoresPerNUMA: 64, Threads: 2, MemoryPerNUMA: 768 * synthetic.Gi},
		)
		top.Nodes{
			Nodes: top.ByNode(synthetic.Cluster(host.Hold("a", "0-127", synthetic.Gi, "0").Policy("restricted", "pod")), nil),
		}.Print(
			&p,
		)
		for line := range strings.SplitSeq(p.String(), "\n") {
			if len([]rune(line)) > 80 || !strings.Contains(p.String(), name) {
				t.Errorf("got:\n%s", &p)
			}
		}
	}
}

func TestColorChangesNoText(t *testing.T) {
	summaries := []top.Summary{{Node: "n", Trust: planner.TrustStale, FindingCounts: query.FindingCounts{Warnings: 1}}}
	plain, colored := &query.Page{}, &query.Page{Page: render.Page{Options: render.Options{Color: true}}}
	top.Nodes{Nodes: summaries}.Print(plain)
	top.Nodes{Nodes: summaries}.Print(colored)
	stripped := strings.NewReplacer("\x1b[0m", "", "\x1b[1m", "", "\x1b[31m", "", "\x1b[33m", "").Replace(colored.String())
	if stripped != plain.String() || stripped == colored.String() {
		t.Errorf("got %q and %q", plain, colored)
	}
}
