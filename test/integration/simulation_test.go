package integration_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"testing"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/codec"
	"github.com/numascout/numascout/test/fakekubelet"
	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/rig"
)

// simulation plays random pods and faults. A pod is a witness from when an object first shows it
// until the test ends it, and no version in between may show its CPUs as free.
type simulation struct {
	*rig.Node
	t         *testing.T
	random    *rand.Rand
	agent     *rig.Process
	witnesses []fakekubelet.Pod
	checked   rig.Mark
	pods      int
}

func TestSimulation(t *testing.T) {
	t.Parallel()
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			s := &simulation{Node: newNode(t), t: t, random: rand.New(rand.NewPCG(seed, 0))}
			s.agent = s.StartAgent()
			s.settle()
			for range 12 {
				end := s.beginFault()
				for range 1 + s.random.IntN(3) {
					s.changePods()
					s.check()
				}
				end()
				s.changePods()
				s.check()
				if s.random.IntN(2) == 0 {
					s.settle()
				}
			}
			s.settle()
		})
	}
}

// settle waits for both objects to be exact, which makes every pod a witness.
func (s *simulation) settle() {
	s.AwaitExact()
	s.check()
	s.witnesses, s.checked = s.Kubelet.State().Pods, s.Mark()
}

func (s *simulation) check() {
	s.t.Helper()
	state := s.Kubelet.State()
	state.Pods, state.Ended = s.witnesses, nil
	next := s.Mark()
	s.NeverFreer(s.checked, s.FreeIn(state))
	s.checked = next
	if object := s.CNRs.Latest(); object != nil && len(object.Status.TopologyZone) > 0 {
		_, err := codec.FromCNR(object)
		fixture.Must(s.t, err)
	}
}

func (s *simulation) changePods() {
	state := s.Kubelet.State()
	numa := s.random.IntN(len(s.Machine.NUMA))
	free := s.Machine.NUMA[numa].CPUs.Intersection(state.CPUs)
	for _, pod := range state.Pods {
		free = free.Difference(kubelet.PodAssignment{Containers: pod.Containers}.CPUs())
	}
	if len(state.Pods) > 0 && (free.IsEmpty() || s.random.IntN(3) == 0) {
		pod := state.Pods[s.random.IntN(len(state.Pods))]
		s.witnesses = slices.DeleteFunc(
			slices.Clone(s.witnesses),
			func(p fakekubelet.Pod) bool { return p.UID == pod.UID },
		)
		s.Remove(pod)
		return
	}
	cpus := free.List()[:s.random.IntN(free.Size()+1)]
	containers := []kubelet.ContainerAssignment{rig.App(numa, cpus...)}
	if len(cpus) > 1 && s.random.IntN(2) == 0 {
		containers = []kubelet.ContainerAssignment{
			rig.App(numa, cpus[0]),
			{Name: "init", Init: true, CPUs: kubelet.NewIDSet(cpus...)},
		}
	}
	s.pods++
	s.Run(fmt.Sprint("pod-", s.pods), containers...)
}

func (s *simulation) beginFault() (end func()) {
	inject := func(fault fakekubelet.Fault) func() {
		s.Kubelet.Stop()
		s.Kubelet.Inject(fault)
		s.Kubelet.Start()
		calls := s.Kubelet.Calls.Load()
		awaitCount(s.t, "the agent to meet the fault", s.Kubelet.Calls.Load, calls+2)
		return func() { s.Kubelet.Inject(fakekubelet.Fault{}) }
	}
	switch s.random.IntN(8) {
	case 0:
		s.Kubelet.Stop()
		return s.Kubelet.Start
	case 1:
		return inject(fakekubelet.Starting())
	case 2:
		return inject(fakekubelet.Listing(fmt.Sprint("pod-", s.pods)))
	case 3:
		return inject(rateLimited())
	case 4:
		s.Proxy.Down()
		return s.Proxy.Up
	case 5:
		s.Proxy.Intercept(func(r rig.Request, w http.ResponseWriter) bool {
			return r.Writes(cnr.Plural) && rig.Refuse(w, http.StatusConflict)
		})
		return func() { s.Proxy.Intercept(nil) }
	case 6:
		s.agent.Kill()
		return func() { s.agent = s.StartAgent() }
	default:
		s.Kubelet.Write("cpu_manager_state", []byte(`{"policyName": "sta`))
		s.Polls(1)
		return func() { s.Kubelet.Change(func(*fakekubelet.State) {}) }
	}
}
