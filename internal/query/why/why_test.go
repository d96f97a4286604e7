package why_test

import (
	"slices"
	"testing"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/query/why"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
	"github.com/numascout/numascout/test/synthetic"
)

func TestWhyTrustsOnlyARecordThatExplainsTheRefusal(t *testing.T) {
	full := synthetic.Lab("n0").Hold("hog", "2-15", synthetic.Mi, "0").Topology
	for _, c := range []struct {
		record kubelet.Node
		want   why.Basis
	}{{full, why.BasisRecord}, {synthetic.Lab("n0").Topology, why.BasisPresent}} {
		h := synthetic.Lab("n0")
		first := kubelet.PodFromAPI(h.Refuse("a", admission.TopologyAffinityError, "cpu=3 memory=1Mi"))
		h.Pods = nil // the pod on record is gone, and a later one has its shape
		h.Refuse("b", admission.TopologyAffinityError, "cpu=3 memory=1Mi")
		h.Topology.Rejections = []kubelet.Rejection{
			{
				Pod:         first.Ref,
				Shape:       first.Shape(),
				Reason:      first.RejectionReason,
				Config:      c.record.Config,
				Allocations: *c.record.Allocations,
			},
		}

		f := synthetic.Cluster(h)
		e := why.Ask(f, why.Question{Pods: slices.Collect(f.Source.Pods)}).Explanations[0]
		if e.Basis != c.want || (len(e.Obstacles) > 0) != (c.want == why.BasisRecord) {
			t.Errorf("got basis %s and obstacles %v, want %s", e.Basis, e.Obstacles, c.want)
		}
		if e.Remedies != nil || !slices.Equal(e.FitsOn, []string{"n0"}) {
			t.Errorf("the node has room now, but got remedies %v and nodes %v", e.Remedies, e.FitsOn)
		}
	}
}

func TestIdenticalFailuresAreToldOnce(t *testing.T) {
	hosts := synthetic.Labs("a", "a")
	hosts[0].Refuse("a", admission.TopologyAffinityError, "cpu=6 memory=1Mi")
	hosts[0].Refuse("b", admission.TopologyAffinityError, "cpu=5 memory=1Mi")
	hosts[0].Refuse("c", admission.TopologyAffinityError, "cpu=5000m memory=1024Ki")
	hosts[1].Refuse("d", admission.TopologyAffinityError, "cpu=5 memory=1Mi")
	hosts[1].Hold("running", "4", synthetic.Mi, "1")
	f := synthetic.Cluster(hosts...)
	var sizes []int
	for _, e := range why.Ask(f, why.Question{Pods: slices.Collect(f.Source.Pods)}).Explanations {
		sizes = append(sizes, len(e.Pods))
	}
	if !slices.Equal(sizes, []int{2, 1, 1}) {
		t.Errorf("got groups of %v", sizes)
	}
}

func TestWhyWarnsWhereTheAgentCannotBeSeen(t *testing.T) {
	h := synthetic.Lab("n0")
	h.Topology.Agent = kubelet.PodRef{PodName: kubelet.PodName{Namespace: "numascout", Name: "agent"}, UID: "1"}
	h.Refuse("a", admission.TopologyAffinityError, "cpu=5 memory=1Mi")
	builder := cluster.NewBuilder()
	h.AddTo(builder)
	builder.AddMissing(cluster.PartPods)
	builder.PodsListed("default")
	f := synthetic.Build(builder)
	warnings := why.Ask(f, why.Question{Pods: slices.Collect(f.Source.Pods)}).Explanations[0].Warnings
	if len(warnings) != 1 || warnings[0].Remark != admission.AgentHiddenWarning {
		t.Errorf("got warnings %v", warnings)
	}
}
