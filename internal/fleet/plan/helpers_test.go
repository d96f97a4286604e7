package plan_test

import (
	"github.com/numascout/numascout/internal/fleet"
	"github.com/numascout/numascout/test/synthetic"
)

const mi = synthetic.Mi

// threeCPUs fits an empty lab node three times.
func threeCPUs() fleet.Workload { return synthetic.Workload("cpu=3 memory=64Mi") }
