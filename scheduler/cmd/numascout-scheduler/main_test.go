package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/synthetic"
)

const mi = synthetic.Mi

// twoByFour has two NUMA nodes of four CPUs.
func twoByFour(name string) *synthetic.Host {
	hardware := synthetic.Hardware{Sockets: 2, NUMAPerSocket: 1, CoresPerNUMA: 4, Threads: 1, MemoryPerNUMA: synthetic.Gi}
	return synthetic.New(name, hardware)
}

// withStaticPods has two CPUs of each NUMA node held by static pods without mirror pods, so that nothing but the object
// can tell the scheduler that one has gone.
func withStaticPods(name string) *synthetic.Host {
	host := twoByFour(name).Hold("static-0", "0-1", 64*mi, "0").Hold("static-1", "4-5", 64*mi, "1")
	host.Pods = nil
	for i := range host.Topology.Allocations.Pods {
		// The kubelet gives a static pod a hash for its UID.
		host.Topology.Allocations.Pods[i].Pod.UID = fmt.Sprintf("%032x", i)
	}
	return host
}

func TestVersionNeedsNoCluster(t *testing.T) {
	out, err := schedulerCommand(t, "--version").CombinedOutput()
	fixture.Must(t, err)
	fixture.Expect(t, "the output", "numascout-scheduler dev (kube-scheduler 1.37)\n", string(out))
}

func TestTheSchedulerSaysWhyItCannotStart(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "1.34")
	c.install(t, withoutCRD)
	_, err := c.client.CoreV1().ServiceAccounts(metav1.NamespaceSystem).Create(t.Context(),
		&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "nobody"}}, metav1.CreateOptions{})
	fixture.Must(t, err)
	for words, args := range map[string][]string{
		"needs list and watch on customnoderesources": {"--kubeconfig", c.kubeconfigOf(t, "nobody")},
		"the cluster has no CRD customnoderesources.node.katalyst.kubewharf.io: install numascout first": {
			"--kubeconfig", c.kubeconfig,
		},
		"write a duration that is not negative": {"--kubeconfig", c.kubeconfig, "--untrusted-node-timeout=-1s"},
	} {
		out, err := schedulerCommand(t, append(args, "--secure-port=0")...).CombinedOutput()
		if err == nil || !strings.Contains(string(out), words) {
			t.Errorf("want an exit that says %q, got %v:\n%s", words, err, out)
		}
	}
}

// TestScheduler runs the program as the chart does, against the oldest API server, the newest and one between.
func TestScheduler(t *testing.T) {
	t.Parallel()
	for version, flags := range map[string][]string{
		// It has an alpha API for resource claims, which the scheduler cannot read.
		"1.31": {"feature-gates=DynamicResourceAllocation=true", "runtime-config=resource.k8s.io/v1alpha3=true"},
		"1.34": nil,
		"1.37": nil,
	} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			startCluster(t, version, flags...).testScheduler(t, version)
		})
	}
}

func (c *cluster) testScheduler(t *testing.T, version string) {
	c.install(t, "scheduler.untrustedNodeTimeout=1h")
	scheduler := c.startScheduler(t)

	t.Run("binds what fits, and no more", c.testBinding)
	t.Run("wakes a pod when an object changes", c.testWaking)
	t.Run("wakes a pod when the agent turns ready", c.testAgentReadiness)
	t.Run("corrects a reason that is no longer true", c.testOutdatedReason)
	t.Run("evicts the fewest pods, once", c.testPreemption)
	t.Run("has a lease of its own", func(t *testing.T) {
		lease, err := c.client.CoordinationV1().Leases(metav1.NamespaceSystem).Get(t.Context(), commandName, metav1.GetOptions{})
		fixture.Must(t, err)
		if lease.Spec.HolderIdentity == nil {
			t.Error("the lease has no holder")
		}
	})
	t.Run("passes its own flags to the plugin", func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "config.yaml")
		_, err := fixture.Output(schedulerCommand(t, slices.Concat(c.args, []string{
			"--kubeconfig", c.kubeconfig, "--secure-port=0", "--allow-untrusted-nodes", "--write-config-to", path,
		})...))
		fixture.Must(t, err)
		for _, want := range []string{"allowUntrustedNodes: true", "untrustedNodeTimeout: 1h0m0s"} {
			if written := string(fixture.Read(t, path)); !strings.Contains(written, want) {
				t.Errorf("the configuration lacks %q:\n%s", want, written)
			}
		}
	})
	t.Run("serves probes and metrics", func(t *testing.T) {
		for path, want := range map[string]string{
			"/livez":   "ok",
			"/readyz":  "ok",
			"/metrics": `numascout_scheduler_pods_in_flight{profile="numascout"} 5`,
		} {
			got, err := scheduler.get(path)
			fixture.Must(t, err)
			if !strings.Contains(got, want) {
				t.Errorf("%s lacks %q:\n%s", path, want, got)
			}
		}
	})
	t.Run("packs", c.testPacking)
	t.Run("binds to a Windows node, which has no object", c.testWindows)
	if version == "1.31" {
		t.Run("holds back a pod whose resource claim it cannot read", c.testUnreadableClaim)
		return
	}
	t.Run("wakes a waiting pod that is resized", c.testPendingResize)
	t.Run("holds back a pod that another of the kubelet's checks would refuse", c.testOtherHandlers)
}

