package fleet_test

import (
	"math/big"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/numascout/numascout/internal/fleet"
	"github.com/numascout/numascout/test/synthetic"
)

// claimFleet has 28 CPUs and 8Gi on workers, of which other namespaces' quotas take 8 CPUs and 1Gi.
func claimFleet() *fleet.Fleet {
	hosts, builder := labs("a", "a", "a", "a", "a"), fleet.NewBuilder()
	hosts[0].Run("web", synthetic.App("app", "cpu=2 memory=1Gi"))
	hosts[0].Run("done", synthetic.App("app", "cpu=9")).Status.Phase = corev1.PodSucceeded
	hosts[2].Node.Spec.Unschedulable = true
	hosts[3].Node.Status.Conditions[0].Status = corev1.ConditionFalse
	hosts[4].Label("node-role.kubernetes.io/control-plane", "").Hold("etcd", "2-15", mi, "0").Pods[0].Namespace = "kube-system"
	for _, h := range hosts {
		h.AddTo(builder)
	}
	quota := func(namespace, name, hard string, scopes ...corev1.ResourceQuotaScope) {
		builder.AddQuota(&corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Spec: corev1.ResourceQuotaSpec{Hard: synthetic.Amounts(hard), Scopes: scopes}})
	}
	quota("default", "mine", "cpu=99 pods=5")
	quota("a", "loose", "cpu=9 memory=1Gi")
	quota("a", "tight", "requests.cpu=5 limits.cpu=7")
	quota("b", "batch", "cpu=1", corev1.ResourceQuotaScopeTerminating)
	quota("b", "services", "cpu=2", corev1.ResourceQuotaScopeNotTerminating)
	return builder.Build()
}

func claim(namespace string, milliCPU, memory int64, overcommit, share *big.Rat) fleet.Claim {
	one := big.NewRat(1, 1)
	return fleet.Claim{Namespace: namespace, CPU: fleet.Ask{Amount: milliCPU, Overcommit: overcommit, MaxShare: share}, Memory: fleet.Ask{Amount: memory, Overcommit: one, MaxShare: one}}
}

func TestDecide(t *testing.T) {
	f, one := claimFleet(), big.NewRat(1, 1)
	for name, c := range map[string]struct {
		claim fleet.Claim
		want  fleet.ClaimOutcome
	}{
		"an exact fit":               {claim("default", 20000, 7168*mi, one, one), fleet.Accepted},
		"a thousandth over":          {claim("default", 20001, 7168*mi, one, one), fleet.Rejected},
		"a byte over":                {claim("default", 20000, 7168*mi+1, one, one), fleet.Rejected},
		"exact with over-commit":     {claim("default", 24200, 1024*mi, big.NewRat(115, 100), one), fleet.Accepted},
		"exactly the share":          {claim("default", 8120, 1024*mi, one, big.NewRat(29, 100)), fleet.Accepted},
		"over the share":             {claim("default", 8121, 1024*mi, one, big.NewRat(29, 100)), fleet.Rejected},
		"exactly what is requested":  {claim("default", 2000, 1024*mi, one, one), fleet.Accepted},
		"under it":                   {claim("default", 1999, 1024*mi, one, one), fleet.Pending},
		"rejection comes first":      {claim("default", 1999, 8192*mi, one, one), fleet.Rejected},
		"a new one pays for default": {claim("new", 1, 1, one, one), fleet.Rejected},
	} {
		if d := f.Decide(c.claim, nil); d.Outcome != c.want {
			t.Errorf("%s: got %+v, want %s", name, d, c.want)
		}
	}
}

func TestUsableIsBoundByQuotaAndByNodes(t *testing.T) {
	f, one := claimFleet(), big.NewRat(1, 1)
	for milliCPU, want := range map[int64]int64{10_000: 2, 26_000: 6} {
		if u := f.Decide(claim("default", milliCPU, 4096*mi, one, one), new(threeCPUs())).Usable; u.Replicas != want || u.MilliCPU != 3000*want {
			t.Errorf("%dm: got %+v, want %d replicas", milliCPU, u, want)
		}
	}
}

func TestTheQuotaToApplyReplacesTheOldOne(t *testing.T) {
	quota := claimFleet().ResourceQuota(claim("default", 1500, 1024*mi, nil, nil))
	if diff := cmp.Diff(synthetic.Amounts("requests.cpu=1.5 requests.memory=1Gi pods=5"), quota.Spec.Hard); diff != "" || quota.Name != "mine" {
		t.Errorf("quota %q (-want +got):\n%s", quota.Name, diff)
	}
}
