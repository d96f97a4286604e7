package notify_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/numascout/numascout/internal/notify"
	"github.com/numascout/numascout/test/fixture"
)

func TestAFolderThatComesGoesAndReturns(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "kubelet")
	watcher := notify.New(func(path string) bool { return filepath.Base(path) == "state" })
	defer watcher.Close()
	for round := range 3 {
		fixture.Must(t, watcher.Watch(folder)) // a missing folder is no error
		name := filepath.Join(folder, "state")
		fixture.Eventually(t, "an event", func() error {
			fixture.Must(t, watcher.Watch(folder))
			fixture.Write(t, name, []byte{byte(round)})
			select {
			case <-watcher.Events:
				return nil
			default:
				return errors.New("none has come")
			}
		})
		fixture.Must(t, os.RemoveAll(folder))
	}
}
