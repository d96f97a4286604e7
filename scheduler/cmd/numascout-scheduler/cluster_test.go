package main

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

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
	// kubeconfig is of the service account of the chart's Deployment, and args is that Deployment's arguments.
	kubeconfig string
	args       []string
	// scheduler is the one that was started last, if any. trustedHosts counts the nodes that it should trust.
	scheduler    *process
	trustedHosts int
}

// startCluster starts an API server of that minor version, with the given flags.
func startCluster(tb testing.TB, version string, flags ...string) *cluster {
	server := apiserver.StartVersion(tb, version, flags...)
	resource := schema.GroupVersionResource{Group: cnr.Group, Version: cnr.Version, Resource: cnr.Plural}
	return &cluster{
		server:  server,
		client:  kubernetes.NewForConfigOrDie(server.Config),
		objects: dynamic.NewForConfigOrDie(server.Config).Resource(resource),
	}
}

// install installs or upgrades the chart, with the scheduler and the given values. That is all that grants it rights.
func (c *cluster) install(tb testing.TB, values ...string) {
	_, err := fixture.Output(exec.Command(fixture.Tool(tb, "helm"), "upgrade", "--install", "numascout",
		fixture.Path("deploy", "chart"), "--kubeconfig", c.server.Kubeconfig, "--namespace", metav1.NamespaceSystem,
		"--no-hooks", "--set", strings.Join(append([]string{"scheduler.enabled=true"}, values...), ",")))
	fixture.Must(tb, err)
	deployment, err := c.client.AppsV1().Deployments(metav1.NamespaceSystem).Get(tb.Context(), commandName, metav1.GetOptions{})
	fixture.Must(tb, err)
	c.kubeconfig = c.kubeconfigOf(tb, deployment.Spec.Template.Spec.ServiceAccountName)
	c.args = deployment.Spec.Template.Spec.Containers[0].Args
	if slices.Contains(values, withoutCRD) {
		return
	}
	fixture.Eventually(tb, "the CRD is served", func() error {
		_, err := c.objects.List(tb.Context(), metav1.ListOptions{})
		return err
	})
}

// withoutCRD is the chart's value that leaves out the CRD.
const withoutCRD = "crds.customNodeResource=false"

// kubeconfigOf writes a kubeconfig with a token of a service account in kube-system.
func (c *cluster) kubeconfigOf(tb testing.TB, account string) string {
	token, err := c.client.CoreV1().ServiceAccounts(metav1.NamespaceSystem).
		CreateToken(tb.Context(), account, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	fixture.Must(tb, err)
	config, err := clientcmd.LoadFromFile(c.server.Kubeconfig)
	fixture.Must(tb, err)
	current := config.Contexts[config.CurrentContext]
	current.Namespace = metav1.NamespaceSystem
	config.AuthInfos[current.AuthInfo] = &clientcmdapi.AuthInfo{Token: token.Status.Token}
	path := filepath.Join(tb.TempDir(), "kubeconfig")
	fixture.Must(tb, clientcmd.WriteToFile(*config, path))
	return path
}

// process is a running scheduler.
type process struct {
	*os.Process
	// address is that of its HTTPS port.
	address string
	// exited is closed once it has ended, and err then says how.
	exited chan struct{}
	err    error
}

func (p *process) get(path string) (string, error) {
	// The scheduler makes its own certificate at each start.
	transport := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}
	response, err := (&http.Client{Transport: transport}).Get("https://" + p.address + path)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

// metric returns the value of a series of whole numbers.
func (p *process) metric(series string) (int, error) {
	text, err := p.get("/metrics")
	if err != nil {
		return 0, err
	}
	match := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(series) + ` (\d+)$`).FindStringSubmatch(text)
	if match == nil {
		return 0, fmt.Errorf("/metrics lacks %s", series)
	}
	return strconv.Atoi(match[1])
}

// startScheduler runs the program with the arguments of the chart's Deployment, and with those given.
func (c *cluster) startScheduler(tb testing.TB, args ...string) *process {
	c.scheduler = startProcess(tb, schedulerCommand(tb, slices.Concat(c.args, args, []string{"--kubeconfig", c.kubeconfig})...))
	return c.scheduler
}

// startProcess gives a scheduler's command a port of its own, on loopback.
func startProcess(tb testing.TB, command *exec.Cmd) *process {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	fixture.Must(tb, err)
	port := listener.Addr().(*net.TCPAddr).Port
	fixture.Must(tb, listener.Close())
	command.Args = append(command.Args, "--bind-address=127.0.0.1", "--secure-port", strconv.Itoa(port))
	var log bytes.Buffer
	command.Stdout, command.Stderr = &log, &log
	fixture.Must(tb, command.Start())
	p := &process{Process: command.Process, address: listener.Addr().String(), exited: make(chan struct{})}
	go func() {
		p.err = command.Wait()
		close(p.exited)
	}()
	tb.Cleanup(func() {
		// The test's context has ended, which kills the process.
		<-p.exited
		if tb.Failed() {
			tb.Logf("the scheduler's log:\n%s", &log)
		}
	})
	return p
}

func (c *cluster) addNode(tb testing.TB, node *corev1.Node) {
	node, err := c.client.CoreV1().Nodes().Create(tb.Context(), node, metav1.CreateOptions{})
	fixture.Must(tb, err)
	// The API server taints a new node as not ready, and no controller runs to take that off.
	node.Spec.Taints = nil
	_, err = c.client.CoreV1().Nodes().Update(tb.Context(), node, metav1.UpdateOptions{})
	fixture.Must(tb, err)
}

