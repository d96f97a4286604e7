//go:build deploy

package deploy

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/internal/plainjson"
	"github.com/numascout/numascout/internal/report/nrt"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/codec"
	"github.com/numascout/numascout/test/apiserver"
	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/synthetic"
)

const asAgent = "?fieldManager=numascout"

// installHook creates the objects of a hook's template. The test's API server has no kubelet, so the function
// that it returns runs the Job's command on this machine, as the Job's service account.
func (c cluster) installHook(template string, helmArgs ...string) func(extraArgs ...string) error {
	helmArgs = append(helmArgs, "--namespace", "kube-system", "--show-only", "templates/"+template)
	documents := render(c.T, helmArgs...)
	dir := c.TempDir()
	for _, kind := range []string{"ClusterRole", "ClusterRoleBinding", "ServiceAccount", "Job"} {
		fixture.Write(c, filepath.Join(dir, kind+".yaml"), []byte(documents[kind][0]))
	}
	c.kubectl("create", "-f", dir)
	pod := decode[batchv1.Job](c.T, documents["Job"]).Spec.Template.Spec

	config, err := clientcmd.LoadFromFile(c.Kubeconfig)
	fixture.Must(c, err)
	for _, user := range config.AuthInfos {
		user.Impersonate = "system:serviceaccount:kube-system:" + pod.ServiceAccountName
	}
	kubeconfig, binary := filepath.Join(dir, "kubeconfig"), filepath.Join(dir, "numascout")
	fixture.Must(c, clientcmd.WriteToFile(*config, kubeconfig))
	fixture.Must(c, fixture.Build("cmd/numascout", binary))
	return func(extraArgs ...string) error {
		args := slices.Concat(pod.Containers[0].Args, []string{"--kubeconfig", kubeconfig}, extraArgs)
		_, err := fixture.Output(exec.Command(binary, args...))
		return err
	}
}

func (c cluster) send(verb, path, body string) {
	c.Helper()
	fixture.Must(c, send(c.T, c.Config, verb, path, body))
}

// publishCNR stores the object as the agent in that pod would. An agent outside a pod has no name.
func (c cluster) publishCNR(node, namespace, pod string) {
	topology := synthetic.Lab(node).Topology
	topology.Agent = kubelet.PodRef{}
	if pod != "" {
		topology.Agent = kubelet.PodRef{PodName: kubelet.PodName{Namespace: namespace, Name: pod}, UID: "uid"}
	}
	topology.Conditions = []kubelet.Condition{{Type: kubelet.AgentReady, Status: "True"}}
	object := string(plainjson.Encode(codec.ToCNR(topology)))
	c.send("POST", cnrs+asAgent, object)
	c.send("PATCH", cnrs+"/"+node+"/status"+asAgent, object)
}

func (c cluster) publishNRT(node, pool string) {
	const manifest = `{"metadata": {"name": %q, "labels": {"kubernetes.io/os": "linux", "pool": %q}}}`
	c.send("POST", "/api/v1/nodes", fmt.Sprintf(manifest, node, pool))
	lab := synthetic.Lab(node).Topology
	totals, _ := lab.ZoneTotals()
	c.send("POST", nrts+asAgent, string(plainjson.Encode(nrt.FromNode(lab, nrt.Zones(lab.Machine, totals), nil, ""))))
}

// versions returns each object's resourceVersion, by names such as CustomNodeResource/node-1.
func (c cluster) versions() map[string]string {
	const template = `jsonpath={range .items[*]}{.kind}/{.metadata.name}={.metadata.resourceVersion} {end}`
	versions := map[string]string{}
	for entry := range strings.FieldsSeq(c.kubectl("get", cnr.Plural+","+nrt.Plural, "-o", template)) {
		name, version, _ := strings.Cut(entry, "=")
		versions[name] = version
	}
	return versions
}

