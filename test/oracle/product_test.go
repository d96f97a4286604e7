//go:build linux

package oracle

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"testing/fstest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	api "k8s.io/kubelet/pkg/apis/podresources/v1"
	"k8s.io/utils/cpuset"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/machine"
	"github.com/numascout/numascout/internal/planner"
	"github.com/numascout/numascout/internal/report"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
	"github.com/numascout/numascout/kubelet/codec"
	"github.com/numascout/numascout/podresources"
)

// product is numascout's agent. Only lookahead_test.go also imports numascout.
type product struct {
	machine     kubelet.Machine
	config      kubelet.ObservedConfig
	setup       kubelet.EncodedSetup
	open        func(string) (fs.File, error)
	checkpoints *podresources.CheckpointReader
	state       report.State
	report      report.Report
	// kernel is nil unless the agent is to audit the node.
	kernel *report.Kernel
}

func newProduct(configz []byte, mirrored bool) (*product, error) {
	hardware, err := machine.Read(os.DirFS(hostRoot))
	if err != nil {
		return nil, err
	}
	recording, err := podresources.ReadRecording(fstest.MapFS{"kubelet/configz.json": {Data: configz}})
	if err != nil {
		return nil, err
	}
	p := &product{machine: hardware, config: recording.Config.ObservedConfig, open: podresources.OpenOnHost}
	p.config.Config.Version = kubeletVersion
	if mirrored {
		p.open = openTrimmed
	}
	p.restartAgent()
	return p, nil
}

// openTrimmed opens a checkpoint as the mirror copies it.
func openTrimmed(path string) (fs.File, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	name := filepath.Base(path)
	switch name {
	case podresources.CPUCheckpointName:
		data = podresources.TrimCPUCheckpoint(data)
	case podresources.MemoryCheckpointName:
		data = podresources.TrimMemoryCheckpoint(data)
	case podresources.DeviceCheckpointName:
		data = podresources.TrimDeviceCheckpoint(data)
	}
	return fstest.MapFS{name: {Data: data}}.Open(name)
}

func (p *product) restartAgent() {
	p.state = report.State{}
	p.checkpoints = podresources.NewCheckpointReader(podresources.Paths{Root: kubeletRoot}.WithDefaults(), p.open)
}

// observe is one pass of the agent's loop.
func (p *product) observe(
	list *api.ListPodResourcesResponse, allocatable *api.AllocatableResourcesResponse,
	pods []*corev1.Pod, now time.Time,
) {
	seen := report.Observation{
		NodeName:     nodeName,
		Machine:      p.machine,
		Config:       p.config,
		Setup:        p.setup,
		PodResources: podresources.FromAPI(list, allocatable),
		Checkpoints:  p.checkpoints.Read(),
		PodsSynced:   true,
		Kernel:       p.kernel,
		PodCgroups:   sets.New[string](),
	}
	for _, pod := range pods {
		seen.Pods = append(seen.Pods, kubelet.PodFromAPI(pod))
		if isActive(pod) {
			seen.PodCgroups.Insert(string(pod.UID))
		}
	}
	p.state, p.report = report.Build(p.state, seen, now)
	// The agent gives sources that disagree a moment to settle, and then looks again.
	if recheck := p.report.Recheck; !recheck.IsZero() && recheck.Sub(now) <= 2*time.Second {
		p.state, p.report = report.Build(p.state, seen, recheck)
	}
}

// publication is the cluster as `kubectl numa` reads it.
type publication struct {
	object          *cnr.CustomNodeResource
	topology        kubelet.Node
	node            *admission.Node
	assignsCPUTwice bool
}

func (p *product) publish(node *corev1.Node, pods []*corev1.Pod) (publication, error) {
	object, err := throughJSON(codec.ToCNR(p.report.Node))
	if err != nil {
		return publication{}, err
	}
	builder := cluster.NewBuilder()
	builder.AddCNR(object) // calls codec.FromCNR
	builder.AddNode(node)
	for _, pod := range pods {
		builder.AddPod(pod)
	}
	read := builder.Build()
	published := publication{object: object, node: planner.New(read, read.Objects).Node(nodeName).KubeletModel()}
	published.topology = read.Node(nodeName).Topology()
	published.assignsCPUTwice = assignsCPUTwice(p.checkpoints.Read().CPU)
	if problem := read.Node(nodeName).CNR.Problem; problem != "" {
		return published, fmt.Errorf("%s: %s", problem, toJSON(object))
	}
	return published, nil
}

