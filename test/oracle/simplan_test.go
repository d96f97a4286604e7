//go:build linux && !next

package oracle

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/kubelet/cm/topologymanager"
)

const (
	maxSimulatedNUMANodes = 4
	// stepsPerPlan is few enough to shrink quickly, and enough to fill the nodes several times over.
	stepsPerPlan = 40
)

// plan is all that one seed decides about a simulation. It does not depend on what the scheduler does, so it can be
// played again with some of its steps left out.
type plan struct {
	seed  int
	nodes []scenario
	// watchLag is the most by which a watch that is not stalled is late.
	watchLag time.Duration
	// clockSkews has, for each node, how far its clock is ahead of the scheduler's.
	clockSkews []time.Duration
	steps      []plannedStep
	// hasGPUs is about those from DRA. The other two are only set with it.
	hasGPUs, hasTokens, requiresLocalDevices bool
}

// stepKind is something that a user does, or that goes wrong.
type stepKind string

const (
	createPods     stepKind = "pods are created"
	createGang     stepKind = "a gang is created"
	bindElsewhere  stepKind = "a pod is created with nodeName"
	loseReplies    stepKind = "bindings are stored, and their replies lost"
	loseRequests   stepKind = "bindings are lost"
	killAPIServer  stepKind = "the API server is killed"
	stallPods      stepKind = "the watch of pods stalls"
	breakPodWatch  stepKind = "the watch of pods expires, and they are listed again"
	stallObjects   stepKind = "the watch of objects stalls"
	stallClaims    stepKind = "the watch of claims stalls"
	stallAgent     stepKind = "an agent is slow to write"
	stopAgent      stepKind = "an agent goes away"
	restartProcess stepKind = "the scheduler restarts"
	registerAgain  stepKind = "a Node is registered again, on another machine"
)

// faultKinds has the commoner faults twice.
func faultKinds() []stepKind {
	return []stepKind{
		loseReplies, loseReplies, loseRequests, killAPIServer, stallPods, breakPodWatch, stallObjects, stallObjects,
		stallAgent, stallAgent, stopAgent, restartProcess, restartProcess, registerAgain, stallClaims,
	}
}

type plannedStep struct {
	// at counts from the start of the simulation.
	at   time.Duration
	kind stepKind
	// node is an index in the plan's nodes, for the kinds that concern one.
	node int
	// lasts is for a fault.
	lasts time.Duration
	pods  []plannedPod
	// machine is for registerAgain.
	machine scenario
}

// ending is the way in which a pod leaves.
type ending string

const (
	completes    ending = "completes"
	deleted      ending = "is deleted"
	forceDeleted ending = "is deleted by force"
)

// plannedPod is all that the seed decides about one pod.
type plannedPod struct {
	number   int
	spec     *corev1.PodSpec
	priority int32
	// protected puts the pod under a disruption budget that allows no disruption.
	protected bool
	// admittedAfter counts from the binding, and so decides the order in which the kubelet sees the pods.
	admittedAfter time.Duration
	// startsAfter and endsAfter count from the admission, and stopsAfter from the deletion.
	startsAfter, endsAfter, stopsAfter time.Duration
	ending                             ending
	// gpus is how many it asks of DRA. They are freed that long after the pod has been dropped.
	gpus       int
	freedAfter time.Duration
}

// planDrawer draws one plan.
type planDrawer struct {
	dice
	*plan
	// plain keeps to the usual machines and pods. Their pods more often differ by only one CPU from what fits.
	plain       bool
	podManagers bool
	pods        int
}

func drawPlan(seed int) *plan {
	if seed == scriptedSeed {
		return scriptedPlan()
	}
	d := &planDrawer{dice: newDice(seed), plan: &plan{seed: seed}}
	d.plain = d.percent(50)
	d.podManagers = !d.plain && d.percent(25)
	d.hasGPUs = d.percent(40)
	d.hasTokens = d.hasGPUs && d.percent(25)
	d.requiresLocalDevices = d.hasGPUs && !d.hasTokens && d.percent(40)
	d.watchLag = d.duration(2*time.Millisecond, 50*time.Millisecond, 500*time.Millisecond)
	for range weighted(d.dice, map[int]int{1: 40, 2: 35, 4: 25}) {
		d.nodes = append(d.nodes, d.drawNode())
		d.clockSkews = append(d.clockSkews, pick(d.dice, 0, 0, 5*time.Minute, -5*time.Minute))
	}
	if d.plain {
		d.addEpisode()
	}
	for len(d.steps) < stepsPerPlan {
		if d.percent(4) {
			d.addEpisode()
		}
		d.add(d.duration(0, 0, 100*time.Millisecond, time.Second, 5*time.Second, 30*time.Second, time.Minute), d.drawStep())
	}
	return d.plan
}