func (c *cluster) testBinding(t *testing.T) {
	c.addHost(t, twoByFour("burst"))
	for _, name := range []string{"burst-1", "burst-2"} {
		c.submit(t, name, "burst", "cpu=3 memory=64Mi", "")
		c.expectBound(t, name, "burst")
	}
	// The object still shows an empty node, and two CPUs are left by the totals.
	c.submit(t, "burst-3", "burst", "cpu=2 memory=64Mi", "")
	c.expectWaiting(t, "burst-3", `1 node(s) would refuse the pod with TopologyAffinityError: `+
		`container "app" needs 2 CPUs and 64Mi on one NUMA node; not enough CPU is free`)
	c.expectWaiting(t, "burst-3", `"kubectl numa why -n default burst-3" says more`)
	c.submit(t, "unpinned", "burst", "cpu=1", "")
	c.expectBound(t, "unpinned", "burst")
}

func (c *cluster) testWaking(t *testing.T) {
	host := withStaticPods("wake")
	c.addHost(t, host)
	c.submit(t, "sleeper", "wake", "cpu=3 memory=64Mi", "")
	c.expectWaiting(t, "sleeper", "TopologyAffinityError")
	*host.Topology.Allocations = host.Topology.Allocations.Release(host.Topology.Allocations.Pods[0].Pod)
	c.publish(t, host)
	c.expectBound(t, "sleeper", "wake")
}

func (c *cluster) testOutdatedReason(t *testing.T) {
	host := withStaticPods("late")
	c.addNode(t, host.Node)
	c.submit(t, "too-large", "late", "cpu=3 memory=64Mi", "")
	c.expectWaiting(t, "too-large", "it has no CustomNodeResource")
	c.publish(t, host)
	c.trustedHosts++
	c.expectWaiting(t, "too-large", "TopologyAffinityError")
}

func (c *cluster) testAgentReadiness(t *testing.T) {
	host := twoByFour("new")
	host.Run("agent", synthetic.App("agent", "cpu=10m")).Labels = map[string]string{"app.kubernetes.io/name": "numascout"}
	c.addNode(t, host.Node)
	c.createPod(t, host.Pods[0])
	agent := c.pod(t, "agent")
	// Every version of the object names the agent, so none is trusted before that is ready.
	host.Topology.Agent = kubelet.PodFromAPI(agent).Ref
	c.publish(t, host)
	c.submit(t, "early", "new", "cpu=2 memory=64Mi", "")
	c.expectWaiting(t, "early", "cannot be checked for NUMA fit")
	agent.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	_, err := c.client.CoreV1().Pods(agent.Namespace).UpdateStatus(t.Context(), agent, metav1.UpdateOptions{})
	fixture.Must(t, err)
	c.expectBound(t, "early", "new")
	// The other nodes of the test have no agent, which from now on would count against them.
	c.remove(t, "agent")
}

// remove ends a pod's termination, as its kubelet would.
func (c *cluster) remove(t *testing.T, name string) {
	fixture.Must(t, c.client.CoreV1().Pods(metav1.NamespaceDefault).Delete(t.Context(), name, *metav1.NewDeleteOptions(0)))
}

func (c *cluster) testPreemption(t *testing.T) {
	// Three CPUs are free, so only NUMA makes a preemption necessary.
	host := twoByFour("full").Hold("large", "0-1", 64*mi, "0")
	host.Hold("small-1", "4", 64*mi, "1").Hold("small-2", "5", 64*mi, "1").Hold("small-3", "6", 64*mi, "1")
	c.addHost(t, host)
	// DefaultPreemption would spare the oldest pod, and evict two small ones.
	large := c.pod(t, "large")
	large.Status.StartTime = new(metav1.Unix(1, 0))
	_, err := c.client.CoreV1().Pods(large.Namespace).UpdateStatus(t.Context(), large, metav1.UpdateOptions{})
	fixture.Must(t, err)

	c.submit(t, "urgent", "full", "cpu=3 memory=64Mi", c.highPriority(t))
	fixture.Eventually(t, "the large pod is evicted", func() error {
		if names := c.terminating(t, "full"); !slices.Equal(names, []string{"large"}) {
			return fmt.Errorf("the victims are %q", names)
		}
		return nil
	})
	fixture.Expect(t, "the node while the victim runs", "", c.pod(t, "urgent").Spec.NodeName)
	// The object goes on listing the victim.
	c.remove(t, "large")
	c.expectBound(t, "urgent", "full")
	fixture.Expect(t, "further victims", nil, c.terminating(t, "full"))
}
