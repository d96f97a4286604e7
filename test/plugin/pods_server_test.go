package plugin

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/cluster/load"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/synthetic"
)

// The namespace shop has a pod on each of shopNodes, which are more than the plugin reads one by one in any cluster.
const shopNodes = 10

// movePod puts one of the host's pods into another namespace.
func movePod(h *synthetic.Host, pod *corev1.Pod, namespace string) {
	pod.Namespace = namespace
	for i := range h.Topology.Allocations.Pods {
		if holder := &h.Topology.Allocations.Pods[i].Pod; holder.Name == pod.Name {
			holder.Namespace = namespace
		}
	}
	slices.SortFunc(h.Topology.Allocations.Pods, func(a, b kubelet.PodAssignment) int { return kubelet.ComparePodRefs(a.Pod, b.Pod) })
}

func shopHosts() []*synthetic.Host {
	hosts := exampleHosts()
	for len(hosts) < shopNodes {
		hosts = append(hosts, exampleHost(len(hosts)+1))
	}
	for i, h := range hosts {
		h.Hold(fmt.Sprint("till-", i), "2", mi, "0")
		lastPod(h).Labels = map[string]string{"parity": fmt.Sprint(i % 2)}
		movePod(h, lastPod(h), "shop")
	}
	// Only a pod of another namespace shows that this node's object is out of date.
	missing := hosts[6].Run("missing", synthetic.App("app", "cpu=2 memory=1Mi"))
	missing.Status.StartTime = new(metav1.NewTime(exampleTime))
	hosts[7].Pods[0].Status.Conditions[0].Status = corev1.ConditionFalse
	return hosts
}

func TestPodsOnARealAPIServer(t *testing.T) {
	s := startServer(t)
	s.InstallCRD(t, fixture.Path("deploy", "chart", "files", "cnr.yaml"))
	s.create(t, "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}")
	for _, h := range shopHosts() {
		fixture.Must(t, s.store(t.Context(), h))
	}
	pending := synthetic.Pod(synthetic.App("app", "cpu=5 memory=64Mi"))
	pending.Namespace, pending.Name = "shop", "huge"
	_, err := s.client.CoreV1().Pods("shop").Create(t.Context(), pending, metav1.CreateOptions{})
	fixture.Must(t, err)
	s.grant(t, "viewer", "")

	t.Run("a namespace on most nodes", func(t *testing.T) {
		s.checkPodsAgainstSnapshot(t)
		fixture.Expect(t, "nodes read", shopNodes, len(s.readNamespace(t, "shop").Nodes))
	})
	for i := range 8 * shopNodes {
		object := &cnr.CustomNodeResource{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("other-", i)}}
		object.APIVersion, object.Kind = cnr.APIVersion, cnr.Kind
		fixture.Must(t, s.storeCNR(t.Context(), object))
	}
	t.Run("a namespace on a small part of the nodes", func(t *testing.T) {
		s.checkPodsAgainstSnapshot(t)
		fixture.Expect(t, "nodes read", shopNodes, len(s.readNamespace(t, "shop").Nodes))
		fixture.Expect(t, "nodes read for an empty namespace", 0, len(s.readNamespace(t, "empty").Nodes))
	})
	t.Run("kubectl selects and prints the same", s.checkPodsAgainstKubectl)
	t.Run("a user of one namespace", s.checkPodsOfATenant)
}

func (s server) readNamespace(t *testing.T, namespace string) *cluster.Cluster {
	live, err := load.NewServer(s.Config)
	fixture.Must(t, err)
	read, err := live.Read(t.Context(), load.Query{Pods: &cluster.PodSelection{Namespace: namespace}})
	fixture.Must(t, err)
	return read
}

