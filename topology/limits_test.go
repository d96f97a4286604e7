package topology_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/numascout/numascout/topology"
	"github.com/numascout/numascout/topology/model"
	"github.com/numascout/numascout/topology/zone"
)

func TestDetailIsDroppedPastTheLimitAndTotalsStay(t *testing.T) {
	for _, c := range []struct {
		pods, nameLength, devices int
		detail                    model.Status
	}{{1100, 30, 0, model.True}, {1100, 250, 0, model.False}, {4000, 10, 0, model.False}, {1, 10, 30_000, model.False}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			s := newScenario(t)
			for i := range c.pods {
				uid := fmt.Sprintf("%0*d-%s", c.nameLength, i, strings.Repeat("u", 5))
				s.kubelet.Pods = append(s.kubelet.Pods, s.create(uid, model.Holding{Name: "app", Memory: memory(1, i%4)}))
			}
			for i := range c.devices {
				s.kubelet.Devices = append(s.kubelet.Devices, model.Device{Resource: "x/slice", ID: fmt.Sprint(i), NUMA: ids(2)})
			}
			node := s.read().exact().free("0/memory", int64(1024-(c.pods+3)/4)*mebibyte).free("2/x/slice", int64(c.devices)).report.Node
			expect(t, "DetailComplete", c.detail, node.Condition(model.DetailComplete).Status)
			object, _ := json.Marshal(zone.ToCNR(node))
			if len(object) > topology.MaxDetailBytes {
				t.Errorf("the object has %d bytes", len(object))
			}
		})
	}
}

func TestNUMAIDsAbove63AreToldOf(t *testing.T) {
	s := newScenario(t)
	s.machine.NUMA = append(s.machine.NUMA, model.NUMANode{ID: 250})
	expect(t, "reason", "NUMAIDsAbove63", s.read().report.Node.Condition(model.DetailComplete).Reason)
}
