package plugin

import (
	"bufio"
	"context"
	"io"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/numascout/numascout/cmd/kubectl-numa/command"
	"github.com/numascout/numascout/test/fixture"
)

func TestDevicesOnARealAPIServer(t *testing.T) {
	s := startServer(t)
	s.InstallCRD(t, fixture.Path("deploy", "chart", "files", "cnr.yaml"))
	api, ctx, create := s.client.ResourceV1(), t.Context(), metav1.CreateOptions{}
	if _, err := s.client.Discovery().ServerResourcesForGroupVersion(resourcev1.SchemeGroupVersion.String()); err != nil {
		t.Skip("this API server is older than 1.34")
	}
	c := newGPUCluster(t, 1)
	c.runScheduler()
	_, claim := c.run("old", 0, 0, 1, 2, 3)
	fixture.Must(t, s.store(ctx, c.hosts[0]))
	s.grant(t, "viewer", "")
	s.grant(t, "no-claims", "resourceclaims")
	ask := func(manifest string, args ...string) result {
		return numaWithInput(t, manifest, append(args, "-f", "-", "--dry-run=client", "--kubeconfig", s.Kubeconfig)...)
	}
	job := gpuJob("train", ours, 2, 2, gpus(2))

	ask(job, "fit").expect(t, 1, "Does not fit", "the cluster has no DeviceClass")
	metrics, err := s.client.CoreV1().RESTClient().Get().AbsPath("/metrics").DoRaw(ctx)
	fixture.Must(t, err)
	// The server's own informers list the slices and claims, but nobody else lists templates.
	if line := regexp.MustCompile(`(?m)^apiserver_request_total.*"resourceclaimtemplates".*"LIST".*$`).Find(metrics); line != nil {
		t.Errorf("a cluster without a DeviceClass was asked for more: %s", line)
	}

	const secret = "hunter2"
	opaque := resourcev1.DeviceConfiguration{Opaque: &resourcev1.OpaqueDeviceConfiguration{
		Driver: c.class.Name, Parameters: runtime.RawExtension{Raw: []byte(`{"key":"` + secret + `"}`)},
	}}
	c.class.Spec.Config = []resourcev1.DeviceClassConfiguration{{DeviceConfiguration: opaque}}
	claim.Spec.Devices.Config = []resourcev1.DeviceClaimConfiguration{{DeviceConfiguration: opaque}}
	_, err = api.DeviceClasses().Create(ctx, c.class, create)
	fixture.Must(t, err)
	_, err = api.ResourceSlices().Create(ctx, c.slices[0], create)
	fixture.Must(t, err)
	for _, template := range c.others {
		_, err = api.ResourceClaimTemplates(metav1.NamespaceDefault).Create(ctx, template.(*resourcev1.ResourceClaimTemplate), create)
		fixture.Must(t, err)
	}
	// A claim of another namespace holds its devices all the same.
	claim.Namespace = metav1.NamespaceSystem
	stored, err := api.ResourceClaims(claim.Namespace).Create(ctx, claim, create)
	fixture.Must(t, err)
	stored.Status = claim.Status
	_, err = api.ResourceClaims(claim.Namespace).UpdateStatus(ctx, stored, metav1.UpdateOptions{})
	fixture.Must(t, err)

	live := ask(job, "fit", "--as", "viewer")
	live.expect(t, 0, "Admit 2: n0", "kube-system/old-0 holds")
	ask(job, "fit", "--as", "no-claims").expect(t, 1, "Not known to fit", "ResourceClaims may not be listed")
	snapshot := filepath.Join(t.TempDir(), "snapshot.json")
	s.numa(t, "snapshot --as viewer -o", snapshot).expect(t, 0)
	fixture.Expect(t, "the snapshot's answer", live.out, numaWithInput(t, job, "fit", "-f", "-", "--from", snapshot).out)
	if strings.Contains(string(fixture.Read(t, snapshot)), secret) {
		t.Error("the snapshot has a driver's configuration")
	}
	s.checkWatchOfDevices(t, c.class, claim)
}

func (s server) checkWatchOfDevices(t *testing.T, class *resourcev1.DeviceClass, claim *resourcev1.ResourceClaim) {
	api, ctx := s.client.ResourceV1(), t.Context()
	install := func(class *resourcev1.DeviceClass) {
		_, err := api.DeviceClasses().Create(ctx, class, metav1.CreateOptions{})
		fixture.Must(t, err)
	}
	// The watch starts without a DeviceClass, and so has read no slice and no claim.
	fixture.Must(t, api.DeviceClasses().Delete(ctx, class.Name, metav1.DeleteOptions{}))
	await := s.watchTop(t)
	await("n0")
	install(class)
	await("0: 0/4, 1: 4/4")

	lists := listsOfPods(t, s)
	fixture.Must(t, api.ResourceClaims(claim.Namespace).Delete(ctx, claim.Name, metav1.DeleteOptions{}))
	await("0: 4/4, 1: 4/4")
	install(&resourcev1.DeviceClass{ObjectMeta: metav1.ObjectMeta{Name: "second.example.test"}})
	await("second.example.test")
	fixture.Expect(t, "the lists of pods, which a watch saves", lists, listsOfPods(t, s))
}

// watchTop runs top --watch until the test ends. The function that it returns reads on until a line has the text.
func (s server) watchTop(t *testing.T) (await func(text string)) {
	ctx, stop := context.WithTimeout(t.Context(), 2*wait.ForeverTestTimeout)
	reader, writer := io.Pipe()
	var watching errgroup.Group
	watching.Go(func() error {
		args := []string{"top", "--watch", "--as", "viewer", "--kubeconfig", s.Kubeconfig}
		command.Run(ctx, args, genericiooptions.IOStreams{Out: writer, ErrOut: writer}, "")
		return writer.Close()
	})
	t.Cleanup(func() {
		stop()
		fixture.Must(t, reader.Close())
		fixture.Must(t, watching.Wait())
	})
	lines := bufio.NewScanner(reader)
	return func(text string) {
		for lines.Scan() {
			if strings.Contains(lines.Text(), text) {
				return
			}
		}
		t.Fatalf("the watch never showed %q", text)
	}
}
