package prometheus

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/numascout/numascout/test/fixture"
)

func TestKnownSeriesOfAWeekCanBeQueried(t *testing.T) {
	const hours = 7 * 24
	now := time.Now()
	var series strings.Builder
	for hour := hours; hour > 0; hour-- {
		fmt.Fprintf(&series, "known{pod=\"a\"} 2 %d\n", now.Add(-time.Duration(hour)*time.Hour).Unix())
	}
	server := Start(t, Options{Series: series.String() + "# EOF\n"})

	want := []Sample{{Labels: map[string]string{"pod": "a"}, Value: 2 * hours}}
	fixture.Expect(t, "the sum", want, server.Query("sum_over_time(known[8d])"))
}