func assignsCPUTwice(checkpoint *kubelet.CPUCheckpoint) bool {
	if checkpoint == nil {
		return false
	}
	holders := map[int]string{}
	for pod, containers := range checkpoint.Entries {
		for _, cpus := range containers {
			for cpu := range cpus.All() {
				if holder, held := holders[cpu]; held && holder != pod {
					return true
				}
				holders[cpu] = pod
			}
		}
	}
	return false
}

func (p publication) predict(manifest *corev1.PodSpec) answer {
	return predictOn(p.node, admission.NewPod(&corev1.Pod{Spec: *manifest}))
}

func predictOn(node *admission.Node, pod *admission.Pod) answer {
	predicted := answerOf(node.PredictBound(pod))
	for _, possible := range new(admission.Simulator).Admit(node, pod).PossibleEffects() {
		foreseen := effect{cpus: cpuset.New(possible.CPUs.List()...), memory: freeMemoryOf(possible.Memory)}
		predicted.effects = append(predicted.effects, foreseen)
	}
	return predicted
}

func freeMemoryOf(nodes []kubelet.NodeMemory) amounts {
	memory := amounts{}
	for _, numa := range nodes {
		for resource, bytes := range numa.Free {
			memory.add(numa.NUMA, corev1.ResourceName(resource), bytes)
		}
	}
	return memory
}

func answerOf(verdict admission.Verdict) answer {
	predicted := answer{
		outcome:          outcome(verdict.Outcome),
		reason:           verdict.Reason,
		explanation:      verdict.Explanation,
		otherReasons:     verdict.OtherReasons,
		placementUnknown: verdict.PlacementUnknown,
		byManagers:       verdict.RejectedByManagers(),
	}
	for _, c := range verdict.Containers {
		predicted.containers = append(predicted.containers, placement{
			name:    c.Name,
			cpus:    c.CPUNUMA,
			memory:  c.MemoryNUMA,
			devices: c.DeviceNUMA,
		})
	}
	return predicted
}

// free takes the NUMA nodes' amounts from the object's zones, as a scheduler would, and the rest from its attributes.
func (p publication) free() freeResources {
	free := newFreeResources()
	node := p.topology
	if node.Allocations == nil {
		return free
	}
	addZones(free, node, p.object.Status.TopologyZone)
	_, unplaced := node.ZoneTotals()
	for resource := range unplaced.Allocatable {
		free.add(noNode, corev1.ResourceName(resource), unplaced.Free(resource))
	}
	cpus := node.Allocations.CPUs
	for _, pod := range node.Allocations.Pods {
		cpus = cpus.Difference(pod.CPUs())
	}
	// A zone never offers a CPU that a pod holds, though the kubelet would give it out again.
	for _, numa := range node.Machine.NUMA {
		again := node.Allocations.HeldButFreeCPUs.Intersection(node.Allocations.CPUs).Intersection(numa.CPUs)
		free.add(numa.ID, corev1.ResourceCPU, int64(again.Size()))
		cpus = cpus.Union(again)
	}
	free.cpuIDs = cpuset.New(cpus.List()...)
	free.memoryUndetermined = node.Allocations.MemoryUndetermined
	for _, outcome := range node.Allocations.MemoryOutcomes {
		free.memoryOutcomes = append(free.memoryOutcomes, freeMemoryOf(outcome))
	}
	return free
}

func addZones(free freeResources, node kubelet.Node, zones []cnr.Zone) {
	for _, zone := range zones {
		id, err := strconv.Atoi(zone.Name)
		if zone.Type != cnr.ZoneNUMA || err != nil {
			addZones(free, node, zone.Children)
			continue
		}
		add := func(list corev1.ResourceList, sign int64) {
			for name, amount := range list {
				if node.Tracks(kubelet.Resource(name)) {
					free.add(id, name, sign*amount.Value())
				}
			}
		}
		add(zone.Resources.Allocatable, 1)
		for _, allocation := range zone.Allocations {
			add(allocation.Requests, -1)
		}
	}
}

// String returns the allocations, less the devices that the machine's description has.
func (p publication) String() string {
	node := p.topology
	if node.Allocations == nil {
		return string(toJSON(node.Conditions))
	}
	allocations := *node.Allocations
	allocations.Devices = nil
	return string(toJSON(allocations))
}
