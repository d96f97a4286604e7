package machine

import (
	"testing"
	"testing/fstest"

	"github.com/numascout/numascout/test/fixture"
)

func TestCacheAllocationIsFoundUnderCDP(t *testing.T) {
	cdp := fstest.MapFS{"info/L3CODE/cbm_mask": {}, "info/L3DATA/cbm_mask": {}}
	fixture.Expect(t, "with cdp", true, splitsCodeAndData(cdp))
	monitoringOnly := fstest.MapFS{"info/L3_MON/num_rmids": {}}
	fixture.Expect(t, "with monitoring only", false, splitsCodeAndData(monitoringOnly))
}