// checkPodsAgainstSnapshot shows that a read of only some nodes gives the same answer as one of all.
func (s server) checkPodsAgainstSnapshot(t *testing.T) {
	snapshot := filepath.Join(t.TempDir(), "snapshot.json")
	s.numa(t, "snapshot --as viewer -o", snapshot).expect(t, 0)
	for line, want := range map[string]string{
		"pods -A":                     "shop till-9 Guaranteed 2 0 - Aligned",
		"pods -n shop":                "huge Guaranteed - - - Pending",
		"pods -n shop --problems":     "a pinned pod has run",
		"pods -n shop -l parity=1":    "its numascout pod is not ready",
		"pods -n kube-system":         "numascout-node-1 BestEffort shared",
		"pods db etl":                 "note:Stranded",
		"describe deploy/web":         "3 Refused",
		"describe -n shop pod/till-6": "may or may not be pinned",
		"describe -n shop pod/huge":   "kubectl numa why -n shop huge",
	} {
		if printed := s.numa(t, line+" --as viewer"); !strings.Contains(strings.Join(rowsOf(printed.out), " "), want) {
			t.Errorf("%s: want %q in %+v", line, want, printed)
		}
		if live, saved := s.numa(t, line+" -o json --as viewer"), numa(t, line+" -o json --from", snapshot); live != saved {
			t.Errorf("%s: the cluster says\n%+v\nand its snapshot\n%+v", line, live, saved)
		}
	}
}

func (s server) checkPodsAgainstKubectl(t *testing.T) {
	kubectl := filepath.Join(os.Getenv("KUBEBUILDER_ASSETS"), "kubectl")
	cache := t.TempDir()
	for _, flags := range []string{
		"-n shop -l parity!=0 -o name",
		"-A --field-selector spec.nodeName=node-1,status.phase!=Failed -o name",
		"-A --field-selector spec.nodeName=,spec.hostNetwork=false,spec.restartPolicy=Always -o name",
		"-n shop -o custom-columns=A:metadata.name,B:{.metadata.labels.parity},C:.metadata.labels",
		"-n shop -l parity -o custom-columns=A:.metadata.labels.parity --no-headers --sort-by .metadata.labels.parity",
		"db -o jsonpath={.metadata.uid}",
	} {
		args := append(strings.Fields("get pods "+flags), "--kubeconfig", s.Kubeconfig, "--cache-dir", cache)
		want, err := exec.CommandContext(t.Context(), kubectl, args...).Output()
		if err != nil || len(want) == 0 {
			t.Fatalf("kubectl get pods %s printed %q: %v", flags, want, err)
		}
		fixture.Expect(t, flags, rowsOf(string(want)), rowsOf(s.numa(t, "pods --as viewer "+flags).out))
	}
}

func (s server) checkPodsOfATenant(t *testing.T) {
	s.grant(t, "tenant", "pods")
	s.numa(t, "pods -n shop --as tenant").expect(t, 2, "you may not list the pods in namespace shop")
	_, err := s.client.RbacV1().RoleBindings("shop").Create(t.Context(), &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: "tenants"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: "tenant"}, {Kind: rbacv1.UserKind, Name: "only-pods"}},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "viewer"},
	}, metav1.CreateOptions{})
	fixture.Must(t, err)
	isAllowed := func(context.Context) (bool, error) { return s.numa(t, "pods -n shop --as tenant").status == 0, nil }
	fixture.Must(t, wait.PollUntilContextTimeout(t.Context(), time.Second/10, wait.ForeverTestTimeout, true, isAllowed))

	s.numa(t, "pods -n shop --as tenant").expect(t, 0, "till-0 Guaranteed 2 0 - Aligned", "huge Guaranteed", "Warning: node-1")
	s.numa(t, "pods -A --as tenant").expect(t, 2, "name one with -n")
	for _, line := range []string{"pods -n shop --problems", "pods -n shop --problems till-0"} {
		s.numa(t, line+" --as only-pods").expect(t, 1, "till-0 Guaranteed unknown unknown - Unknown", "numascout-viewer")
	}
}