// addHost creates the host, and waits until a running scheduler trusts it. The scheduler's watches deliver in any order,
// and a pod that came before its node's object would first wait with that as its reason.
func (c *cluster) addHost(tb testing.TB, host *synthetic.Host) {
	c.storeHost(tb, host)
	c.trustedHosts++
	if c.scheduler == nil {
		return
	}
	fixture.Eventually(tb, "the scheduler trusts "+host.Node.Name, func() error {
		trusted, err := c.scheduler.metric(`numascout_scheduler_nodes{profile="numascout",trusted="true"}`)
		if err == nil && trusted < c.trustedHosts {
			return fmt.Errorf("it trusts %d nodes of %d", trusted, c.trustedHosts)
		}
		return err
	})
}

// storeHost creates the host's Node, its running pods and its object.
func (c *cluster) storeHost(tb testing.TB, host *synthetic.Host) {
	c.addNode(tb, host.Node)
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

// newPod returns a pod for our scheduler. The selector is a label of the nodes that may take it, as in "pool=a".
func newPod(name, selector string, containers ...corev1.Container) *corev1.Pod {
	pod := synthetic.Pod(containers...)
	key, value, _ := strings.Cut(selector, "=")
	pod.Name, pod.Spec.SchedulerName, pod.Spec.NodeSelector = name, profileName, map[string]string{key: value}
	return pod
}

// only returns the selector of one node.
func only(node string) string { return corev1.LabelHostname + "=" + node }

func (c *cluster) createPod(tb testing.TB, pod *corev1.Pod) {
	tb.Helper()
	_, err := c.client.CoreV1().Pods(pod.Namespace).Create(tb.Context(), pod, metav1.CreateOptions{})
	fixture.Must(tb, err)
}

// submit creates a pod that only the node can take.
func (c *cluster) submit(tb testing.TB, name, node, amounts, priorityClass string) {
	pod := newPod(name, only(node), synthetic.App("app", amounts))
	pod.Spec.PriorityClassName = priorityClass
	c.createPod(tb, pod)
}

// awaitNode returns the node to which the pod is bound.
func (c *cluster) awaitNode(tb testing.TB, name string) (node string) {
	tb.Helper()
	fixture.Eventually(tb, name+" is bound", func() error {
		pod := c.pod(tb, name)
		if node = pod.Spec.NodeName; node == "" {
			return fmt.Errorf("its conditions are %v", pod.Status.Conditions)
		}
		return nil
	})
	return node
}

// terminating returns the pods on the node that have been evicted.
func (c *cluster) terminating(tb testing.TB, node string) (names []string) {
	pods, err := c.client.CoreV1().Pods(metav1.NamespaceDefault).
		List(tb.Context(), metav1.ListOptions{FieldSelector: "spec.nodeName=" + node})
	fixture.Must(tb, err)
	for _, pod := range pods.Items {
		if pod.DeletionTimestamp != nil {
			names = append(names, pod.Name)
		}
	}
	return names
}

// highPriority creates a PriorityClass, unless it is there, and returns its name.
func (c *cluster) highPriority(tb testing.TB) string {
	class := &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "high"}, Value: 1000}
	_, err := c.client.SchedulingV1().PriorityClasses().Create(tb.Context(), class, metav1.CreateOptions{})
	if !apierrors.IsAlreadyExists(err) {
		fixture.Must(tb, err)
	}
	fixture.Eventually(tb, "admission knows the PriorityClass", func() error {
		pod := newPod("trial", only("none"), synthetic.App("app", ""))
		pod.Spec.PriorityClassName = class.Name
		_, err := c.client.CoreV1().Pods(pod.Namespace).Create(tb.Context(), pod, dryRun())
		return err
	})
	return class.Name
}

func dryRun() metav1.CreateOptions { return metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}} }

func (c *cluster) pod(tb testing.TB, name string) *corev1.Pod {
	pod, err := c.client.CoreV1().Pods(metav1.NamespaceDefault).Get(tb.Context(), name, metav1.GetOptions{})
	fixture.Must(tb, err)
	return pod
}

func (c *cluster) expectBound(tb testing.TB, name, node string) {
	tb.Helper()
	fixture.Expect(tb, "the node of "+name, node, c.awaitNode(tb, name))
}

// expectWaiting waits until the scheduler has turned the pod away with those words.
func (c *cluster) expectWaiting(tb testing.TB, name, words string) {
	tb.Helper()
	fixture.Eventually(tb, name+" waits", func() error {
		pod := c.pod(tb, name)
		if pod.Spec.NodeName != "" {
			tb.Fatalf("%s is bound to %s", name, pod.Spec.NodeName)
		}
		// Two Events about the same version of a pod are counted as one, with the first one's words.
		if slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return strings.Contains(c.Message, words) }) {
			return nil
		}
		return c.findEvent(tb, name, "FailedScheduling", words)
	})
}

// findEvent returns an error unless the pod has an Event of that reason with the words.
func (c *cluster) findEvent(tb testing.TB, pod, reason, words string) error {
	events, err := c.client.CoreV1().Events(metav1.NamespaceDefault).
		List(tb.Context(), metav1.ListOptions{FieldSelector: "involvedObject.name=" + pod})
	fixture.Must(tb, err)
	var messages []string
	for _, event := range events.Items {
		if event.Reason == reason && strings.Contains(event.Message, words) {
			return nil
		}
		messages = append(messages, event.Message)
	}
	return fmt.Errorf("its events are %q", messages)
}
