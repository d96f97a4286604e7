package agent

import (
	"testing"
	"time"

	"github.com/numascout/numascout/podresources"
	"github.com/numascout/numascout/topology/model"
)

func TestAKnownPolicyOutlastsOnlyAPassingFault(t *testing.T) {
	known := podresources.ConfigReading{KubeletConfig: model.KubeletConfig{Source: model.FromConfigz, Settings: model.Settings{Policy: model.PolicyRestricted}}}
	start := time.Unix(1, 0)
	for _, c := range []struct {
		transient bool
		after     time.Duration
		want      model.TopologyPolicy
	}{{true, time.Second, model.PolicyRestricted}, {true, configzGrace, model.PolicyUnknown}, {false, 0, model.PolicyUnknown}} {
		retries := configzRetries{since: start}
		got, delay := retries.after(known, podresources.ConfigReading{Transient: c.transient}, start.Add(c.after))
		if got.Settings.Policy != c.want || delay == 0 {
			t.Errorf("%+v gave policy %q, and a retry after %s", c, got.Settings.Policy, delay)
		}
	}
}
