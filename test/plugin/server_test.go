package plugin

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/yaml"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/cmd/kubectl-numa/command"
	"github.com/numascout/numascout/internal/cluster/load"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
	"github.com/numascout/numascout/kubelet/codec"
	"github.com/numascout/numascout/test/apiserver"
	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/synthetic"
)

type server struct {
	*apiserver.Server
	client *kubernetes.Clientset
}

func startServer(tb testing.TB) server {
	s := apiserver.Start(tb)
	return server{s, kubernetes.NewForConfigOrDie(s.Config)}
}

// store writes a host as its kubelet and its agent would.
func (s server) store(ctx context.Context, h *synthetic.Host) error {
	core := s.client.CoreV1()
	if _, err := core.Nodes().Create(ctx, h.Node, metav1.CreateOptions{}); err != nil {
		return err
	}
	// No controller is there to lift the taint that every new Node gets.
	if _, err := core.Nodes().
		Patch(ctx, h.Node.Name, types.MergePatchType, []byte(`{"spec":{"taints":null}}`), metav1.PatchOptions{}); err != nil {
		return err
	}
	for _, pod := range h.Pods {
		stored, err := core.Pods(pod.Namespace).Create(ctx, pod, metav1.CreateOptions{})
		if err != nil {
			return err
		}
		if kubelet.PodFromAPI(pod).Ref == h.Topology.Agent {
			h.Topology.Agent.UID = string(stored.UID)
		}
		for i := range h.Topology.Allocations.Pods {
			if holder := &h.Topology.Allocations.Pods[i].Pod; holder.UID == string(pod.UID) {
				holder.UID = string(stored.UID)
			}
		}
		for i := range h.Topology.Findings {
			if subject := &h.Topology.Findings[i].Pod; subject.PodName == kubelet.PodFromAPI(pod).Ref.PodName {
				subject.UID = string(stored.UID)
			}
		}
		pod.Status.QOSClass = stored.Status.QOSClass
		stored.Status = pod.Status
		if _, err := core.Pods(pod.Namespace).UpdateStatus(ctx, stored, metav1.UpdateOptions{}); err != nil {
			return err
		}
	}
	return s.storeCNR(ctx, codec.ToCNR(h.Topology))
}

// listsOfPods returns the API server's own count of the lists of all pods.
func listsOfPods(t *testing.T, s server) string {
	metrics, err := s.client.CoreV1().RESTClient().Get().AbsPath("/metrics").DoRaw(t.Context())
	fixture.Must(t, err)
	return regexp.MustCompile(`(?m)^apiserver_request_total\{code="200".*resource="pods",scope="cluster".*verb="LIST".*$`).
		FindString(string(metrics))
}

func (s server) storeCNR(ctx context.Context, object *cnr.CustomNodeResource) error {
	core := s.client.CoreV1()
	status, _ := json.Marshal(map[string]cnr.Status{"status": object.Status})
	object.Status = cnr.Status{}
	body, _ := json.Marshal(object)
	path := []string{"/apis", cnr.APIVersion, cnr.Plural}
	if _, err := core.RESTClient().Post().AbsPath(path...).SetHeader("Content-Type", "application/json").Body(body).DoRaw(ctx); err != nil {
		return err
	}
	_, err := core.RESTClient().Patch(types.MergePatchType).AbsPath(append(path, object.Name, "status")...).Body(status).DoRaw(ctx)
	return err
}

func (s server) numa(tb testing.TB, line string, more ...string) result {
	return numa(tb, line, append(more, "--kubeconfig", s.Kubeconfig)...)
}

// grant binds the viewer role to a user, less the rule for one resource, and waits for it to work.
func (s server) grant(t *testing.T, user, without string) {
	var role rbacv1.ClusterRole
	fixture.Must(t, yaml.UnmarshalStrict(fixture.Read(t, fixture.Path("deploy", "viewer.yaml")), &role))
	role.Name, role.Rules = user, slices.DeleteFunc(role.Rules, func(r rbacv1.PolicyRule) bool { return r.Resources[0] == without })
	_, err := s.client.RbacV1().ClusterRoles().Create(t.Context(), &role, metav1.CreateOptions{})
	fixture.Must(t, err)
	_, err = s.client.RbacV1().ClusterRoleBindings().Create(t.Context(), &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: user}, Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user}},
		RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: user},
	}, metav1.CreateOptions{})
	fixture.Must(t, err)
	fixture.Must(
		t,
		wait.PollUntilContextTimeout(
			t.Context(),
			wait.ForeverTestTimeout/1000,
			wait.ForeverTestTimeout,
			true,
			func(context.Context) (bool, error) {
				return s.numa(t, "top --as "+user).status == 0, nil
			},
		),
	)
}

