//go:build linux && !next

package oracle

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/numascout/numascout/test/fixture"
)

func (c *planeCluster) takeStep() {
	changeable := slices.DeleteFunc(slices.Clone(c.apps), func(a app) bool { return a.Kind == job })
	// The plugin keeps no room for other workloads' pending pods. So a workload that is not whole is either the next
	// to be changed, or is deleted.
	if index := slices.IndexFunc(changeable, func(a app) bool { return !c.isWhole(a) }); index >= 0 && c.percent(40) {
		stuck := changeable[index]
		c.removeApps(func(a app) bool { return a.Name != stuck.Name && !c.isWhole(a) })
		c.change(stuck)
		return
	}
	isShort := func(a app) bool { return !c.isWhole(a) }
	changeable = slices.DeleteFunc(changeable, isShort)
	c.removeApps(isShort)

	switch roll := c.IntN(100); {
	case len(changeable) == 0 && roll < 75, roll < 22:
		a := c.drawApp(append(slices.Repeat([]appKind{deployment}, 7), statefulSet, statefulSet, daemonSet, daemonSet, job)...)
		c.drawBudget(a)
		c.fit("create", a)
	case len(changeable) == 0, roll < 30:
		c.place(c.drawApp(deployment, deployment, deployment, deployment, statefulSet, job))
	case roll < 82:
		a := pick(c.dice, changeable...)
		c.drawUnreadyPods(a)
		c.change(a)
	default:
		c.drawUnreadyPods(pick(c.dice, changeable...))
		c.drain()
	}
}

// drawUnreadyPods now and then makes pods fail their readiness probe for good.
func (c *planeCluster) drawUnreadyPods(a app) {
	if !c.percent(20) {
		return
	}
	pods := c.podsOf(a)
	c.Shuffle(len(pods), func(i, j int) { pods[i], pods[j] = pods[j], pods[i] })
	c.makeUnready(pods[:min(len(pods), pick(c.dice, 1, 1, 2, len(pods)))])
}

func (c *planeCluster) makeUnready(pods []*corev1.Pod) {
	for _, pod := range pods {
		status := pod.Status
		status.Conditions = readiness(false)
		c.writeStatus(pod, status)
		c.note("%s is no longer ready", pod.Name)
	}
	c.settle()
}

// change scales the workload, or rolls it out.
func (c *planeCluster) change(a app) {
	before := a
	if a.Kind != daemonSet && c.percent(25) {
		a.Replicas = max(1, a.Replicas+pick(c.dice, -2, -1, 1, 1, 2, 3))
		c.fit("scale", a)
		return
	}
	a.Revision++
	if a.Pod.MilliCPU > 0 {
		a.Pod.MilliCPU = max(1000, a.Pod.MilliCPU+1000*pick(c.dice, -2, -1, 0, 0, 0, 1, 1, 2))
	}
	if c.percent(30) {
		c.drawStrategy(&a)
	}
	switch roll := c.IntN(100); {
	case a.Kind == daemonSet:
	case roll < 15:
		a.Replicas = max(1, a.Replicas+pick(c.dice, -2, -1, 1, 2))
	case roll < 40:
		a.OmitsReplicas = true
	}
	restarted := before
	restarted.Revision++
	switch {
	case a == restarted && c.isWhole(before) && c.percent(50):
		c.note("restart %s", a)
		c.judgeFit("restart", a, ask[fitAnswer](c, nil, "fit", strings.ToLower(string(a.Kind))+"/"+a.Name))
	case a.Pod.MilliCPU > before.Pod.MilliCPU:
		c.fit("roll out larger pods of", a)
	case a.Pod.MilliCPU < before.Pod.MilliCPU:
		c.fit("roll out smaller pods of", a)
	default:
		c.fit("roll out equal pods of", a)
	}
}

func (c *planeCluster) fit(action string, a app) {
	c.note("%s %s", action, a)
	c.judgeFit(action, a, ask[fitAnswer](c, toJSON(a.manifest(c.namespace)), "fit", "-f", "-"))
}

// judgeFit either applies the workload as it is, or follows one piece of the answer's advice.
func (c *planeCluster) judgeFit(action string, a app, answer fitAnswer) {
	step := fmt.Sprintf("%s a %s", action, a.Kind)
	c.countAnswer(step, answer.pluginAnswer)
	remedies := remediesOf(a, answer)
	if len(remedies) == 0 || !c.mayFollowAdvice || c.percent(50) {
		c.judge(step, answer.pluginAnswer, c.apply(a))
		return
	}
	chosen := pick(c.dice, remedies...)
	c.tally.others[chosen.kind]++
	c.note("%s: %s", chosen.kind, chosen.app)
	if !c.follow(chosen) {
		c.fail(fmt.Sprintf("%s: %s, and it does not complete", step, chosen.kind))
	}
}

