package report_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/codec"
)

func (s *scenario) refuse(uid string) {
	s.pod(uid).Phase, s.pod(uid).RejectionReason = kubelet.PodFailed, "TopologyAffinityError"
}

func TestARejectionKeepsTheAllocationsThatThePodMet(t *testing.T) {
	s := newScenario(t)
	s.run("blocker-1", app(1, 4))
	ahead := s.read().create("ahead-1", app(2, 8))
	s.create("web-1", app(1, 4, 5, 6, 7))
	s.read().kubelet.Admit(ahead)
	s.read().kubelet.End("blocker-1")
	s.delete("blocker-1")
	s.read().refuse("web-1")

	refusal, found := s.read().report.Node.RejectionOf(*s.pod("web-1"))
	expect(t, "found", true, found)
	expect(t, "holders at the time", 2, len(refusal.Allocations.Pods))
}

func TestRefusalsAreBounded(t *testing.T) {
	s := newScenario(t)
	s.create("before-1", app(1, 4, 5))
	s.refuse("before-1")
	expect(t, "records of what the agent did not see", 0, len(s.read().read().report.Node.Rejections))

	for i := range 100 {
		uid := fmt.Sprintf("storm%d-1", i)
		s.create(uid, app(1, 4))
		s.refuse(uid)
		expect(t, "records of a storm", 1, len(s.read().report.Node.Rejections))
	}
	for i := range 20 {
		uid := fmt.Sprintf("odd%d-1", i)
		s.create(uid, kubelet.ContainerAssignment{Name: "app", Memory: memory(int64(1+i), 0)})
		s.refuse(uid)
	}
	expect(t, "records of many shapes", 8, len(s.read().report.Node.Rejections))
	expect(t, "records while their pods exist", 8, len(s.after(2*time.Hour).report.Node.Rejections))
	s.pods = nil
	expect(t, "records after that", 0, len(s.read().report.Node.Rejections))
}

func TestARejectionKeepsItsPodsAmongTenThousandDevices(t *testing.T) {
	s := newScenario(t)
	for i := range 10_000 {
		device := kubelet.Device{Resource: "x/slice", ID: fmt.Sprintf("GPU-%036d", i), NUMA: ids(i % 4)}
		s.kubelet.Devices = append(s.kubelet.Devices, device)
	}
	blocker := app(1, 4)
	blocker.Devices = map[kubelet.Resource][]string{"x/slice": {s.kubelet.Devices[1].ID}}
	s.run("blocker-1", blocker)
	s.read().create("web-1", app(1, 4, 5, 6, 7))
	s.read().refuse("web-1")

	stored, err := codec.FromCNR(s.read().report.CNR.Object())
	expect(t, "error", nil, err)
	rejection, found := stored.RejectionOf(*s.pod("web-1"))
	expect(t, "found", true, found)
	expect(t, "pods in the record", 1, len(rejection.Allocations.Pods))
	expect(t, "pod in the record", s.pod("blocker-1").Ref, rejection.Allocations.Pods[0].Pod)
	expect(t, "pod in the object", s.pod("blocker-1").Ref, stored.Allocations.Pods[0].Pod)
}
