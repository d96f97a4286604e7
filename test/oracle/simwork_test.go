//go:build linux && bench

package oracle

import (
	"context"
	"fmt"
	"math"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/kubernetes/pkg/kubelet/cm/topologymanager"
)

const (
	maxSimulatedNUMANodes = 4
	// offeredLoad is the share of the cluster's CPUs that the pods would hold if all were placed.
	offeredLoad = 0.9
	// patience is how many rounds a pod waits for a node before its owner deletes it.
	patience = 5
)

// ending is the way in which a pod leaves.
type ending string

const (
	completes    ending = "completes"
	deleted      ending = "is deleted"
	forceDeleted ending = "is deleted by force"
)

// plannedPod is all that the seed decides about one pod. Times are in rounds.
type plannedPod struct {
	name     string
	spec     *corev1.PodSpec
	milliCPU int64
	// admissionDelay and lifetime count from the binding. A lifetime can end before the admission.
	admissionDelay, lifetime int
	// startDelay counts from the admission, and stopDelay from the deletion.
	startDelay, stopDelay int
	ending                ending
}

// plannedRound has the pods that are created in one round.
type plannedRound struct {
	scheduled []*plannedPod
	// direct has, by the node's number, a pod that sets nodeName. These make the kubelets refuse pods under any
	// scheduler, which can leave the memory manager's table changed.
	direct map[int]*plannedPod
}

// work is what every scheduler is given.
type work struct {
	seed   int
	nodes  []scenario
	rounds []plannedRound
}

// drawNode takes the policies and scopes in turn, so that any eight nodes in a row have all of them.
func drawNode(seed, number int) scenario {
	d := newDice(seed<<20 + number + 1)
	policy := topologyPolicies()[number%4]
	scope := []string{topologymanager.ContainerTopologyScope, topologymanager.PodTopologyScope}[number/4%2]
	for {
		s := scenario{seed: seed, machine: drawHardware(d), mirrored: d.percent(30)}
		if len(s.machine.nodes) > maxSimulatedNUMANodes || mayMergeSlowly(s.machine) {
			continue
		}
		for s.config.policy != policy || s.config.scope != scope {
			s.config = drawConfig(d, s.machine)
		}
		return s
	}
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

func drawWork(ctx context.Context, seed, nodes, pods int) *work {
	w := &work{seed: seed}
	cpus := 0
	for number := range nodes {
		node := drawNode(seed, number)
		w.nodes = append(w.nodes, node)
		cpus += node.machine.onlineCPUs().Size()
	}

	d := newDice(seed << 20)
	var longLived []*plannedPod
	var longLivedMilliCPU int64
	for number := 0; number < pods; {
		round := plannedRound{direct: map[int]*plannedPod{}}
		for range min(d.between(1, max(nodes/2, 4)), pods-number) {
			pod := drawPod(ctx, d, podName(number), pick(d, w.nodes...))
			if len(round.scheduled) > 0 && d.percent(30) {
				replicated := round.scheduled[len(round.scheduled)-1]
				pod.spec, pod.milliCPU = replicated.spec, replicated.milliCPU
			}
			if d.percent(75) {
				longLived = append(longLived, pod)
				longLivedMilliCPU += pod.milliCPU
			}
			round.scheduled = append(round.scheduled, pod)
			number++
		}
		for index, node := range w.nodes {
			if d.percent(2) {
				round.direct[index] = drawPod(ctx, d, fmt.Sprintf("direct-%d-%d", len(w.rounds), index), node)
			}
		}
		w.rounds = append(w.rounds, round)
	}

	cpusPerRound := max(float64(longLivedMilliCPU)/1000/float64(len(w.rounds)), 1)
	meanLifetime := int(offeredLoad * float64(cpus) / cpusPerRound)
	for _, pod := range longLived {
		pod.lifetime = d.between(meanLifetime/4, meanLifetime*7/4)
	}
	return w
}

// drawPod returns a short-lived pod whose size suits the node.
func drawPod(ctx context.Context, d dice, name string, node scenario) *plannedPod {
	for {
		spec := podDrawer{d, node.machine, &node.config}.draw()
		stored, err := createPod(ctx, 0, spec, time.Time{})
		if err != nil {
			// The API server would not take it.
			continue
		}
		requests := resourcehelper.PodRequests(stored, resourcehelper.PodResourcesOptions{})
		return &plannedPod{
			name:           name,
			spec:           spec,
			milliCPU:       requests.Cpu().MilliValue(),
			admissionDelay: pick(d, 0, 0, 1, 2),
			lifetime:       d.between(0, 2),
			startDelay:     pick(d, 0, 0, 1, 3),
			stopDelay:      d.between(0, 3),
			ending:         pick(d, completes, deleted, deleted, forceDeleted),
		}
	}
}

// traits counts the nodes that have each trait.
func (w *work) traits() counts {
	found := counts{}
	for _, node := range w.nodes {
		found[nodesKind(len(node.machine.nodes))]++
		found[policyTrait(node.config.policy, node.config.scope)]++
		found[switchTrait("memory manager", node.config.memoryPolicy == "Static")]++
		found[switchTrait("devices", len(node.machine.plugins) > 0)]++
	}
	return found
}
