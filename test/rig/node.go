package rig

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	nrtapi "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/internal/machine"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/test/fakekubelet"
	"github.com/numascout/numascout/test/fixture"
)

// Node is one node of the cluster: its hardware, a fake kubelet, and a record of every version of
// its objects. Its pods are in a namespace of the same name.
type Node struct {
	*Cluster
	Name     string
	UID      types.UID
	HostRoot string
	Machine  kubelet.Machine
	Kubelet  *fakekubelet.Kubelet
	Configz  *fakekubelet.Configz
	Proxy    *Proxy
	// CNRs and NRTs start to record at Watch.
	CNRs *History[cnr.CustomNodeResource]
	NRTs *History[nrtapi.NodeResourceTopology]

	tb     testing.TB
	runDir string
}

// NewNode returns a watched node with the lab's hardware and a running kubelet, and no agent yet.
func (c *Cluster) NewNode(tb testing.TB) *Node {
	tb.Helper()
	n := c.NewNodeOn(tb, fixture.Machine(tb))
	n.Kubelet.Start()
	n.Watch()
	return n
}

// NewNodeOn returns a node with the given hardware, whose kubelet is not yet serving.
func (c *Cluster) NewNodeOn(tb testing.TB, hostRoot string) *Node {
	tb.Helper()
	hardware, err := machine.Read(os.DirFS(hostRoot))
	fixture.Must(tb, err)
	n := &Node{
		Cluster:  c,
		Name:     "node-" + rand.String(8),
		HostRoot: hostRoot,
		Machine:  hardware,
		tb:       tb,
		runDir:   fixture.SocketDir(tb),
		Kubelet:  fakekubelet.New(tb, fakekubelet.NewState(hardware)),
		Proxy:    newProxy(tb, c.Config),
	}
	n.Configz = n.Kubelet.ServeConfigz()
	n.writeCgroup("", hardware.CPUs(), n.allNUMA())
	fixture.Write(tb, filepath.Join(hostRoot, "sys/fs/cgroup/cgroup.controllers"), []byte("cpuset cpu memory\n"))
	_, err = c.Core.CoreV1().
		Namespaces().
		Create(tb.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: n.Name}}, metav1.CreateOptions{})
	fixture.Must(tb, err)
	n.Register()
	return n
}

// Register creates the Node object.
func (n *Node) Register() {
	n.tb.Helper()
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.Name}}
	node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "127.0.0.1"}}
	node.Status.DaemonEndpoints.KubeletEndpoint.Port, node.Status.NodeInfo.KubeletVersion = int32(
		n.Configz.Port,
	), "v1.34.3"
	node, err := n.Core.CoreV1().Nodes().Create(n.tb.Context(), node, metav1.CreateOptions{})
	fixture.Must(n.tb, err)
	n.UID = node.UID
}

// Polls waits until the agent has listed the kubelet's pods that many more times. It is how a test
// lets time pass in which something must not happen.
func (n *Node) Polls(count int64) {
	n.tb.Helper()
	target := n.Kubelet.Lists.Load() + count
	fixture.Eventually(n.tb, "the agent to poll", func() error {
		if missing := target - n.Kubelet.Lists.Load(); missing > 0 {
			return fmt.Errorf("%d polls are missing", missing)
		}
		return nil
	})
}

// Events returns the reasons and messages of the Events about the Node, or a pod of it.
func (n *Node) Events(name string) (lines []string) {
	n.tb.Helper()
	events, err := n.Core.CoreV1().
		Events("").
		List(n.tb.Context(), metav1.ListOptions{FieldSelector: "involvedObject.name=" + name})
	fixture.Must(n.tb, err)
	for _, event := range events.Items {
		if event.Source.Host == n.Name {
			lines = append(lines, event.Reason+" "+event.Message)
		}
	}
	return lines
}

// AwaitEvent waits for an Event about the Node, or a pod of it, that contains the text.
func (n *Node) AwaitEvent(name, text string) {
	n.tb.Helper()
	fixture.Eventually(
		n.tb,
		"the Event "+text,
		func() error { return Contains(strings.Join(n.Events(name), "\n"), text) },
	)
}

// Contains returns an error unless the text has the part.
func Contains(text, part string) error {
	if !strings.Contains(text, part) {
		return fmt.Errorf("%q is not in:\n%s", part, text)
	}
	return nil
}