// add takes a step that comes that long after the last.
func (d *planDrawer) add(wait time.Duration, step plannedStep) {
	step.at = wait
	if len(d.steps) > 0 {
		step.at += d.steps[len(d.steps)-1].at
	}
	if d.hasGPUs {
		d.drawClaims(step)
	}
	d.steps = append(d.steps, step)
}

// duration picks one of the limits, and returns whole milliseconds from half of it to all of it.
func (d dice) duration(limits ...time.Duration) time.Duration {
	limit := int(pick(d, limits...).Milliseconds())
	return time.Duration(d.between((limit+1)/2, limit)) * time.Millisecond
}

func (d *planDrawer) drawNode() scenario {
	for {
		s := scenario{seed: d.seed, machine: drawHardware(d.dice), mirrored: d.percent(30)}
		if d.hasGPUs {
			d.drawGPUs(s.machine)
		}
		if len(s.machine.nodes) > maxSimulatedNUMANodes || mayMergeSlowly(s.machine) {
			continue
		}
		s.config = drawConfig(d.dice, s.machine)
		if d.plain && !isUsual(s) {
			continue
		}
		// A plugin that states no preference would leave the choice of devices to the order of a map.
		for i := range s.machine.plugins {
			s.machine.plugins[i].prefers = true
		}
		// Feature gates belong to the process, so all of the nodes have the same.
		s.config.gates[podManagersGate] = d.podManagers
		s.config.gates[alphaOptionsGate] = true
		return s
	}
}

func isUsual(s scenario) bool {
	odd := []string{kindCPULess, kindMemoryLess, kindSpansSockets, kindHybrid, kindOffline, kindUnhealthy}
	if len(s.machine.nodes) == 1 || slices.ContainsFunc(odd, s.machine.is) {
		return false
	}
	aligns := s.config.policy == topologymanager.PolicySingleNumaNode || s.config.policy == topologymanager.PolicyRestricted
	return aligns && s.config.cpuPolicy == "static" && len(s.config.cpuOptions) == 0
}

// mayMergeSlowly reports whether some pod could exceed the mergeLimit, and so get no verdict.
func mayMergeSlowly(m *hardware) bool {
	resources := 2 + len(m.plugins)
	for _, kind := range []string{kind2Mi, kind1Gi} {
		if m.is(kind) {
			resources++
		}
	}
	masks := 1<<len(m.nodes) - 1
	return math.Pow(float64(masks), float64(resources)) > maxCombinations
}

func (d *planDrawer) drawStep() plannedStep {
	step := plannedStep{node: d.IntN(len(d.nodes))}
	node := d.nodes[step.node]
	switch roll := d.IntN(100); {
	case roll < 60:
		step.kind = createPods
		step.pods = d.drawReplicas(1, d.drawSpec(node))
	case roll < 68:
		step.kind = createPods
		step.pods = d.drawReplicas(d.between(2, 4), d.drawSpec(node))
	case roll < 73:
		step.kind = createPods
		step.pods = d.drawReplicas(d.between(8, 14), d.drawSmallSpec())
	case roll < 76:
		step.kind = createGang
		step.pods = d.drawReplicas(d.between(2, 3), d.drawSpec(node))
	case roll < 77:
		step.kind = createGang
		step.pods = d.drawReplicas(d.between(8, 12), d.drawSmallSpec())
	case roll < 79:
		step.kind = bindElsewhere
		step.pods = d.drawReplicas(1, d.drawSpec(node))
	default:
		d.drawFault(&step)
	}
	return step
}

func (d *planDrawer) drawFault(step *plannedStep) {
	step.kind = pick(d.dice, faultKinds()...)
	switch step.kind {
	case stallObjects, stallAgent, stopAgent:
		step.lasts = d.duration(2*time.Second, 30*time.Second, 2*time.Minute, 5*time.Minute)
	case registerAgain:
		step.machine = d.drawNode()
		step.lasts = d.duration(2*time.Second, 30*time.Second)
	case restartProcess:
	default:
		step.lasts = d.duration(time.Second, 5*time.Second, 20*time.Second)
	}
}