func TestOnARealAPIServer(t *testing.T) {
	s := startServer(t)
	s.numa(t, "top").expect(t, 2, "install numascout first")
	s.InstallCRD(t, fixture.Path("deploy", "chart", "files", "cnr.yaml"))
	for _, h := range exampleHosts() {
		fixture.Must(t, s.store(t.Context(), h))
	}
	pending := synthetic.Pod(synthetic.App("app", "cpu=5 memory=64Mi"))
	pending.Name = "huge"
	_, err := s.client.CoreV1().Pods("default").Create(t.Context(), pending, metav1.CreateOptions{})
	fixture.Must(t, err)
	_, err = s.client.CoreV1().ResourceQuotas("default").Create(t.Context(), exampleQuota(), metav1.CreateOptions{})
	fixture.Must(t, err)
	_, err = s.client.NodeV1().RuntimeClasses().Create(t.Context(), &nodev1.RuntimeClass{
		ObjectMeta: metav1.ObjectMeta{Name: "kata"}, Handler: "kata",
		Overhead:   &nodev1.Overhead{PodFixed: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("2")}},
		Scheduling: &nodev1.Scheduling{NodeSelector: map[string]string{corev1.LabelTopologyZone: "c"}},
	}, metav1.CreateOptions{})
	fixture.Must(t, err)
	s.grant(t, "viewer", "")
	snapshot := filepath.Join(t.TempDir(), "snapshot.json")
	s.numa(t, "snapshot --as viewer -o", snapshot).expect(t, 0, "Saved 6 nodes and 16 pods")

	t.Run("the cluster and its snapshot give one answer", func(t *testing.T) { s.checkCommands(t, snapshot) })
	t.Run("a live workload", s.checkLiveWorkload)
	t.Run("a snapshot keeps no secret", func(t *testing.T) {
		if text := string(fixture.Read(t, snapshot)); strings.Contains(text, "hunter2") || strings.Contains(text, "example.test/app") {
			t.Error("it has a pod's environment or image")
		}
	})
	t.Run("without permission", func(t *testing.T) {
		s.grant(t, "no-pods", "pods")
		s.numa(t, "fit -f WEB --as no-pods").expect(t, 1, "--accept numa-only", "pods may not be listed", "Admit 3 each (NUMA-only)")
		s.numa(t, "describe pod/etl --as no-pods").expect(t, 0, "4-7 on NUMA 1")
		s.numa(t, "why deploy/web --as no-pods").expect(t, 2, "manifest to kubectl numa fit -f")
		s.numa(t, "claim -n shop --cpu 1 --memory 1Gi --as no-pods").expect(t, 1, "can be granted: the pods could not be read")
		s.numa(t, "fit -f WEB --as no-pods --accept numa-only").expect(t, 0, admission.AgentHiddenWarning)
		s.numa(t, "top --as nobody").expect(t, 2, "numascout-viewer")
	})
	t.Run("a user who may see only the agents' pods", s.checkAgentNamespace)
	t.Run("watch and diff see a dead agent", func(t *testing.T) {
		s.checkWatch(t)
		s.numa(t, "diff", snapshot).expect(t, 1, "node-4 data ok -> stale")
		s.numa(t, "describe node-4").expect(t, 0, "its numascout pod is not ready")
	})
	t.Run("an agent that is gone", func(t *testing.T) {
		pods := s.client.CoreV1().Pods("kube-system")
		fixture.Must(t, pods.Delete(t.Context(), "numascout-node-5", *metav1.NewDeleteOptions(0)))
		for _, user := range []string{"viewer", "agents-only"} {
			s.numa(t, "top -o wide --as", user).expect(t, 0, "stale: the numascout pod in kube-system")
			s.numa(t, "describe node-5 --as", user).expect(t, 0, "that wrote its data is gone")
		}
	})
	t.Run("a list of several pages", s.checkPaging)
}

