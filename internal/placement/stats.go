package placement

import "time"

// Stats sums up a Cluster.
type Stats struct {
	TrustedNodes, UntrustedNodes int
	// PodsInFlight counts the bound pods that their nodes' objects should list and do not yet.
	PodsInFlight   int
	OldestInFlight time.Duration
	// WaitingPods counts the pods that may be pinned, have been tried, and are not bound yet.
	WaitingPods int
	// Decisions counts those that were worked out, and not found in a cache.
	Decisions map[Outcome]uint64
}

// Stats looks at every node, so it is meant for a scrape of metrics.
func (c *Cluster) Stats() Stats {
	now := c.now()
	stats := Stats{WaitingPods: len(c.attempts()), Decisions: map[Outcome]uint64{}}
	for _, outcome := range Outcomes() {
		stats.Decisions[outcome] = c.decisions[outcome].Load()
	}
	for name := range c.nodes.Range {
		node := c.store.Node(name.(string))
		if node == nil {
			continue
		}
		record := c.lock(node.Name)
		v := c.newView(record, node, record.livePods(), nil, now)
		record.mutex.Unlock()
		if v.distrust != nil || v.drifted {
			stats.UntrustedNodes++
		} else {
			stats.TrustedNodes++
		}
		stats.PodsInFlight += len(v.inFlight)
		for _, bound := range v.inFlight {
			stats.OldestInFlight = max(stats.OldestInFlight, now.Sub(bound))
		}
	}
	return stats
}
