package agent

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/podresources"
)

const (
	// A refused /configz costs the API server two reviews, so it is asked less and less often.
	configzFirstRetry, configzLastRetry = 250 * time.Millisecond, 37 * time.Second
	// A fault that is likely to pass is retried every second, for its first minutes.
	configzQuickRetry, configzQuickFor = time.Second, 2 * time.Minute
	// configzGrace lets a restarted kubelet open its port before its policy counts as unknown.
	configzGrace = 10 * time.Second
)

// configzRetries follows one run of failures of /configz.
type configzRetries struct {
	since time.Time
	delay time.Duration
}

// after returns which reading to go by, and when to read again. Zero means not until the kubelet restarts.
func (r *configzRetries) after(last, fresh podresources.ConfigReading, now time.Time) (podresources.ConfigReading, time.Duration) {
	if fresh.Source == kubelet.FromConfigz {
		*r = configzRetries{}
		return fresh, 0
	}
	r.since, r.delay = cmp.Or(r.since, now), min(max(2*r.delay, configzFirstRetry), configzLastRetry)
	failing := now.Sub(r.since)
	if fresh.Transient && failing < configzQuickFor {
		r.delay = min(r.delay, configzQuickRetry)
	}
	if fresh.Transient && failing < configzGrace && last.Source == kubelet.FromConfigz && fresh.Config.Policy == kubelet.PolicyUnknown {
		fresh = last
	}
	return fresh, wait.Jitter(r.delay, 0.5)
}
