package fleet_test

import (
	"fmt"
	"testing"

	"github.com/numascout/numascout/internal/fleet"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/test/synthetic"
)

func TestKnownLabels(t *testing.T) {
	for key, labels := range map[fleet.Key][]string{
		fleet.KeyPool: {"worker.gardener.cloud/pool", synthetic.PoolLabel, "eks.amazonaws.com/nodegroup", "kubernetes.azure.com/agentpool", "karpenter.sh/nodepool", "mine"},
		fleet.KeyZone: {"topology.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/zone", "mine"},
	} {
		for _, label := range labels {
			top, err := synthetic.Fleet(synthetic.Lab("n").Label(label, "x")).
				TopBy(key, nil, fleet.Grouping{PoolLabels: []string{"mine"}, ZoneLabels: []string{"mine"}})
			if err != nil || top.Groups[0].Group != "x" {
				t.Errorf("%s: got %v, %v", label, top.Groups, err)
			}
		}
	}
	h := synthetic.Lab("n")
	h.Node.Spec.ProviderID = "aws:///eu-1a/i-1"
	if top, err := synthetic.Fleet(h).TopBy(fleet.KeyProvider, nil, fleet.Grouping{}); err != nil || top.Groups[0].Group != "aws" {
		t.Errorf("got %v, %v", top.Groups, err)
	}
}

func TestGroupsSumOnlyWhatIsKnown(t *testing.T) {
	hosts := synthetic.Labs("a", "a", "a")
	hosts[2].Topology.Allocations = nil
	top, err := synthetic.Fleet(hosts...).TopBy(fleet.KeyPool, new(threeCPUs()), fleet.Grouping{})
	if g := top.Groups[0]; err != nil || g.Nodes != 3 || g.CPUs.Total != 28 || *g.Replicas != 6 || g.Stranded.CPUs != 10 ||
		len(top.Unknown) != 1 {
		t.Errorf("got %+v, %v", top, err)
	}
}

func TestOutliers(t *testing.T) {
	hosts := synthetic.Labs("a", "a", "a", "a", "a", "a")
	hosts[0].AddMemory(1, kubelet.Memory, -40*mi) // as between two boots
	hosts[1].AddMemory(1, kubelet.Memory, -128*mi)
	hosts[2].Topology.Config.Policy = kubelet.PolicyNone
	hosts[4].Label(synthetic.PoolLabel, "pair").Reserve("0-2")
	hosts[5].Label(synthetic.PoolLabel, "pair")
	const want = "[{n1 NUMA 1 memory 1024Mi 896Mi} {n2 policy single-numa-node none} {n4 reserved CPUs 0-1 0-2} {n5 reserved CPUs 0-2 0-1}]"
	if got := fmt.Sprint(synthetic.Fleet(hosts...).Outliers(fleet.Grouping{})); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