// follow applies the remedy, and reports whether the workload then completes.
func (c *planeCluster) follow(r remedy) bool {
	if r.kind != followedStrategy || r.app.Kind != statefulSet {
		return c.apply(r.app)
	}
	// For a StatefulSet the advice is to use OnDelete, and to delete that many pods at a time.
	atOnce, err := strconv.Atoi(r.app.MaxUnavailable)
	fixture.Must(c.t, err)
	byHand := r.app
	byHand.OnDelete = true
	c.apply(byHand)
	old := slices.DeleteFunc(c.podsOf(byHand), byHand.isCurrent)
	slices.SortFunc(old, func(a, b *corev1.Pod) int {
		return cmp.Or(cmp.Compare(len(b.Name), len(a.Name)), cmp.Compare(b.Name, a.Name))
	})
	for some := range slices.Chunk(old, atOnce) {
		for _, pod := range some {
			fixture.Must(c.t, c.client.CoreV1().Pods(c.namespace).Delete(c.ctx, pod.Name, metav1.DeleteOptions{}))
		}
		c.settle()
	}
	return c.isWhole(byHand) && c.apply(r.app)
}

// remedy is a workload as a piece of advice would have it.
type remedy struct {
	kind string
	app  app
}

func remediesOf(a app, answer fitAnswer) (remedies []remedy) {
	// A stall beside Placed is that of a later rollout.
	if stall := answer.Workloads[0].Stall; stall != nil && stall.MaxUnavailable > 0 && answer.Verdict != placed {
		advised := a
		advised.MaxSurge, advised.MaxUnavailable = "0", strconv.Itoa(stall.MaxUnavailable)
		remedies = append(remedies, remedy{followedStrategy, advised})
	}
	for _, advice := range answer.Advice {
		scale := advice.Scale
		if scale == nil {
			continue
		}
		if scale.Fit > 0 && a.Kind != daemonSet {
			advised := a
			advised.Replicas = scale.Fit
			if scale.MaxUnavailable > 0 {
				advised.MaxSurge, advised.MaxUnavailable = "0", strconv.Itoa(scale.MaxUnavailable)
			}
			remedies = append(remedies, remedy{followedCount, advised})
		}
		if scale.CPUs > 0 && a.Pod.MilliCPU > 0 {
			advised := a
			advised.Revision++
			if scale.Container == mainContainer {
				advised.Pod.MilliCPU = 1000 * scale.CPUs
			} else {
				advised.Pod.SecondMilliCPU = 1000 * scale.CPUs
			}
			remedies = append(remedies, remedy{followedCPUs, advised})
		}
	}
	return remedies
}

// place holds the scheduler to the nodes that place prints.
func (c *planeCluster) place(a app) {
	c.note("place %s", a)
	args := []string{"place", "-f", "-"}
	if c.percent(50) {
		args = append(args, "--spread", pick(c.dice, "zone", "node"))
	}
	answer := ask[placeAnswer](c, toJSON(a.manifest(c.namespace)), args...)
	step := fmt.Sprint("place a ", a.Kind)
	c.countAnswer(step, answer.pluginAnswer)
	if answer.Verdict == placed {
		allowed := map[spot]int{}
		for _, node := range answer.Nodes {
			allowed[spot{a.Name, node.Node}] = node.Replicas
		}
		c.tally.others[countSteered]++
		c.scheduler.steering.allow(allowed)
		defer c.scheduler.steering.allow(nil)
	}
	c.judge(step, answer.pluginAnswer, c.apply(a))
}

// countAnswer begins the part of a step that is judged.
func (c *planeCluster) countAnswer(step string, answer pluginAnswer) {
	c.tally.countAnswer(step, answer.Verdict)
	c.refusals, c.wasOverQuota = 0, false
	if answer.Verdict == notKnown {
		c.tally.unknown[answer.cause()]++
	}
}

func (c *planeCluster) judge(step string, answer pluginAnswer, completed bool) {
	c.note("completed: %t", completed)
	switch {
	case answer.Verdict == notKnown:
		c.tally.others[fmt.Sprint("Unknown, and then completed: ", completed)]++
	case answer.Verdict == placed && completed && c.refusals > 0:
		c.fail(step + ": Placed, and a kubelet refuses a pod")
	case completed == (answer.Verdict == placed):
	case c.wasOverQuota:
		c.tally.others[countOverQuota]++
	case completed:
		c.fail(fmt.Sprintf("%s: %s, and it completes", step, answer.Verdict))
	default:
		c.fail(fmt.Sprintf("%s: %s, and it does not complete", step, answer.Verdict))
	}
}
