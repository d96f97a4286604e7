package plan_test

import (
	"math/big"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/numascout/numascout/internal/fleet"
	"github.com/numascout/numascout/internal/fleet/plan"
	"github.com/numascout/numascout/test/synthetic"
)

// claimFleet has 28 CPUs and 8Gi on workers, of which other namespaces' quotas take 8 CPUs and 1Gi.
func claimFleet() *fleet.Fleet {
	hosts, builder := synthetic.Labs("a", "a", "a", "a", "a"), fleet.NewBuilder()
	hosts[0].Run("web", synthetic.App("app", "cpu=2 memory=1Gi"))
	hosts[0].Run("done", synthetic.App("app", "cpu=9")).Status.Phase = corev1.PodSucceeded
	hosts[2].Node.Spec.Unschedulable = true
	hosts[3].Node.Status.Conditions[0].Status = corev1.ConditionFalse
	hosts[4].Label("node-role.kubernetes.io/control-plane", "").Hold("etcd", "2-15", mi, "0").Pods[0].Namespace = "kube-system"
	for _, h := range hosts {
		h.AddTo(builder)
	}
	quota := func(namespace, name, hard string, scopes ...corev1.ResourceQuotaScope) {
		builder.AddQuota(
			&corev1.ResourceQuota{
				ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
				Spec:       corev1.ResourceQuotaSpec{Hard: synthetic.Amounts(hard), Scopes: scopes},
			},
		)
	}
	quota("default", "mine", "cpu=99 pods=5")
	quota("a", "loose", "cpu=9 memory=1Gi")
	quota("a", "tight", "requests.cpu=5 limits.cpu=7")
	quota("b", "batch", "cpu=1", corev1.ResourceQuotaScopeTerminating)
	quota("b", "services", "cpu=2", corev1.ResourceQuotaScopeNotTerminating)
	return builder.Build()
}

func claim(namespace string, milliCPU, memory int64, overcommit, share *big.Rat) plan.Claim {
	one := big.NewRat(1, 1)
	return plan.Claim{
		Namespace: namespace,
		CPU:       plan.Ask{Amount: milliCPU, Overcommit: overcommit, MaxShare: share},
		Memory:    plan.Ask{Amount: memory, Overcommit: one, MaxShare: one},
	}
}

func TestDecide(t *testing.T) {
	f, one := claimFleet(), big.NewRat(1, 1)
	for name, c := range map[string]struct {
		claim plan.Claim
		want  plan.ClaimOutcome
	}{
		"an exact fit":               {claim("default", 20000, 7168*mi, one, one), plan.Accepted},
		"a thousandth over":          {claim("default", 20001, 7168*mi, one, one), plan.Rejected},
		"a byte over":                {claim("default", 20000, 7168*mi+1, one, one), plan.Rejected},
		"exact with over-commit":     {claim("default", 24200, 1024*mi, big.NewRat(115, 100), one), plan.Accepted},
		"exactly the share":          {claim("default", 8120, 1024*mi, one, big.NewRat(29, 100)), plan.Accepted},
		"over the share":             {claim("default", 8121, 1024*mi, one, big.NewRat(29, 100)), plan.Rejected},
		"exactly what is requested":  {claim("default", 2000, 1024*mi, one, one), plan.Accepted},
		"under it":                   {claim("default", 1999, 1024*mi, one, one), plan.Pending},
		"rejection comes first":      {claim("default", 1999, 8192*mi, one, one), plan.Rejected},
		"a new one pays for default": {claim("new", 1, 1, one, one), plan.Rejected},
	} {
		if d := plan.Decide(f, c.claim, nil); d.Outcome != c.want {
			t.Errorf("%s: got %+v, want %s", name, d, c.want)
		}
	}
}

func TestUsableIsBoundByQuotaAndByNodes(t *testing.T) {
	f, one := claimFleet(), big.NewRat(1, 1)
	for milliCPU, want := range map[int64]int64{10_000: 2, 26_000: 6} {
		if u := plan.Decide(
			f,
			claim("default", milliCPU, 4096*mi, one, one),
			new(threeCPUs()),
		).Usable; u.Replicas != want ||
			u.MilliCPU != 3000*want {
			t.Errorf("%dm: got %+v, want %d replicas", milliCPU, u, want)
		}
	}
}

func TestTheQuotaToApplyReplacesTheOldOne(t *testing.T) {
	quota := plan.ResourceQuota(claimFleet(), claim("default", 1500, 1024*mi, nil, nil))
	if diff := cmp.Diff(
		synthetic.Amounts("requests.cpu=1.5 requests.memory=1Gi pods=5"),
		quota.Spec.Hard,
	); diff != "" ||
		quota.Name != "mine" {
		t.Errorf("quota %q (-want +got):\n%s", quota.Name, diff)
	}
}
