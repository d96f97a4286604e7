package notify_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/numascout/numascout/internal/notify"
	"github.com/numascout/numascout/test/fixture"
)

func TestADirectoryThatComesGoesAndReturns(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "kubelet")
	watcher := notify.New(func(path string) bool { return filepath.Base(path) == "state" })
	defer watcher.Close()
	for round := range 3 {
		fixture.Must(t, watcher.Watch(dir)) // a missing directory is no error
		name := filepath.Join(dir, "state")
		fixture.Eventually(t, "an event", func() error {
			fixture.Must(t, watcher.Watch(dir))
			fixture.Write(t, name, []byte{byte(round)})
			select {
			case <-watcher.Events:
				return nil
			default:
				return errors.New("none has come")
			}
		})
		fixture.Must(t, os.RemoveAll(dir))
	}
}
