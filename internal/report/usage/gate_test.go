package usage

import (
	"testing"
	"time"

	"github.com/numascout/numascout/internal/hoststate"
)

func TestGate(t *testing.T) {
	published := Status(feed(steady(10), steady(20)), at(0))
	onNode8 := func(milliCPU, mebibytes int64) func(*hoststate.Usage) {
		return func(u *hoststate.Usage) { u.Node.NUMA[8] = load(milliCPU, mebibytes) }
	}
	for _, c := range []struct {
		name   string
		gate   Gate
		second int
		edit   func(*hoststate.Usage)
		want   bool
	}{
		{"no change, for long", Gate{}, 9999, onNode8(1100, 300), false},
		{"CPU under the threshold", Gate{}, 60, onNode8(1205, 300), false},
		{"CPU past it", Gate{}, 60, onNode8(1215, 300), true},
		{"CPU under a higher one", Gate{ThresholdPercent: 50}, 60, onNode8(1600, 300), false},
		{"memory falls", Gate{}, 60, onNode8(1100, 200), true},
		{"too soon", Gate{}, 59, onNode8(0, 0), false},
		{"a shorter interval", Gate{MinInterval: 10 * time.Second}, 10, onNode8(0, 0), true},
		{"the clock was set back", Gate{}, -3600, onNode8(0, 0), true},
		{"noise on an idle group", Gate{}, 60, func(u *hoststate.Usage) { u.Groups[3].Total = load(50, 20) }, false},
		{"a pod has gone", Gate{}, 60, func(u *hoststate.Usage) { u.Groups[1].Pods = nil }, true},
		{"a figure has gone", Gate{}, 60, func(u *hoststate.Usage) { delete(u.Node.NUMA, 0) }, true},
	} {
		usage := feed(steady(10), steady(20))
		c.edit(usage)
		if got := c.gate.ShouldWrite(published, Status(usage, at(c.second))); got != c.want {
			t.Errorf("%s: got %v", c.name, got)
		}
	}
	if !(Gate{}).ShouldWrite(nil, published) || (Gate{}).ShouldWrite(published, nil) {
		t.Error("the first figures are written, and absent ones are not")
	}
}
