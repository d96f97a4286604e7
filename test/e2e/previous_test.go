//go:build e2e

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/internal/report/nrt"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/test/fixture"
)

// previousRelease is the last release's source tree, with its plugin built.
type previousRelease struct {
	*lab
	dir string
}

// buildPreviousRelease uses that release's own Makefile, and loads its image with the tag "previous".
func (l *lab) buildPreviousRelease() previousRelease {
	l.Helper()
	dir := fixture.MakeCommit(l, fixture.PreviousRelease, "image", "bin/linux-amd64/kubectl-numa",
		"VERSION=previous", "IMAGE_PLATFORMS=linux-amd64")
	l.ok(try("", script(), "load", filepath.Join(dir, "dist", "numascout-image.tar")))
	return previousRelease{l, dir}
}

// numa runs that release's plugin. The exit status 1 is an answer, not a failure.
func (p previousRelease) numa(args ...string) string {
	p.Helper()
	plugin := filepath.Join(p.dir, "bin", "linux-amd64", "kubectl-numa")
	out, err := try("", plugin, append(args, "--kubeconfig", p.kubeconfig())...)
	exit, exited := errors.AsType[*exec.ExitError](err)
	if !exited || exit.ExitCode() != 1 {
		p.must(err)
	}
	return out
}

// pluginAnswers is what both releases' plugins say of a node's use and room, in the JSON of top and fit.
type pluginAnswers struct {
	Top struct {
		Nodes []struct {
			Node, Policy, Trust string
			CPUs, Memory        struct{ Used, Total int64 }
			Headroom            struct{ Largest struct{ CPUs, Memory int64 } }
			NUMA                []struct {
				CPUs, Memory struct{ Used, Total int64 }
				Pods         int
			}
		}
	}
	Fit struct{ Nodes []struct{ Replicas int } }
}

func (l *lab) askPlugin(numa func(...string) string) (answers pluginAnswers) {
	l.Helper()
	l.must(json.Unmarshal([]byte(numa("top", "-o", "json")), &answers.Top))
	l.must(json.Unmarshal([]byte(numa("fit", "--cpu", "2", "--memory", "64Mi", "-o", "json")), &answers.Fit))
	if len(answers.Top.Nodes) != 1 || answers.Top.Nodes[0].Trust != "ok" || answers.Fit.Nodes[0].Replicas == 0 {
		l.Errorf("the plugin does not see one trusted node with room: %+v\n%s", answers, numa("top"))
	}
	return answers
}

func TestUpgradeFromThePreviousReleaseAndBack(t *testing.T) {
	l := &lab{T: t}
	t.Cleanup(l.deleteAllPods)
	t.Cleanup(l.logStateOnFailure)
	previous := l.buildPreviousRelease()
	l.helm("uninstall", "numascout", "--ignore-not-found")
	l.awaitReleaseGone()
	// A configuration makes the upgrade run the chart's check of it.
	values := "--set=image.pullPolicy=Never,config.findings.remoteMemoryPercent=30"
	l.helm("install", "numascout", filepath.Join(previous.dir, "deploy", "chart"), values, "--set=image.tag=previous")
	l.awaitRollout()

	etl := newPod("etl", "cpu=1 memory=100Mi")
	etl.Spec.InitContainers = []corev1.Container{container("unpack", "cpu=3 memory=200Mi", "true")}
	l.run(etl, newPod("db", "cpu=4 memory=256Mi hugepages-2Mi=8Mi"))
	free := l.awaitExact()
	answers := l.askPlugin(previous.numa)
	l.history = l.watchObjects()

	chart := fixture.Path("deploy", "chart")
	changeTo := func(tag string, helmArgs ...string) {
		what := "after helm " + strings.Join(helmArgs, " ")
		l.helm(helmArgs...)
		l.awaitRollout()
		fixture.Expect(t, "the image "+what, "localhost/numascout:"+tag, l.agentPod().Spec.Containers[0].Image)
		l.awaitExact()
		fixture.Expect(t, "the previous plugin's answers "+what, answers, l.askPlugin(previous.numa))
		fixture.Expect(t, "today's plugin's answers "+what, answers, l.askPlugin(l.numa))
	}
	upgrade := append([]string{"upgrade", "numascout", chart, "--set=image.tag=e2e"}, l.kubeletFlagsValue()...)

	changeTo("e2e", append(upgrade, values)...)
	l.offer(newPod("too-wide", "cpu=5 memory=64Mi"))
	l.await("the previous plugin lists the finding of today's agent", func() error {
		return differ("listed", true, strings.Contains(previous.numa("findings"), "warning Refusals"))
	})
	l.Logf("the previous plugin says:\n%s%s", previous.numa("describe", nodeName), previous.numa("why", "too-wide"))
	changeTo("previous", "rollback", "numascout", "1")
	changeTo("e2e", append(upgrade, "--reuse-values")...)
	l.checkEveryVersionShows(free)
	l.checkNothingWentWrong()

	// An object that today's agent makes from nothing shows which fields there should be.
	upgraded := l.fieldNames()
	l.kubectl("delete", "kcnr,"+nrt.Plural, nodeName, "--wait=false")
	l.awaitExact()
	fresh := l.fieldNames()
	for _, name := range upgraded {
		if !slices.Contains(fresh, name) {
			t.Errorf("%s is left over from the previous release", name)
		}
	}
	l.run(newPod("later", "cpu=2 memory=64Mi"))
	l.deletePods("db")
	l.awaitExact()
}

