//go:build deploy

package deploy

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/numascout/numascout/test/apiserver"
	"github.com/numascout/numascout/test/fixture"
)

// Argo CD renders a chart with `helm template`, gives it the cluster's API versions, and applies nothing if a hook fails.
func TestASyncStopsBeforeItReplacesAnotherProducersCRD(t *testing.T) {
	c := cluster{t, apiserver.Start(t)}
	fixture.Expect(t, "Jobs on a cluster with neither CRD", 1, len(render(t)["Job"]))

	c.InstallCRD(t, filepath.Join(chart, "files", "nrt.yaml"))
	served := "--api-versions=topology.node.k8s.io/v1alpha2,node.katalyst.kubewharf.io/v1alpha1"
	runHook := c.installHook("hook-crd-check.yaml", served)
	if err := runHook(); !strings.Contains(fmt.Sprint(err), "set crds.nodeResourceTopology=false") {
		t.Errorf("beside another producer's CRD, the hook gave %v", err)
	}
	fixture.Expect(t, "Jobs once that advice is taken", 1,
		len(render(t, "--api-versions=topology.node.k8s.io/v1alpha2", "--set=crds.nodeResourceTopology=false")["Job"]))

	c.kubectl("delete", "crd", foreignCRD)
	c.InstallCRD(t, fixture.Path("deploy", "crds.yaml"))
	fixture.Must(t, runHook())
}
