package command

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/numascout/numascout/internal/cli"
	"github.com/numascout/numascout/internal/fleet"
	"github.com/numascout/numascout/internal/fleet/load"
)

// shortestPause is the least time between two reads.
const shortestPause = time.Second

// view turns a fleet into the text of one frame.
type view func(*fleet.Fleet) (string, error)

// watch prints a frame whenever the answer changes. It spends at most a fifth of its time reading.
func (a *app) watch(ctx context.Context, format *cli.Choice, q load.Query, frameOf view) error {
	if a.from != nil {
		return errors.New("--watch needs a cluster: leave out --from")
	}
	live, err := a.cluster()
	if err != nil {
		return err
	}
	var shown string
	var outOfDate bool
	// followed is the fleet after the latest changes, or nil if the cluster has to be read.
	var followed *fleet.Fleet
	q.Follow = true
	for ctx.Err() == nil {
		start := time.Now()
		var frame string
		var err error
		f := followed
		followed = nil
		if f == nil {
			f, err = a.readCluster(ctx, live, q)
		}
		if err == nil {
			frame, err = frameOf(f)
		}
		switch {
		case err != nil && (shown == "" || ctx.Err() != nil):
			return err
		case err != nil:
			if !outOfDate {
				a.note("Warning: the table is out of date, and will be read again: %v", err)
			}
			outOfDate = true
			sleep(ctx, max(shortestPause, 4*time.Since(start)))
			continue // a failed read leaves no version to watch from
		case shown == "":
			a.noteMissing(f, q)
			fmt.Fprint(a.Out, frame)
		case frame != shown || outOfDate:
			fmt.Fprint(a.Out, a.frameSeparator(format)+frame)
		}
		shown = frame
		outOfDate = false
		sleep(ctx, max(shortestPause, 4*time.Since(start)))
		followed = live.Follow(ctx)
	}
	return nil
}

func (a *app) frameSeparator(format *cli.Choice) string {
	_, isTerminal := cli.Terminal(a.Out)
	switch {
	case format.Value == cli.YAML:
		return "---\n"
	case isTerminal && format.Value != cli.JSON:
		return cli.ClearScreen
	default:
		return "\n"
	}
}

func sleep(ctx context.Context, duration time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(duration):
	}
}
