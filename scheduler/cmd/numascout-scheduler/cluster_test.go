package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/kubelet/codec"
	"github.com/numascout/numascout/test/apiserver"
	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/synthetic"
)

// asCommand makes the test binary run as the scheduler, which saves linking a second program.
const asCommand = "NUMASCOUT_TEST_AS_SCHEDULER"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		main()
	}
	os.Exit(m.Run())
}

func schedulerCommand(tb testing.TB, args ...string) *exec.Cmd {
	command := exec.CommandContext(tb.Context(), os.Args[0], args...)
	command.Env = append(os.Environ(), asCommand+"=1")
	return command
}

// cluster is a real API server without kubelets. The tests play the kubelet and the agent.
type cluster struct {
	server  *apiserver.Server
	client  kubernetes.Interface
	objects dynamic.ResourceInterface
	// kubeconfig is of an account that has only the rights that docs/scheduler.md lists.
	kubeconfig string
}

func startCluster(tb testing.TB) *cluster {
	server := apiserver.Start(tb)
	resource := schema.GroupVersionResource{Group: cnr.Group, Version: cnr.Version, Resource: cnr.Plural}
	c := &cluster{
		server:     server,
		client:     kubernetes.NewForConfigOrDie(server.Config),
		objects:    dynamic.NewForConfigOrDie(server.Config).Resource(resource),
		kubeconfig: filepath.Join(tb.TempDir(), "kubeconfig"),
	}
	user, err := server.Env.AddUser(envtest.User{Name: commandName}, nil)
	fixture.Must(tb, err)
	kubeconfig, err := user.KubeConfig()
	fixture.Must(tb, err)
	fixture.Write(tb, c.kubeconfig, kubeconfig)
	c.grant(tb, "system:kube-scheduler")
	c.grant(tb, "system:volume-scheduler")
	return c
}

func (c *cluster) grant(tb testing.TB, role string) {
	_, err := c.client.RbacV1().ClusterRoleBindings().Create(tb.Context(), &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "scheduler-"},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: role},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: commandName}},
	}, metav1.CreateOptions{})
	fixture.Must(tb, err)
}

func (c *cluster) grantOwnRules(tb testing.TB) {
	_, err := c.client.RbacV1().ClusterRoles().Create(tb.Context(), &rbacv1.ClusterRole{
		ObjectMeta: metav1.ObjectMeta{Name: commandName},
		Rules: []rbacv1.PolicyRule{
			{APIGroups: []string{cnr.Group}, Resources: []string{cnr.Plural}, Verbs: []string{"list", "watch"}},
			// The role system:kube-scheduler of a 1.31 server lacks this.
			{
				APIGroups: []string{"storage.k8s.io"}, Resources: []string{"volumeattachments"},
				Verbs: []string{"list", "watch"},
			},
			{
				APIGroups: []string{"coordination.k8s.io"}, Resources: []string{"leases"},
				ResourceNames: []string{commandName}, Verbs: []string{"get", "update"},
			},
		},
	}, metav1.CreateOptions{})
	fixture.Must(tb, err)
	c.grant(tb, commandName)
}

func (c *cluster) installCRD(tb testing.TB) {
	c.server.InstallCRD(tb, fixture.Path("deploy", "numascout.yaml"))
}

// startScheduler returns the scheduler's process and the address of its HTTPS port.
func (c *cluster) startScheduler(tb testing.TB, args ...string) (*os.Process, string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	fixture.Must(tb, err)
	port := listener.Addr().(*net.TCPAddr).Port
	fixture.Must(tb, listener.Close())
	command := schedulerCommand(tb, append(args, "--kubeconfig", c.kubeconfig, "--bind-address=127.0.0.1",
		"--secure-port", strconv.Itoa(port), "--authorization-always-allow-paths=/healthz,/readyz,/livez,/metrics")...)
	var log bytes.Buffer
	command.Stdout, command.Stderr = &log, &log
	fixture.Must(tb, command.Start())
	tb.Cleanup(func() {
		// The test's context has ended, which kills the process.
		_ = command.Wait()
		if tb.Failed() {
			tb.Logf("the scheduler's log:\n%s", &log)
		}
	})
	return command.Process, listener.Addr().String()
}