func (s server) checkCommands(t *testing.T, snapshot string) {
	sandboxed := func(class string, selector map[string]string) string {
		pod := synthetic.Pod(synthetic.App("app", "cpu=3 memory=64Mi"))
		pod.APIVersion, pod.Kind, pod.Spec.RuntimeClassName, pod.Spec.NodeSelector = "v1", "Pod", &class, selector
		pod.Namespace = "shop"
		return jsonFile(t, pod)
	}
	kata := sandboxed("kata", nil)
	for _, c := range []struct {
		line   string
		status int
		want   string
	}{
		{"top --sort-by cpu", 0, "DATA node-1 single"},
		{"top --numa -l topology.kubernetes.io/zone=b", 0, "DATA node-3 0"},
		{"top --by pool", 0, "node-6 NUMA 3 memory 512Mi, not 1024Mi"},
		{"describe node-1", 0, "C default/etl 4-7"},
		{"describe pod/etl", 0, "app 4 on NUMA 1 100Mi on NUMA 1 yes"},
		{"findings", 0, "note Stranded default/etl"},
		{"fit -f WEB", 0, "12 replicas in all"},
		{"fit --cpu 5 --memory 1Gi", 1, "fits on no node"},
		// With its overhead a pod requests 5 of a node's 14 CPUs, and only zone c has the runtime.
		{"fit -f " + kata, 0, "fits on 2 of 6 nodes: 4 replicas in all"},
		{"top --by zone -f " + kata, 0, "0% 4 8c"},
		{"place --replicas 5 -f " + kata, 1, "room for 4 of 5"},
		{"claim -n shop --cpu 10 --memory 1Gi -f " + kata, 0, "allows 2 more of these pods"},
		{"fit -f " + sandboxed("kata", map[string]string{corev1.LabelTopologyZone: "a"}), 1, "conflicts with that of the RuntimeClass"},
		{"fit -f " + sandboxed("absent", nil), 1, `the cluster has no RuntimeClass "absent"`},
		{"can-drain node-3", 0, "can be drained"},
		{"top -l kubernetes.io/hostname=node-2", 0, "node-2 single"},
		{"why etl", 0, "etl was not refused"},
		{"why nosuchpod", 2, "found no pod nosuchpod"},
		{"why deploy/web", 0, "web-7c9-a and 2 more were refused by node-1"},
		{"why huge", 0, "It would fit with 4 CPUs."},
		{"why -A", 0, "default/huge is pending"},
		{"diff " + snapshot, 0, "No change."},
		{"place -f WEB --spread zone", 0, "1 in a, 3 in b, 2 in c"},
		{"place -f WEB --replicas 7 --spread zone=1:1", 1, "room for 6 of 7"},
		{"zones -f WEB --replicas 3", 0, "Hints would be on"},
		{"zones -f WEB --replicas 4", 1, "exceeding overload threshold"},
		{"claim -n shop --cpu 60 --memory 1Gi -f WEB", 0, "accepted"},
		{"claim -n shop --cpu 60001m --memory 1Gi", 1, "rejected: cpu is 1m over"},
		{"claim -n default --cpu 1 --memory 4Gi", 1, "pending"},
	} {
		s.numa(t, c.line+" --as viewer").expect(t, c.status, c.want)
		for _, format := range []string{"", " -o json", " -o yaml", " -o wide"} {
			live, saved := s.numa(t, c.line+format+" --as viewer"), numa(t, c.line+format, "--from", snapshot)
			if live.out != saved.out || live.status != saved.status {
				t.Errorf("%s%s: the cluster says\n%+v\nand its snapshot\n%+v", c.line, format, live, saved)
			}
		}
	}
}

func (s server) checkLiveWorkload(t *testing.T) {
	var web appsv1.Deployment
	fixture.Must(t, yaml.Unmarshal(fixture.Read(t, fixture.Path("examples", "fleet-web.yaml")), &web))
	s.create(t, "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}")
	_, err := s.client.AppsV1().Deployments("shop").Create(t.Context(), &web, metav1.CreateOptions{})
	fixture.Must(t, err)
	r := s.numa(t, "fit deploy/web -n shop --as viewer --dry-run=client")
	r.expect(t, 0, "room for all 6 pods")
	if r.errOut != "" {
		t.Errorf("the viewer role lacks something: %s", r.errOut)
	}
	s.numa(t, "fit sts/web --as viewer").expect(t, 2, `found no statefulset "web"`)
	numa(t, "__complete --as viewer --kubeconfig "+s.Kubeconfig+" top -n", "").expect(t, 0, "kube-system")
	numa(t, "__complete --as viewer --kubeconfig "+s.Kubeconfig+" describe", "").expect(t, 0, "node-1", "pod/etl")
}