func TestUninstallHookRemovesOnlyThisReleasesObjects(t *testing.T) {
	c := cluster{t, apiserver.Start(t)}
	hook := c.installHook("hook-uninstall.yaml", "--set", "nodeSelector.pool=ours")
	runHook := func() error { return hook("--wait=2s") }
	fixture.Must(t, runHook()) // with neither CRD installed
	c.InstallCRD(t, fixture.Path("deploy", "crds.yaml"))

	for _, node := range []string{"ours", "shared", "other-release", "other-namespace", "outside-a-pod", "ours-alone"} {
		c.publishNRT(node, "ours")
	}
	c.publishNRT("theirs-alone", "theirs")
	c.publishCNR("ours", "kube-system", "numascout-x7k2p")
	c.publishCNR("shared", "kube-system", "numascout-9mz4q")
	c.publishCNR("other-release", "kube-system", "numascout-gpu-x7k2p")
	c.publishCNR("other-namespace", "default", "numascout-x7k2p")
	c.publishCNR("outside-a-pod", "", "")
	c.send("POST", cnrs, cnrNamed("other-producer"))
	c.send("POST", nrts, nrtNamed("other-producer"))
	c.send("PATCH", nrts+"/shared?fieldManager=nfd", `{"metadata": {"labels": {"theirs": "1"}}}`)
	c.send("PATCH", cnrs+"/shared?fieldManager=katalyst", `{"metadata": {"labels": {"theirs": "1"}}, "spec": {
		"taints": [{"key": "theirs", "effect": "NoSchedule", "qosLevel": "dedicated_cores"},
			{"key": "numascout.dev/stale", "effect": "NoSchedule", "qosLevel": "dedicated_cores"}],
		"nodeResourceProperties": [{"propertyName": "nbw"}, {"propertyName": "numa"}]}}`)
	want := c.versions()

	c.kubectl("create", "clusterrolebinding", "numascout", "--clusterrole", "numascout")
	if err := runHook(); err == nil || !strings.Contains(err.Error(), "still lets the agents write") {
		t.Errorf("while the release is installed, the hook gave %v", err)
	}
	fixture.Expect(t, "objects while the release is installed", want, c.versions())

	c.kubectl("delete", "clusterrolebinding", "numascout")
	fixture.Must(t, runHook())
	got := c.versions()
	for _, kind := range []string{cnr.Kind, nrt.Kind} {
		delete(want, kind+"/ours")
		delete(want, kind+"/ours-alone")
		want[kind+"/shared"] = got[kind+"/shared"]
	}
	fixture.Expect(t, "objects after the hook", want, got)
	fixture.Must(t, runHook())
	fixture.Expect(t, "objects after a second run", want, c.versions())

	var shared cnr.CustomNodeResource
	fixture.Must(t, json.Unmarshal([]byte(c.kubectl("get", "kcnr", "shared", "-o", "json")), &shared))
	fixture.Expect(t, "the shared object's labels", map[string]string{"theirs": "1"}, shared.Labels)
	fixture.Expect(t, "its spec", string(plainjson.Encode(cnr.Spec{
		Taints:                 []cnr.Taint{{Key: "theirs", Effect: "NoSchedule", QoSLevel: cnr.DedicatedCores}},
		NodeResourceProperties: []cnr.Property{{PropertyName: "nbw"}},
	})), string(plainjson.Encode(shared.Spec)))
	// "none" is the CRD's default.
	fixture.Expect(t, "its status", `{"topologyPolicy":"none"}`, string(plainjson.Encode(shared.Status)))
	fixture.Expect(t, "the shared NodeResourceTopology", `{"theirs":"1"} [] `,
		c.kubectl("get", nrt.Plural, "shared", "-o", "jsonpath={.metadata.labels} {.zones} {.attributes}"))
}

// The test's API server has no controllers, so the Job never ends, and Helm gives it up as failed.
func TestAFailedUninstallJobLeavesNoRole(t *testing.T) {
	c := cluster{t, apiserver.Start(t)}
	c.helm("install", "numascout", chart)

	_, err := fixture.Output(helm(t, "uninstall", "numascout", "--namespace", "kube-system", "--kubeconfig", c.Kubeconfig,
		"--timeout", "5s"))
	if err == nil {
		t.Fatal("the uninstall succeeded, although nothing ran its Job")
	}
	left := c.kubectl("get", "jobs,serviceaccounts,clusterroles,clusterrolebindings", "--all-namespaces",
		"--selector", "app.kubernetes.io/name=numascout-hook", "-o", "name")
	fixture.Expect(t, "what is left of the hook", []string{"job.batch/numascout-uninstall"}, strings.Fields(left))
}
