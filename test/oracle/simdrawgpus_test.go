//go:build linux && !next

package oracle

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

// This file draws what a plan has of DRA.

// drawGPUs mostly deals the GPUs out evenly. Some machines have them on only a few NUMA nodes, and some have none.
func (d *planDrawer) drawGPUs(m *hardware) {
	if len(d.nodes) > 0 && d.percent(10) {
		return
	}
	homes := d.Perm(m.cpuNodes)
	if d.percent(20) {
		homes = homes[:d.between(1, len(homes))]
	}
	var nodes []int
	for i := range pick(d.dice, 4, 8, 8) {
		nodes = append(nodes, m.nodes[homes[i%len(homes)]].id)
	}
	m.addGPUs(d.dice, nodes)
	if d.hasTokens {
		m.addTokens()
	}
}

// drawClaims makes the pods of some steps ask for GPUs.
func (d *planDrawer) drawClaims(step plannedStep) {
	if step.kind != createPods && step.kind != createGang || step.pods[0].gpus > 0 || !d.percent(60) {
		return
	}
	gpus := weighted(d.dice, map[int]int{1: 55, 2: 30, 4: 12, 8: 3})
	if len(step.pods) > 4 {
		gpus = 1
	}
	d.askForGPUs(step, gpus)
}

func (d *planDrawer) askForGPUs(step plannedStep, gpus int) {
	spec := step.pods[0].spec.DeepCopy()
	if step.kind == createPods && d.percent(30) {
		askFor(spec, gpuResource, gpus)
	} else {
		claimFromTemplate(spec, gpus)
	}
	// The admission policy misses a pod whose template is new.
	if d.hasTokens && gpus <= d.nodes[step.node].machine.mostGPUsOnOneNUMANode() && d.percent(90) {
		askFor(spec, gpuToken, gpus)
	}
	for i := range step.pods {
		pod := &step.pods[i]
		pod.spec, pod.gpus = spec, gpus
		pod.freedAfter = d.duration(20*time.Millisecond, 200*time.Millisecond, 2*time.Second, 10*time.Second, 2*time.Minute)
	}
}

func (m *hardware) mostGPUsOnOneNUMANode() (most int) {
	onNode := map[int]int{}
	for _, one := range m.gpus {
		onNode[one.node]++
		most = max(most, onNode[one.node])
	}
	return most
}

func asksForTokens(spec *corev1.PodSpec) bool {
	_, asks := gpuContainer(spec).Resources.Limits[gpuToken]
	return asks
}

// addPodsThatOvertake offers pods of which only one fits on a NUMA node, and which the kubelet gets in any order. The
// first has GPUs, and the others may be its twins.
func (d *planDrawer) addPodsThatOvertake(node int) {
	perNode := d.cpusPerNUMANode(node)
	first := d.drawLastingPods(node, d.between(1, 2), withCPUs(perNode/2+1))
	first.pods[0].admittedAfter = d.duration(2 * time.Second)
	first.pods[0].endsAfter = d.duration(10*time.Second, time.Minute)
	d.askForGPUs(first, d.between(1, 2))
	second := d.drawLastingPods(node, 1, withCPUs(perNode/2+1))
	for _, step := range []plannedStep{first, second} {
		d.add(d.duration(100*time.Millisecond, time.Second), step)
	}
}

// scriptedSeed has a plan whose timing is too narrow to be drawn by chance.
const scriptedSeed = 0

// addPodDeletedWhileBeingBound has three pods that each want all GPUs of the only node. The second gets them just before
// it is given up. Its claim so comes and goes within the second for which the stock plugin sleeps before it looks for it.
func (d *planDrawer) addPodDeletedWhileBeingBound() {
	gpus := len(d.nodes[0].machine.gpus)
	wantingAll := func(priority int32, ask func(*corev1.PodSpec, int)) plannedStep {
		step := d.drawLastingPods(0, 1, withCPUs(1))
		pod := &step.pods[0]
		ask(pod.spec, gpus)
		pod.priority, pod.gpus, pod.freedAfter = priority, gpus, 20*time.Millisecond
		return step
	}
	holder := wantingAll(100, claimFromTemplate)
	holder.pods[0].ending = completes
	holder.pods[0].endsAfter = abandonedAfter + 1500*time.Millisecond
	d.add(time.Second, holder)
	d.add(2*time.Second, wantingAll(10, func(spec *corev1.PodSpec, gpus int) { askFor(spec, gpuResource, gpus) }))
	d.add(time.Minute, wantingAll(0, claimFromTemplate))
}

func scriptedPlan() *plan {
	d := &planDrawer{dice: newDice(scriptedSeed), plain: true}
	d.plan = &plan{seed: scriptedSeed, hasGPUs: true, watchLag: 2 * time.Millisecond, clockSkews: []time.Duration{0}}
	d.nodes = []scenario{d.drawNode()}
	d.addPodDeletedWhileBeingBound()
	return d.plan
}