// addHost creates the host's Node, its running pods and its object.
func (c *cluster) addHost(tb testing.TB, host *synthetic.Host) {
	node, err := c.client.CoreV1().Nodes().Create(tb.Context(), host.Node, metav1.CreateOptions{})
	fixture.Must(tb, err)
	// The API server taints a new node as not ready, and no controller runs to take that off.
	node.Spec.Taints = nil
	_, err = c.client.CoreV1().Nodes().Update(tb.Context(), node, metav1.UpdateOptions{})
	fixture.Must(tb, err)
	for _, pod := range host.Pods {
		stored, err := c.client.CoreV1().Pods(pod.Namespace).Create(tb.Context(), pod, metav1.CreateOptions{})
		fixture.Must(tb, err)
		for i := range host.Topology.Allocations.Pods {
			if holder := &host.Topology.Allocations.Pods[i].Pod; holder.Name == pod.Name {
				holder.UID = string(stored.UID)
			}
		}
	}
	c.publish(tb, host)
}

// publish writes the host's object, as its agent would.
func (c *cluster) publish(tb testing.TB, host *synthetic.Host) {
	text, err := json.Marshal(codec.ToCNR(host.Topology))
	fixture.Must(tb, err)
	object := &unstructured.Unstructured{}
	fixture.Must(tb, object.UnmarshalJSON(text))
	options := metav1.ApplyOptions{FieldManager: "test", Force: true}
	_, err = c.objects.Apply(tb.Context(), object.GetName(), object, options)
	fixture.Must(tb, err)
	_, err = c.objects.ApplyStatus(tb.Context(), object.GetName(), object, options)
	fixture.Must(tb, err)
}

// submit creates a pod that only the node can take.
func (c *cluster) submit(tb testing.TB, name, node, amounts, priorityClass string) {
	pod := synthetic.Pod(synthetic.App("app", amounts))
	pod.Name, pod.Spec.SchedulerName, pod.Spec.PriorityClassName = name, profileName, priorityClass
	pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: node}
	_, err := c.client.CoreV1().Pods(pod.Namespace).Create(tb.Context(), pod, metav1.CreateOptions{})
	fixture.Must(tb, err)
}

func (c *cluster) pod(tb testing.TB, name string) *corev1.Pod {
	pod, err := c.client.CoreV1().Pods(metav1.NamespaceDefault).Get(tb.Context(), name, metav1.GetOptions{})
	fixture.Must(tb, err)
	return pod
}

func (c *cluster) expectBound(tb testing.TB, name, node string) {
	tb.Helper()
	fixture.Eventually(tb, name+" is bound", func() error {
		if pod := c.pod(tb, name); pod.Spec.NodeName != node {
			return fmt.Errorf("it is on %q: %v", pod.Spec.NodeName, pod.Status.Conditions)
		}
		return nil
	})
}

// expectWaiting waits for an Event about the pod that has the words.
func (c *cluster) expectWaiting(tb testing.TB, name, words string) {
	tb.Helper()
	fixture.Eventually(tb, name+" waits", func() error {
		events, err := c.client.CoreV1().Events(metav1.NamespaceDefault).List(tb.Context(),
			metav1.ListOptions{FieldSelector: "involvedObject.name=" + name})
		fixture.Must(tb, err)
		var messages []string
		for _, event := range events.Items {
			if event.Reason == "FailedScheduling" && strings.Contains(event.Message, words) {
				return nil
			}
			messages = append(messages, event.Message)
		}
		return fmt.Errorf("its events are %q", messages)
	})
}
