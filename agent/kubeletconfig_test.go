package agent

import (
	"testing"
	"time"

	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/podresources"
)

func TestAKnownPolicyOutlastsOnlyAPassingFault(t *testing.T) {
	known := podresources.ConfigReading{
		ObservedConfig: kubelet.ObservedConfig{
			Source: kubelet.FromConfigz,
			Config: kubelet.Config{Policy: kubelet.PolicyRestricted},
		},
	}
	start := time.Unix(1, 0)
	for _, c := range []struct {
		transient bool
		after     time.Duration
		want      kubelet.TopologyPolicy
	}{
		{true, time.Second, kubelet.PolicyRestricted},
		{true, configzGrace, kubelet.PolicyUnknown},
		{false, 0, kubelet.PolicyUnknown},
	} {
		retries := configzRetries{since: start}
		got, delay := retries.after(known, podresources.ConfigReading{Transient: c.transient}, start.Add(c.after))
		if got.Config.Policy != c.want || delay == 0 {
			t.Errorf("%+v gave policy %q, and a retry after %s", c, got.Config.Policy, delay)
		}
	}
}
