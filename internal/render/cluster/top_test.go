package cluster

import (
	"strings"
	"testing"

	"github.com/numascout/numascout/internal/fleet"
	"github.com/numascout/numascout/internal/render"
	"github.com/numascout/numascout/test/synthetic"
)

func TestTopFitsEightyColumnsWithoutCuttingAName(t *testing.T) {
	for _, name := range []string{"n", "worker-eu-1a-17", "ip-10-100-200-123.eu-central-1.compute.internal"} {
		var p Page
		host := synthetic.New(
			name,
			synthetic.Hardware{Sockets: 2, NUMAPerSocket: 1, CoresPerNUMA: 64, Threads: 2, MemoryPerNUMA: 768 * synthetic.Gi},
		)
		p.Top(synthetic.Fleet(host.Hold("a", "0-127", synthetic.Gi, "0").Policy("restricted", "pod")).Top(nil))
		for line := range strings.SplitSeq(p.String(), "\n") {
			if len([]rune(line)) > 80 || !strings.Contains(p.String(), name) {
				t.Errorf("got:\n%s", &p)
			}
		}
	}
}

func TestColorChangesNoText(t *testing.T) {
	summaries := []fleet.Summary{{Node: "n", Trust: fleet.TrustStale, Findings: 1}}
	plain, colored := &Page{}, &Page{render.Page{Options: render.Options{Color: true}}}
	plain.Top(summaries)
	colored.Top(summaries)
	stripped := strings.NewReplacer("\x1b[0m", "", "\x1b[1m", "", "\x1b[31m", "", "\x1b[33m", "").Replace(colored.String())
	if stripped != plain.String() || stripped == colored.String() {
		t.Errorf("got %q and %q", plain, colored)
	}
}