// checkEveryVersionShows is for a history in which no pod was admitted or ended.
// No object may have been replaced either.
func (l *lab) checkEveryVersionShows(free fixture.Free) {
	l.Helper()
	cnrs, nrts := l.history.versions(l)
	l.Logf("checking %d versions of the CustomNodeResource and %d of the NodeResourceTopology", len(cnrs), len(nrts))
	first := cnrs[0]
	for _, version := range cnrs {
		what := " of the CustomNodeResource's version " + version.ResourceVersion
		zones := version.Status.TopologyZone
		fixture.Expect(l, "the UID"+what, first.UID, version.UID)
		fixture.Expect(l, "the free amounts"+what, free, fixture.PublishedFree(zones))
		fixture.Expect(l, "the pods"+what, fixture.Consumers(first.Status.TopologyZone), fixture.Consumers(zones))
		// An agent that starts on a starved guest may write before /configz has answered, but must then say so.
		policy := first.Status.TopologyPolicy
		if hasCondition(&version, kubelet.PolicyKnown, corev1.ConditionFalse) == nil {
			policy = "Unknown"
		}
		fixture.Expect(l, "the policy"+what, policy, version.Status.TopologyPolicy)
		fixture.Expect(l, "the number of taints"+what, 0, len(version.Spec.Taints))
	}
	for _, version := range nrts {
		what := " of the NodeResourceTopology's version " + version.ResourceVersion
		fixture.Expect(l, "the UID"+what, nrts[0].UID, version.UID)
		// An agent that stops leaves nothing available.
		if available := fixture.Available(&version); len(available) > 0 {
			fixture.Expect(l, "the free amounts"+what, free, available)
		}
	}
}

// fieldNames lists the labels, annotations, properties and attributes that the node's objects have.
func (l *lab) fieldNames() (names []string) {
	l.Helper()
	object, err := get[cnr.CustomNodeResource]("kcnr", nodeName)
	l.must(err)
	topology, err := get[v1alpha2.NodeResourceTopology](nrt.Plural, nodeName)
	l.must(err)
	for place, keys := range map[string]map[string]string{
		"the CustomNodeResource's label":        object.Labels,
		"the CustomNodeResource's annotation":   object.Annotations,
		"the NodeResourceTopology's label":      topology.Labels,
		"the NodeResourceTopology's annotation": topology.Annotations,
	} {
		for key := range keys {
			names = append(names, place+" "+key)
		}
	}
	for _, property := range object.Spec.NodeResourceProperties {
		names = append(names, "the property "+property.PropertyName)
	}
	for _, zone := range slices.Concat(object.Status.TopologyZone, fixture.NUMAZones(object.Status.TopologyZone)) {
		for _, attribute := range zone.Attributes {
			names = append(names, fmt.Sprintf("the attribute %s of %s %s", attribute.Name, zone.Type, zone.Name))
		}
	}
	for _, attribute := range topology.Attributes {
		names = append(names, "the NodeResourceTopology's attribute "+attribute.Name)
	}
	if len(topology.TopologyPolicies) > 0 {
		names = append(names, "topologyPolicies")
	}
	return names
}
