package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/numascout/numascout/internal/cli"
	"github.com/numascout/numascout/internal/fleet"
	"github.com/numascout/numascout/internal/fleet/load"
)

// watch reads again after each change, but spends at most a fifth of its time reading.
func (a *app) watch(ctx context.Context, format *cli.Choice, q load.Query, view func(*fleet.Fleet) (string, error)) error {
	const leastPause = time.Second
	if a.from != nil {
		return errors.New("--watch needs a cluster: leave out --from")
	}
	live, err := a.cluster()
	if err != nil {
		return err
	}
	separator := "\n"
	if _, is := cli.Screen(a.Out); format.Value == cli.YAML {
		separator = "---\n"
	} else if is && format.Value != cli.JSON {
		separator = cli.ClearScreen
	}
	for shown := ""; ctx.Err() == nil; live.WaitForChange(ctx) {
		start, text := time.Now(), shown
		f, err := a.readCluster(ctx, live, q)
		if err == nil {
			text, err = view(f)
		}
		switch {
		case err != nil && (shown == "" || ctx.Err() != nil):
			return err
		case err != nil:
			a.note("Warning: the table is out of date, and will be read again: %v", err)
		case shown == "":
			a.noteMissing(f, q)
			fmt.Fprint(a.Out, text)
		case text != shown:
			fmt.Fprint(a.Out, separator+text)
		}
		shown = cmp.Or(text, shown)
		select {
		case <-ctx.Done():
		case <-time.After(max(leastPause, 4*time.Since(start))):
		}
	}
	return nil
}
