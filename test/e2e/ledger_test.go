//go:build e2e

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/codec"
	"github.com/numascout/numascout/test/fixture"
)

func TestObjectsFollowTheKubeletsAllocations(t *testing.T) {
	l := start(t)
	l.restartKubelet("LAB_TOPOLOGY_POLICY=restricted") // which admits memory over two NUMA nodes
	t.Cleanup(func() { l.restartKubelet() })
	l.startDevicePlugin()
	l.awaitCNR("the new policy is published", func(object *cnr.CustomNodeResource) error {
		return differ("policy", "RestrictedContainerLevel", object.Status.TopologyPolicy)
	})
	empty := l.awaitExact()

	etl := newPod("etl", "cpu=1 memory=100Mi")
	etl.Spec.InitContainers = []corev1.Container{container("unpack", "cpu=4 memory=400Mi", "true")}
	before := empty
	for _, step := range []struct {
		pod   *corev1.Pod
		takes fixture.Free // shows that the step is the case that it is meant to be
	}{
		{newPod("web", "cpu=2 memory=128Mi"), fixture.Free{"0/cpu": 2, "0/memory": 128 << 20}},
		{newPod("cache", "cpu=500m memory=64Mi hugepages-2Mi=16Mi"), fixture.Free{"0/hugepages-2Mi": 16 << 20}},
		{newPod("router", "cpu=500m memory=64Mi lab.test/nic=1"), fixture.Free{"0/lab.test/nic": 1}},
		{etl, fixture.Free{"1/cpu": 4, "1/memory": 100 << 20}},
		{newPod("db", "cpu=6 memory=1200Mi"), fixture.Free{"2/memory": empty["2/memory"], "3/memory": 1200<<20 - empty["2/memory"]}},
	} {
		l.run(step.pod)
		after := l.awaitExact()
		for key, want := range step.takes {
			if got := before[key] - after[key]; got != want {
				t.Errorf("pod %s took %d of %s, want %d", step.pod.Name, got, key, want)
			}
		}
		before = after
	}

	checkWhatPeopleSee(l, "web", "cache", "router", "etl", "db")
	checkCaptureReplays(l, before)

	l.deletePods("etl", "router")
	l.awaitExact()
	l.deleteAllPods()
	l.must(differ("free once all pods are gone", empty, l.awaitExact()))
}

func checkWhatPeopleSee(l *lab, pods ...string) {
	for file, out := range map[string]string{
		"show.txt":   l.numascout("show"),
		"status.txt": l.numascout("status"),
	} {
		l.save(file, out)
		for _, pod := range pods {
			if !strings.Contains(out, "default/"+pod) {
				l.Errorf("%s does not name the pod %s", file, pod)
			}
		}
	}
	l.save("kcnr.txt", l.kubectl("get", "kcnr"))
	l.save("kcnr.yaml", l.kubectl("get", "kcnr", nodeName, "-o", "yaml"))
}

func checkCaptureReplays(l *lab, free fixture.Free) {
	capture := filepath.Join(l.TempDir(), "capture.tar.gz")
	fixture.Write(l, capture, []byte(l.numascout("capture", "-o", "-")))
	var replayed cnr.CustomNodeResource
	l.must(
		json.Unmarshal(
			[]byte(l.ok(try("", fixture.Path("bin", "linux-amd64", "numascout"), "show", "--from", capture, "-o", "json"))),
			&replayed,
		),
	)
	l.must(differ("free in the capture", free, fixture.PublishedFree(replayed.Status.TopologyZone)))
}

// The agent's few mounts must show it all that a process on the node sees.
func TestContainerSeesTheHostsHardwareAndPolicy(t *testing.T) {
	l := start(t)
	var direct cnr.CustomNodeResource
	l.must(json.Unmarshal([]byte(l.guest(l.proc("agent")+"/root/usr/bin/numascout show -o json")), &direct))
	onHost, err := codec.FromCNR(&direct)
	l.must(err)
	if devices := fmt.Sprint(onHost.Machine.PCI); !strings.Contains(devices, "eth0") || !strings.Contains(devices, "nvme0") {
		t.Fatalf("the node's own devices lack their names: %s", devices)
	}
	// A Machine holds pointers, which fmt would print as addresses.
	hardwareOnHost, err := json.Marshal(onHost.Machine)
	l.must(err)
	source := kubelet.FromFile
	if l.hasMinor(33) {
		source = kubelet.FromConfigz
	}
	l.awaitCNR("the hardware and the policy are published", func(object *cnr.CustomNodeResource) error {
		inPod, err := codec.FromCNR(object)
		if err != nil {
			return err
		}
		hardwareInPod, err := json.Marshal(inPod.Machine)
		return errors.Join(err,
			differ("hardware", string(hardwareOnHost), string(hardwareInPod)),
			differ("policy", "SingleNUMANodeContainerLevel", object.Status.TopologyPolicy),
			differ("source of the policy", string(source), inPod.Condition(kubelet.PolicyKnown).Reason))
	})
}

func TestGrpcurlReachesTheDebugSocket(t *testing.T) {
	l := start(t)
	l.push(fixture.Tool(t, "grpcurl"))
	// A socket's path is limited to 108 bytes.
	grpcurl := "cd " + l.volume("run") + " && grpcurl -plaintext unix:debug.sock "
	l.must(differ("the socket's mode", "600", l.guest("stat -c %a "+l.volume("run")+"/debug.sock")))
	for method, want := range map[string]string{"grpc.health.v1.Health/Check": `"SERVING"`, "numascout.debug.v1.Debug/GetStatus": nodeName} {
		if out := l.guest(grpcurl + method); !strings.Contains(out, want) {
			t.Errorf("%s does not answer %s:\n%s", method, want, out)
		}
	}
}
