package integration_test

import (
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/rig"
)

func deleteCNRCRD(t *testing.T, c *rig.Cluster) {
	t.Helper()
	crds := c.Dynamic.Resource(
		schema.GroupVersionResource{
			Group:    "apiextensions.k8s.io",
			Version:  "v1",
			Resource: "customresourcedefinitions",
		},
	)
	name := cnr.Plural + "." + cnr.Group
	fixture.Must(t, crds.Delete(t.Context(), name, metav1.DeleteOptions{}))
	fixture.Eventually(t, "the CRD to go", func() error {
		_, err := crds.Get(t.Context(), name, metav1.GetOptions{})
		return rig.Equal(true, apierrors.IsNotFound(err))
	})
}

func TestCRDsComeLateAndGo(t *testing.T) {
	t.Parallel()
	n := cluster.StartOwn(t).NewNode(t)
	n.Run("a", rig.App(1, 4, 5))
	agent := n.StartAgent("--metrics-address", "127.0.0.1:0")
	n.AwaitStatus("does not serve customnoderesources: install the CRD")
	n.AwaitStatus("does not serve noderesourcetopologies: install the CRD")
	if code, _ := agent.Get("/readyz"); code != 200 {
		t.Errorf("/readyz is %d without CRDs", code)
	}
	n.InstallCRD(t, rig.CRD("cnr"))
	n.InstallCRD(t, rig.CRD("nrt"))
	n.AwaitExact()
	fixture.Must(t, rig.Equal(1, strings.Count(agent.Log(), "does not serve customnoderesources")))

	deleteCNRCRD(t, n.Cluster)
	n.Run("b", rig.App(2, 8, 9))
	n.AwaitExactNRT()
	n.InstallCRD(t, rig.CRD("cnr"))
	n.AwaitExact()
}

func TestUpstreamCRDs(t *testing.T) {
	t.Parallel()
	head, old, upstreamNRT := fixture.Corpus(
		t,
		"upstream-crds",
		"cnr-head.yaml",
	), fixture.Corpus(
		t,
		"upstream-crds",
		"cnr-v0.5.0.yaml",
	), fixture.Corpus(
		t,
		"upstream-crds",
		"nrt.yaml",
	)
	own := cluster.StartOwn(t)
	own.InstallCRD(t, upstreamNRT)
	for _, crd := range []struct {
		name, path, theirTaint string
		taints                 []string
	}{
		{"old", old, `{"key": "theirs", "effect": "NoScheduleForReclaimedTasks"}`, []string{"theirs"}},
		{
			"head",
			head,
			`{"key": "theirs", "effect": "NoSchedule", "qosLevel": "reclaimed_cores"}`,
			[]string{"theirs", string(kubelet.TaintDrift)},
		},
	} {
		own.InstallCRD(t, crd.path)
		t.Run(crd.name, func(t *testing.T) {
			n := own.NewNode(t)
			pod := n.Run("a", rig.App(1, 4, 5))
			n.StartAgent()
			n.AwaitExact()
			n.PatchCNR(`{"spec": {"taints": [` + crd.theirTaint + `]}}`)
			n.Pin(pod, rig.App(1, 4, 5, 6))
			n.AwaitCondition(kubelet.PinningEnforced, kubelet.False, "")
			n.AwaitTaints(crd.taints...)
			n.Polls(3)
			writes := n.Proxy.Writes(cnr.Plural)
			n.Polls(3)
			fixture.Must(t, rig.Equal(writes, n.Proxy.Writes(cnr.Plural)))
			n.AwaitTaints(crd.taints...)
			n.AwaitStatus("ok CustomNodeResource")
		})
		deleteCNRCRD(t, own)
	}
}
