package agreement

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	judge "github.com/numascout/numascout/test/agreement"
)

const (
	passes      = "a node passes"
	fitsNowhere = "no node passes"
	// The scheduler lets the pod go there, where its volume cannot be mounted.
	lacksDriver = "not known: a node that passes lacks the CSI driver"
)

// comparison is one pod on one cluster, with kube-scheduler's answer.
type comparison struct {
	*judge.Judge
	*cluster
	pod *corev1.Pod
	// objections has the plugin that rejects the pod, for each node that does not pass.
	objections map[string]string
}

func TestThePluginAgreesWithTheStockFilters(t *testing.T) {
	plugin, profile := startPlugin(t), newProfile(t)
	judge.Play(t, 600, append(filters(), passes, fitsNowhere, lacksDriver), func(j *judge.Judge, d judge.Dice) {
		g := newGenerator(t, d)
		manifest, stored := g.askedPod()
		c := comparison{j, &g.cluster, stored, g.askScheduler(t, profile, stored)}
		for _, host := range c.hosts {
			j.Meet(c.outcomeOn(host.Node.Name))
		}
		question := judge.NewQuestion(t, c.stream(t), manifest)
		c.checkFit(question, plugin.Fit(question))
		judge.Add(t, &question.Cluster, stored)
		c.checkWhy(question, plugin.Why(question, stored.Namespace, stored.Name))
	})
}

func (c comparison) outcomeOn(node string) string { return cmp.Or(c.objections[node], passes) }

// causeOfUnknown returns the reason for which the plugin may leave the whole answer open, or nothing.
func (c comparison) causeOfUnknown() string {
	for _, volume := range c.pod.Spec.Volumes {
		isSame := func(other corev1.Volume) bool { return other.Name == volume.Name }
		isUser := func(other *corev1.Pod) bool {
			return !hasEnded(other) && slices.ContainsFunc(other.Spec.Volumes, isSame)
		}
		switch {
		case volume.ISCSI != nil:
			return "not known: a disk is named in the pod itself"
		case slices.ContainsFunc(c.pods, isUser):
			// The scheduler lets a ReadWriteOnce claim go to a second node, where it then cannot be attached.
			return "not known: another pod has the claim"
		}
	}
	for _, host := range c.hosts {
		if c.outcomeOn(host.Node.Name) == passes && c.lacksDriver(host.Node.Name) {
			return lacksDriver
		}
	}
	return ""
}

// isLeftOpen reports whether the node is rejected only for what the plugin has said that it does not know.
func (c comparison) isLeftOpen(node string, saysUnknown bool) bool {
	return saysUnknown && c.objections[node] == names.VolumeRestrictions
}

// checkFit allows Admit on a node that does not pass for the rules between pods. Such a node may take a later
// replica, once others have been placed.
func (c comparison) checkFit(question judge.Question, answer judge.FitAnswer) {
	want := judge.Placed
	if len(c.objections) == len(c.hosts) {
		want = judge.Impossible
		c.Meet(fitsNowhere)
	}
	cause := c.causeOfUnknown()
	isTerminating := func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil }
	if cause == "" && want == judge.Impossible && slices.ContainsFunc(c.pods, isTerminating) {
		cause = "not known: a terminating pod may yet make room"
	}
	if answer.Verdict == judge.Unknown && cause != "" {
		c.Meet(cause)
	} else if answer.Verdict != want || cause == lacksDriver {
		detail := fmt.Sprintf("%s; %v", answer.Unmet, c.objections)
		c.Disagree(fmt.Sprintf("fit says %s for %s", answer.Verdict, want), detail, question)
	}
	for _, host := range c.hosts {
		got, outcome := answer.On(host.Node.Name), c.outcomeOn(host.Node.Name)
		allowed := []string{judge.Reject}
		switch {
		case outcome == passes:
			allowed = []string{judge.Admit}
		case outcome == names.InterPodAffinity, outcome == names.PodTopologySpread,
			c.isLeftOpen(host.Node.Name, len(answer.Unchecked) > 0):
			allowed = append(allowed, judge.Admit)
		}
		if !slices.Contains(allowed, got.Verdict) {
			kind := fmt.Sprintf("%s, and fit says %s %s", outcome, got.Verdict, got.Reason)
			c.Disagree(kind, fmt.Sprintf("%+v", got), question)
		}
	}
}

func (c comparison) checkWhy(question judge.Question, explanation judge.Explanation) {
	saysUnknown := len(explanation.Unchecked) > 0
	if explanation.UnknownOn > 0 || saysUnknown && c.causeOfUnknown() == "" {
		c.Disagree("why does not know", strings.Join(explanation.Unchecked, "; "), question)
		return
	}
	for _, host := range c.hosts {
		node := host.Node.Name
		fits := slices.Contains(explanation.FitsOn, node)
		if fits != (c.outcomeOn(node) == passes) && !c.isLeftOpen(node, saysUnknown) {
			c.Disagree(fmt.Sprintf("%s, and why says that it fits: %t", c.outcomeOn(node), fits), node, question)
		}
	}
}
