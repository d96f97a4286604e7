//go:build linux && bench

package oracle

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"testing"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/klog/v2"
	cpustate "k8s.io/kubernetes/pkg/kubelet/cm/cpumanager/state"
	memorystate "k8s.io/kubernetes/pkg/kubelet/cm/memorymanager/state"

	"github.com/numascout/numascout/kubelet/codec"
	"github.com/numascout/numascout/test/fixture"
)

// hostVariable holds a child process's hostIdentity, as JSON. The kubelet's paths and feature gates belong to a
// process, so each simulated node has one.
const hostVariable = "SIMULATION_HOST"

type hostIdentity struct {
	Seed, Number    int
	ParentNamespace string
}

// The actions that a host takes, beside those of a scenario's steps.
const (
	// describe asks for the Node.
	describe action = "describe"
	// read makes the agent read the node.
	read action = "read"
	// try asks whether the kubelet would admit a pod, and leaves the node as it was.
	try action = "try"
)

type hostRequest struct {
	Action action
	// Pod is set for admit and try, and Name for the other actions on a pod.
	Pod  *corev1.Pod
	Name string
	// Now is the agent's clock.
	Now time.Time
}

type hostReply struct {
	Node *corev1.Node
	// Reason and Message are empty unless the pod was refused.
	Reason, Message string
	// Object is the CustomNodeResource. ReadAgain is set if the agent means to read the node again.
	Object    json.RawMessage
	ReadAgain bool
}

// host is the parent's end of a process that has one node's real managers and agent.
type host struct {
	requests *json.Encoder
	replies  *json.Decoder
}

func startHost(t *testing.T, seed, number int) *host {
	namespace, err := mountNamespace()
	fixture.Must(t, err)
	identity := hostIdentity{Seed: seed, Number: number, ParentNamespace: namespace}
	child := isolatedChild(t.Context(), hostVariable+"="+string(toJSON(identity)))
	child.Args = append(child.Args, "-test.run=^TestSimulation$")
	requests, err := child.StdinPipe()
	fixture.Must(t, err)
	replies, err := child.StdoutPipe()
	fixture.Must(t, err)
	if err := child.Start(); err != nil {
		t.Fatalf("starting a node in a mount namespace, which needs root or user namespaces: %v", err)
	}
	// The test's context has ended by then, which kills the process.
	t.Cleanup(func() { _ = child.Wait() })
	return &host{requests: json.NewEncoder(requests), replies: json.NewDecoder(replies)}
}

func (h *host) call(request hostRequest) (hostReply, error) {
	var reply hostReply
	err := h.requests.Encode(request)
	if err == nil {
		err = h.replies.Decode(&reply)
	}
	if err != nil {
		return reply, fmt.Errorf("asking the node's process to %s: %w", request.Action, err)
	}
	return reply, nil
}

// hostServer is the child's end.
type hostServer struct {
	kubelet *realKubelet
	product *product
}

// serveHost answers the requests on standard input until that is closed.
func serveHost(ctx context.Context, encoded string) error {
	var identity hostIdentity
	if err := json.Unmarshal([]byte(encoded), &identity); err != nil {
		return fmt.Errorf("reading %s: %w", hostVariable, err)
	}
	if err := coverHostPaths(identity.ParentNamespace); err != nil {
		return err
	}
	klog.SetLoggerWithOptions(logr.Discard(), klog.ContextualLogger(true))
	node := drawNode(identity.Seed, identity.Number)
	if err := node.machine.writeSysfs(); err != nil {
		return err
	}
	agent, err := newProduct(node.config.configz(), node.mirrored)
	if err != nil {
		return err
	}
	managers, err := startKubelet(ctx, node)
	if err != nil {
		return err
	}
	server := hostServer{kubelet: managers, product: agent}
	requests, replies := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for {
		var request hostRequest
		err := requests.Decode(&request)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		reply, err := server.serve(ctx, request)
		if err != nil {
			return err
		}
		if err := replies.Encode(reply); err != nil {
			return err
		}
	}
}

func (s hostServer) serve(ctx context.Context, request hostRequest) (hostReply, error) {
	switch request.Action {
	case describe:
		return hostReply{Node: s.kubelet.node}, nil
	case read:
		return s.read(ctx, request.Now)
	case admit:
		return s.admit(ctx, request.Pod)
	case try:
		return s.try(ctx, request.Pod)
	}
	pod, exists := s.kubelet.GetPodByName("", request.Name)
	switch {
	case !exists:
		return hostReply{}, fmt.Errorf("cannot %s %s, which the kubelet does not have", request.Action, request.Name)
	case request.Action == start && pod.Status.Phase == corev1.PodPending:
		s.kubelet.start(ctx, pod)
	case request.Action == finish:
		s.kubelet.finish(pod)
	case request.Action == remove:
		s.kubelet.remove(pod)
	}
	return hostReply{}, nil
}

func (s hostServer) read(ctx context.Context, now time.Time) (hostReply, error) {
	list, allocatable, err := s.kubelet.podResources(ctx)
	if err != nil {
		return hostReply{}, err
	}
	s.product.observe(list, allocatable, s.kubelet.pods, now)
	report := s.product.report
	return hostReply{Object: toJSON(codec.ToCNR(report.Node)), ReadAgain: !report.Recheck.IsZero()}, nil
}

func (s hostServer) admit(ctx context.Context, pod *corev1.Pod) (hostReply, error) {
	pod.Spec.NodeName = nodeName
	truth := s.kubelet.answer(ctx, pod)
	if s.kubelet.limit.exceeded {
		return hostReply{}, fmt.Errorf("admitting %s: %w", describePod(&pod.Spec), errSlowMerge)
	}
	if truth.outcome == admitted {
		return hostReply{}, nil
	}
	return hostReply{Reason: truth.reason, Message: truth.explanation}, nil
}

// try puts the managers' tables back, since releasing a pod does not always undo its admission.
func (s hostServer) try(ctx context.Context, pod *corev1.Pod) (hostReply, error) {
	// The kubelet ignores a request for a device that it has no plugin for, but the pod has no use for such a node.
	for name, amount := range resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}) {
		if _, has := s.kubelet.node.Status.Allocatable[name]; !has && !amount.IsZero() {
			return hostReply{Reason: "the node has no " + string(name)}, nil
		}
	}
	before := s.kubelet.free()
	cpu, memory := s.kubelet.cpu.State().(cpustate.State), s.kubelet.memory.State().(memorystate.State)
	sharedCPUs, table := cpu.GetDefaultCPUSet(), memory.GetMachineState()

	reply, err := s.admit(ctx, pod)
	s.kubelet.remove(pod)
	s.kubelet.free()
	cpu.SetDefaultCPUSet(sharedCPUs)
	memory.SetMachineState(table)
	after := s.kubelet.free()
	if compareFree(before, after) != "" {
		return reply, fmt.Errorf("trying %s changed what is free from %s to %s", describePod(&pod.Spec), before, after)
	}
	return reply, err
}