// drawReplicas returns pods that differ only in their number and in their timing.
func (d *planDrawer) drawReplicas(count int, spec *corev1.PodSpec) []plannedPod {
	first := plannedPod{
		spec:        spec,
		priority:    int32(weighted(d.dice, map[int]int{0: 75, 10: 15, 100: 10})),
		protected:   d.percent(15),
		startsAfter: d.duration(0, 500*time.Millisecond, 3*time.Second, 20*time.Minute),
		endsAfter:   d.duration(time.Second, 20*time.Second, 2*time.Minute, 5*time.Minute, 5*time.Minute),
		stopsAfter:  d.duration(100*time.Millisecond, 2*time.Second, 30*time.Second, 3*time.Minute),
		ending:      pick(d.dice, completes, deleted, deleted, deleted, forceDeleted),
	}
	pods := make([]plannedPod, count)
	for i := range pods {
		d.pods++
		pods[i] = first
		pods[i].number = d.pods
		pods[i].admittedAfter = d.duration(10*time.Millisecond, 10*time.Millisecond, 200*time.Millisecond, 2*time.Second)
		pods[i].startsAfter += d.duration(time.Second)
		pods[i].stopsAfter += d.duration(time.Second)
	}
	return pods
}

// drawSpec returns a pod whose size suits the node.
func (d *planDrawer) drawSpec(node scenario) *corev1.PodSpec {
	drawer := podDrawer{d.dice, node.machine, &node.config}
	spec := drawer.draw()
	if d.plain && d.percent(70) {
		spec = drawer.drawPlainSpec()
	}
	if d.percent(2) {
		spec.SecurityContext = &corev1.PodSecurityContext{Sysctls: []corev1.Sysctl{{Name: unsafeSysctl, Value: "4096"}}}
	}
	return spec
}

// drawPlainSpec returns a pod that asks for whole CPUs. With several containers, more room can refuse it: the first
// may then take the NUMA node that the second needs.
func (d podDrawer) drawPlainSpec() *corev1.PodSpec {
	perNode := d.machine.onlineCPUs().Size() / d.machine.cpuNodes
	large := guaranteed("app", d.between(1, perNode)*1000, 256*mebibyte)
	small := guaranteed("first", d.between(1, perNode/2)*1000, pick(d.dice, 256*mebibyte, d.machine.nodes[0].memory/3))
	switch roll := d.IntN(100); {
	case roll < 50:
		return &corev1.PodSpec{Containers: []corev1.Container{large}}
	case roll < 80:
		return &corev1.PodSpec{Containers: []corev1.Container{small, large}}
	default:
		return &corev1.PodSpec{InitContainers: []corev1.Container{small}, Containers: []corev1.Container{large}}
	}
}

// drawSmallSpec returns a pod of which many fit on a node. It mostly has an init container.
func (d *planDrawer) drawSmallSpec() *corev1.PodSpec {
	spec := &corev1.PodSpec{Containers: []corev1.Container{guaranteed("app", pick(d.dice, 100, 1000), 64*mebibyte)}}
	if d.percent(75) {
		memory := pick(d.dice, 32*mebibyte, 200*mebibyte, 2*gibibyte)
		spec.InitContainers = []corev1.Container{guaranteed("init", 100, memory)}
	}
	return spec
}

const unsafeSysctl = "net.core.somaxconn"

func guaranteed(name string, milliCPU int, memory int64) corev1.Container {
	limits := corev1.ResourceList{corev1.ResourceCPU: milliCPUs(int64(milliCPU)), corev1.ResourceMemory: byteQuantity(memory)}
	return corev1.Container{Name: name, Image: "example.com/image", Resources: corev1.ResourceRequirements{Limits: limits}}
}

func simulatedNodeName(index int) string { return fmt.Sprint("node-", index) }

func (p *plan) String() string {
	var out strings.Builder
	fmt.Fprintf(&out, "watches are up to %s late, and requireLocalDevices is %t\n", p.watchLag, p.requiresLocalDevices)
	for index, node := range p.nodes {
		fmt.Fprintf(&out, "%s, whose clock is %s ahead\n%s%s",
			simulatedNodeName(index), p.clockSkews[index], node.machine, &node.config)
	}
	for _, step := range p.steps {
		if step.kind == registerAgain {
			fmt.Fprintf(&out, "%s from %s on\n%s%s",
				simulatedNodeName(step.node), step.at, step.machine.machine, &step.machine.config)
		}
	}
	return out.String()
}
