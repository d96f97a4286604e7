package statecopy_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
	"k8s.io/client-go/util/cert"

	"github.com/numascout/numascout/internal/statecopy"
	"github.com/numascout/numascout/podresources"
	"github.com/numascout/numascout/test/fixture"
)

const dropInHead = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func start(t *testing.T, root string) (to string) { return startWithLog(t, root, slog.DiscardHandler) }

func startWithLog(t *testing.T, root string, log slog.Handler) (to string) {
	t.Helper()
	to = t.TempDir()
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error)
	go func() {
		done <- statecopy.Run(ctx, podresources.Paths{Root: root}.WithDefaults(), to, slog.New(log))
	}()
	t.Cleanup(func() {
		cancel()
		fixture.Must(t, <-done)
	})
	return to
}

func awaitFile(t *testing.T, path, part string) {
	t.Helper()
	fixture.Eventually(t, path, func() error {
		content, err := os.ReadFile(path)
		if err == nil && !strings.Contains(string(content), part) {
			return fmt.Errorf("it holds %q", content)
		}
		return err
	})
}

func TestOnlyTheAllowListIsCopied(t *testing.T) {
	root := t.TempDir()
	certificate, key, err := cert.GenerateSelfSignedCertKey("node", nil, nil)
	fixture.Must(t, err)
	for name, content := range map[string]string{
		"cpu_manager_state": `{"policyName": "static", "defaultCpuSet": "0-3",
			"extra": "SECRET"}`,
		"memory_manager_state": `{"policyName": "SECRET`,
		"device-plugins/kubelet_internal_checkpoint": `{"Data": {"PodDeviceEntries": [
			{"PodUID": "u", "DeviceIDs": {"0": ["nic0"]}, "AllocResp": "SECRET"}]}}`,
		"config.yaml": "topologyManagerPolicy: restricted\n" +
			"staticPodURLHeader: {Authorization: [SECRET]}\n",
		"pki/kubelet-server-2026.pem": string(certificate) + string(key),
		"config.yaml.d/10-a.conf":     dropInHead + "staticPodURL: SECRET",
		"pki/kubelet.key":             string(key),
		"pods/u/volumes/secret/token": "SECRET",
		"kubeconfig":                  "SECRET",
		"allocated_pods_state":        "SECRET",
		"dra_manager_state":           "SECRET",
	} {
		fixture.Write(t, filepath.Join(root, name), []byte(content))
	}
	fixture.Must(
		t,
		os.Symlink(
			filepath.Join(root, "pki", "kubelet-server-2026.pem"),
			filepath.Join(root, "pki", "kubelet-server-current.pem"),
		),
	)
	to := start(t, root)
	fixture.Eventually(t, "the mirror to fill", func() error { return statecopy.Check(to) })
	awaitFile(t, filepath.Join(to, "pki", "kubelet.crt"), "BEGIN CERTIFICATE")
	awaitFile(t, filepath.Join(to, "config.yaml"), "restricted")
	awaitFile(t, filepath.Join(to, "device-plugins", "kubelet_internal_checkpoint"), "nic0")

	var names []string
	fixture.Must(t, fs.WalkDir(os.DirFS(to), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, name)
			if content := string(
				fixture.Read(t, filepath.Join(to, name)),
			); strings.Contains(content, "SECRET") ||
				strings.Contains(content, "PRIVATE") {
				t.Errorf("%s holds %q", name, content)
			}
		}
		return err
	}))
	if want := []string{
		".mirror/synced",
		"allocated_pods_state",
		"config.yaml",
		"cpu_manager_state",
		"device-plugins/kubelet_internal_checkpoint",
		"dra_manager_state",
		"memory_manager_state",
		"pki/kubelet.crt",
	}; !slices.Equal(want, names) {
		t.Errorf("the mirror has %v", names)
	}
}

func TestCopiesFollowTheirFiles(t *testing.T) {
	root := filepath.Join(t.TempDir(), "made-later")
	to := start(t, root)
	source, target := filepath.Join(root, "cpu_manager_state"), filepath.Join(to, "cpu_manager_state")
	for cpu := range 20 {
		fixture.Write(t, source, fmt.Appendf(nil, `{"policyName": "static", "defaultCpuSet": "%d"}`, 10+cpu))
		awaitFile(t, target, fmt.Sprintf(`"%d"`, 10+cpu))
	}
	fixture.Must(t, os.Remove(source))
	fixture.Eventually(t, "the copy to go", func() error {
		if _, err := os.Stat(target); !errors.Is(err, fs.ErrNotExist) {
			return errors.New("it is there")
		}
		return nil
	})
}

func TestTheCopyFollowsTheDropIns(t *testing.T) {
	root := t.TempDir()
	// An old file is copied again only if another source changes.
	base := filepath.Join(root, "config.yaml")
	fixture.Write(t, base, []byte("topologyManagerPolicy: restricted"))
	fixture.Must(t, os.Chtimes(base, time.Time{}, time.Now().Add(-time.Hour)))
	target := filepath.Join(start(t, root), "config.yaml")
	awaitFile(t, target, "restricted")

	dropIn := filepath.Join(root, "config.yaml.d", "pool", "10-a.conf")
	fixture.Write(t, dropIn, []byte(dropInHead+"topologyManagerPolicy: best-effort"))
	awaitFile(t, target, "best-effort")
	fixture.Write(t, dropIn, []byte("a: ["))
	awaitFile(t, target, "dropInsUnread")
	fixture.Write(t, dropIn, []byte(dropInHead+"topologyManagerPolicy: best-effort"))
	awaitFile(t, target, "best-effort")
	fixture.Must(t, os.Remove(dropIn))
	awaitFile(t, target, "restricted")

	fixture.Write(t, filepath.Join(root, "kubeadm-flags.env"), []byte("KUBELET_KUBEADM_ARGS=--topology-manager-scope=pod"))
	awaitFile(t, target, `"topologyManagerScope":"pod"`)
}

func TestTheLogHasTheStartAndTheEndOfAProblem(t *testing.T) {
	root, logPath := t.TempDir(), filepath.Join(t.TempDir(), "log")
	// A directory cannot be read as a file, even by root.
	checkpoint := filepath.Join(root, "cpu_manager_state")
	fixture.Must(t, os.Mkdir(checkpoint, 0o700))
	log, err := os.Create(logPath)
	fixture.Must(t, err)
	t.Cleanup(func() { fixture.Must(t, log.Close()) })
	startWithLog(t, root, slog.NewTextHandler(log, nil))
	awaitFile(t, logPath, "the mirror cannot copy cpu_manager_state for the agent")
	fixture.Must(t, os.Remove(checkpoint))
	awaitFile(t, logPath, "the mirror can copy cpu_manager_state for the agent again")
}
