//go:build deploy

package deploy

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/numascout/numascout/test/apiserver"
	"github.com/numascout/numascout/test/fixture"
)

// foreignCRD is installed before the chart is, as NFD would have done.
const foreignCRD = "noderesourcetopologies.topology.node.k8s.io"

type cluster struct {
	*testing.T
	*apiserver.Server
}

func (c cluster) kubectl(args ...string) string {
	c.Helper()
	return run(c.T, c.kubectlCommand(args...))
}

func (c cluster) kubectlCommand(args ...string) *exec.Cmd {
	kubectl := filepath.Join(os.Getenv("KUBEBUILDER_ASSETS"), "kubectl")
	return exec.Command(kubectl, append(args, "--kubeconfig", c.Kubeconfig, "--cache-dir", c.TempDir())...)
}

// helm skips the hooks, since no kubelet would run their pods.
func (c cluster) helm(args ...string) {
	c.Helper()
	run(c.T, helm(c.T, append(args, "--kubeconfig", c.Kubeconfig, "--namespace", "kube-system", "--no-hooks")...))
}

func (c cluster) names(kinds string) []string {
	c.Helper()
	return strings.Fields(
		c.kubectl("get", kinds, "-A", "-l", "app.kubernetes.io/name=numascout", "-o", "jsonpath={.items[*].metadata.name}"),
	)
}

func TestInstallBesideAnotherProducer(t *testing.T) {
	const ourCRD, agent = "customnoderesources.node.katalyst.kubewharf.io", "app.kubernetes.io/component=agent"
	const kinds = "daemonsets,configmaps,serviceaccounts,clusterroles,clusterrolebindings,validatingadmissionpolicies,validatingadmissionpolicybindings"
	c := cluster{t, apiserver.Start(t)}
	c.InstallCRD(t, filepath.Join(chart, "files", "nrt.yaml"))
	c.kubectl("create", "-f", "testdata/foreign-object.yaml")
	theirs := func() string {
		return c.kubectl(
			"get",
			"crd/"+foreignCRD,
			foreignCRD+"/foreign",
			"-o",
			"jsonpath={.items[*].metadata['uid', 'generation', 'labels', 'annotations']}",
		)
	}
	before := theirs()

	manifest := fixture.Path("deploy", "numascout.yaml")
	c.kubectl("apply", "-f", manifest, "-l", agent)
	fixture.Expect(t, "objects of the manifest", 7, len(c.names(kinds)))
	c.kubectl("delete", "-f", manifest, "-l", agent)
	fixture.Expect(t, "left by the manifest", []string{}, c.names(kinds))
	fixture.Expect(t, "their CRD and object after the manifest", before, theirs())

	c.helm("install", "numascout", chart)
	fixture.Expect(t, "CRDs of the release", []string{ourCRD}, c.names("crds"))
	c.kubectl("label", "crd", ourCRD, "app.kubernetes.io/name-")
	c.helm("upgrade", "numascout", chart, "--values", "testdata/everything.yaml")
	fixture.Expect(t, "CRDs that an upgrade rewrites", []string{ourCRD}, c.names("crds"))
	c.helm("uninstall", "numascout")
	fixture.Expect(t, "left by the release", []string{ourCRD}, c.names("crds,"+kinds))
	c.helm("install", "numascout", chart) // over the CRD that it left
	fixture.Expect(t, "their CRD and object after the chart", before, theirs())
}