func (s server) checkAgentNamespace(t *testing.T) {
	s.grant(t, "agents-only", "pods")
	_, err := s.client.RbacV1().RoleBindings("kube-system").Create(t.Context(), &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: "agents-only"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: "agents-only"}},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "viewer"},
	}, metav1.CreateOptions{})
	fixture.Must(t, err)
	allChecked := func(context.Context) (bool, error) {
		return strings.Count(s.numa(t, "top -o json --as agents-only").out, `"trust": "ok"`) == len(exampleHosts()), nil
	}
	fixture.Must(t, wait.PollUntilContextTimeout(t.Context(), time.Second/10, wait.ForeverTestTimeout, true, allChecked))
}

func (s server) checkPaging(t *testing.T) {
	const added, pods = 501, 15
	var writers errgroup.Group
	writers.SetLimit(8)
	for i := range added {
		writers.Go(func() error {
			body := fmt.Appendf(nil, `{"apiVersion": %q, "kind": %q, "metadata": {"name": "bare-%d"}}`, cnr.APIVersion, cnr.Kind, i)
			_, err := s.client.CoreV1().
				RESTClient().
				Post().
				AbsPath("/apis", cnr.APIVersion, cnr.Plural).
				SetHeader("Content-Type", "application/json").
				Body(body).
				DoRaw(t.Context())
			return err
		})
	}
	fixture.Must(t, writers.Wait())
	live, err := load.NewServer(s.Config)
	fixture.Must(t, err)
	reported := 0
	live.Progress = func(objects int) { reported = objects }
	f, err := live.Read(t.Context(), load.Query{})
	fixture.Must(t, err)
	if nodes := len(exampleHosts()); len(f.Nodes) != added+nodes || reported != added+2*nodes+pods {
		t.Errorf("read %d nodes, and reported %d objects", len(f.Nodes), reported)
	}
}

func (s server) checkWatch(t *testing.T) {
	ctx, stop := context.WithTimeout(t.Context(), 2*wait.ForeverTestTimeout)
	defer stop()
	reader, writer := io.Pipe()
	var watching errgroup.Group
	watching.Go(func() error {
		command.Run(
			ctx,
			[]string{"top", "--watch", "--as", "viewer", "--kubeconfig", s.Kubeconfig},
			genericiooptions.IOStreams{Out: writer, ErrOut: writer},
			"",
		)
		return writer.Close()
	})
	lines := bufio.NewScanner(reader)
	awaitRow := func(data string) {
		for lines.Scan() {
			if strings.HasPrefix(lines.Text(), "node-4") && strings.HasSuffix(lines.Text(), data) {
				return
			}
		}
		t.Fatalf("the watch never showed node-4 as %s", data)
	}
	awaitRow("ok")
	status, _ := json.Marshal(
		corev1.Pod{Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionFalse}}}},
	)
	_, err := s.client.CoreV1().
		Pods("kube-system").
		Patch(ctx, "numascout-node-4", types.MergePatchType, status, metav1.PatchOptions{}, "status")
	fixture.Must(t, err)
	awaitRow("stale")
	objectPath := []string{"/apis", cnr.APIVersion, cnr.Plural, "node-4"}
	core := s.client.CoreV1().RESTClient()
	stored, err := core.Get().AbsPath(objectPath...).SetHeader("Accept", "application/json").DoRaw(ctx)
	fixture.Must(t, err)
	lists := listsOfPods(t, s)
	_, err = core.Delete().AbsPath(objectPath...).DoRaw(ctx)
	fixture.Must(t, err)
	awaitRow("none")
	var object cnr.CustomNodeResource
	fixture.Must(t, json.Unmarshal(stored, &object))
	object.ResourceVersion = ""
	fixture.Must(t, s.storeCNR(ctx, &object))
	awaitRow("stale")
	if again := listsOfPods(t, s); again != lists || lists == "" {
		t.Errorf("the watch listed the pods again: %q became %q", lists, again)
	}
	stop()
	fixture.Must(t, reader.Close())
	fixture.Must(t, watching.Wait())
}
