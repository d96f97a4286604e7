package admission_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"

	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
	"github.com/numascout/numascout/test/synthetic"
)

func TestHeadroom(t *testing.T) {
	type size = admission.Size
	for name, c := range map[string]struct {
		host              *synthetic.Host
		largest, stranded size
	}{
		"empty":               {lab(single, each), size{4, gi}, size{}},
		"empty and wide":      {lab(restricted, each), size{14, 4 * gi}, size{}},
		"CPUs without memory": {lab(single, each).Hold("a", "4", gi, "1"), size{4, gi}, size{3, 0}},
		"memory without CPUs": {lab(single, each).Hold("a", "4-7", 24*mi, "1"), size{4, gi}, size{0, 1000 * mi}},
		"half a core":         {machine(1, 1, 4, single, "full-pcpus-only").Reserve("0"), size{6, gi}, size{1, 0}},
		"closed by groups":    {lab(single, each).Hold("a", "", 1536*mi, "0-1").Hold("b", "", 2*gi, "2-3"), size{}, size{14, 512 * mi}},
		"requested by others": {with(lab(single, each), func(h *synthetic.Host) { h.Run("a", synthetic.App("app", "cpu=11")) }), size{3, gi}, size{}},
	} {
		if h := nodeOf(c.host).Headroom(); h.Largest != c.largest || h.Stranded != c.stranded {
			t.Errorf("%s: got largest %v and stranded %v, want %v and %v", name, h.Largest, h.Stranded, c.largest, c.stranded)
		}
	}
}

func TestTheLargestPodFitsAndNoLargerOneDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for i := range 200 {
		h := lab([]kubelet.TopologyPolicy{single, restricted, none}[i%3], each)
		for numa := 1; numa < 4; numa++ {
			if cpus := random.IntN(5); cpus > 0 {
				h.Hold(fmt.Sprint("p", numa), synthetic.Span(4*numa, cpus).String(), random.Int64N(1000)*mi+mi, fmt.Sprint(numa))
			}
		}
		node := nodeOf(h)
		largest := node.Headroom().Largest
		admits := func(cpus, bytes int64) bool {
			return node.Predict(podOf(fmt.Sprintf("cpu=%d memory=%d", cpus, bytes))).Outcome == admission.Admit
		}
		if !admits(largest.CPUs, largest.Memory) || admits(largest.CPUs+1, mi) || admits(largest.CPUs, largest.Memory+mi) {
			t.Fatalf("case %d: %v is not the largest", i, largest)
		}
	}
}

func TestTheLargestPodOfEachNUMANode(t *testing.T) {
	// Nodes 0 and 1 are one memory group, and node 3 has no memory left.
	host := lab(restricted, each).Hold("wide", "", 1200*mi, "0-1").Hold("a", "8", 24*mi, "2").Hold("b", "", gi, "3")
	if got, want := nodeOf(host).LargestByNUMA(), (map[int]admission.Size{2: {CPUs: 3, Memory: 1000 * mi}}); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
