package statecopy_test

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/numascout/numascout/internal/statecopy"
	"github.com/numascout/numascout/podresources"
	"github.com/numascout/numascout/test/fixture"
)

func TestCheckPassesOnlyOnceTheCheckpointsAreCopied(t *testing.T) {
	to := t.TempDir()
	if statecopy.Check(to) == nil {
		t.Fatal("an empty directory passes for a filled one")
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	done := make(chan error)
	go func() {
		done <- statecopy.Run(ctx, podresources.Paths{
			Root: fixture.Recording("init", "2-init-done"),
		}.WithDefaults(), to, slog.New(slog.DiscardHandler))
	}()
	defer func() {
		cancel()
		fixture.Must(t, <-done)
	}()
	for err := statecopy.Check(to); err != nil; err = statecopy.Check(to) { // no pause, to catch the first moment
		if ctx.Err() != nil {
			t.Fatal(err)
		}
	}
	for _, name := range []string{podresources.MemoryCheckpointName, podresources.CPUCheckpointName} {
		_, err := os.Stat(filepath.Join(to, name))
		fixture.Must(t, err)
	}
}
