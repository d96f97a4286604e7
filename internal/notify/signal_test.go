package notify_test

import (
	"testing"

	"github.com/numascout/numascout/internal/notify"
	"github.com/numascout/numascout/test/fixture"
)

func TestWakeUpsAreMergedAndNotLost(t *testing.T) {
	signal := notify.NewSignal()
	for range 2 {
		fixture.Expect(t, "pending before a Send", 0, len(signal))
		signal.Send()
		signal.Send()
		fixture.Expect(t, "pending after two", 1, len(signal))
		<-signal
	}
}
