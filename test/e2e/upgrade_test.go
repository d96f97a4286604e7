//go:build e2e

package e2e

import (
	"errors"
	"strings"
	"testing"

	"github.com/numascout/numascout/internal/report/nrt"
)

func TestConfigurationReloadsWithoutARestart(t *testing.T) {
	l := start(t)
	pod := l.agentPod()
	configure := func(published string, objects int) {
		l.install("--set", "config.objects.nodeResourceTopology="+published)
		// Any change to a pod makes the kubelet refresh its volumes now, and not within a minute.
		l.kubectl("-n", namespace, "annotate", "--overwrite", "pod", pod.Name, "published="+published)
		l.await("the NodeResourceTopology follows the setting "+published, func() error {
			names, err := tryKubectl("get", nrt.Plural, "-o", "name")
			return errors.Join(err, differ("objects", objects, len(strings.Fields(names))))
		})
	}
	configure("false", 0)
	configure("true", 1)
	l.must(differ("the agent's pod", pod.UID, l.agentPod().UID))
}

// These are the steps of docs/install.md.
func TestUninstallLeavesNothingOfOurs(t *testing.T) {
	l := start(t)
	l.create(`{"apiVersion": "topology.node.k8s.io/v1alpha2", "kind": "NodeResourceTopology", "metadata": {"name": "foreign"}, "zones": []}`)
	t.Cleanup(func() { l.kubectl("delete", nrt.Plural, "foreign") })

	l.helm("uninstall", "numascout", "--cascade", "foreground", "--wait")
	l.kubectl("delete", "pods", "-n", namespace, "-l", agentSelector)
	l.must(differ("pods left", "", l.kubectl("get", "pods", "-n", namespace, "-o", "name")))
	l.kubectl("delete", "customnoderesources", "-l", "numascout.dev/managed=true")
	l.kubectl("delete", "noderesourcetopologies", "-l", "numascout.dev/managed=true")
	l.must(differ("objects left", "foreign", l.kubectl("get", "kcnr,"+nrt.Plural, "-o", "jsonpath={.items[*].metadata.name}")))
}
