package usage

import (
	"encoding/json"
	"testing"

	"github.com/numascout/numascout/test/fixture"
)

func TestStatusOnTheWire(t *testing.T) {
	status := Status(feed(steady(10), steady(20)), at(20))
	if len(status.GroupMetric) != 4 || Status(nil, at(20)) != nil {
		t.Fatalf("got %+v", status)
	}
	status.GroupMetric = status.GroupMetric[:1]
	got, err := json.Marshal(status)
	fixture.Must(t, err)
	const want = `{"updateTime":"2027-01-15T08:00:20Z",` +
		`"nodeMetric":{"genericUsage":{"cpu":"1400m","memory":"400Mi"},"numaUsage":[` +
		`{"numaId":0,"usage":{"cpu":"300m","memory":"100Mi"}},{"numaId":8,"usage":{"cpu":"1100m","memory":"300Mi"}}]},` +
		`"groupMetric":[{"QoSLevel":"dedicated_cores","genericUsage":{"cpu":"1","memory":"210Mi"},"numaUsage":[` +
		`{"numaId":0,"usage":{"cpu":"0","memory":"0"}},{"numaId":8,"usage":{"cpu":"1","memory":"200Mi"}}],"podList":["ns/db"]}]}`
	if string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
