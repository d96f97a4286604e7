//go:build linux

package oracle

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	utilfeature "k8s.io/apiserver/pkg/util/feature"

	"github.com/numascout/numascout/internal/query/tryconfig"
	"github.com/numascout/numascout/kubelet/admission"
)

// This file judges what try-config says of a kubelet that starts: the checkpoints, and the pods.

const randomOrders = 3

func readCheckpoints() (map[string][]byte, error) {
	files := map[string][]byte{}
	for _, name := range []string{"cpu_manager_state", "memory_manager_state", "device-plugins/kubelet_internal_checkpoint"} {
		content, err := os.ReadFile(filepath.Join(kubeletRoot, name))
		if errors.Is(err, os.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		files[name] = content
	}
	return files, nil
}

// restartResult is what a kubelet makes of the checkpoints and the running pods.
type restartResult struct {
	admitsAll bool
	// failure says why the kubelet does not start. It is nil if it starts.
	failure error
}

// restart starts the managers on the checkpoints, less those that are deleted, and admits the running pods again.
func (t *trial) restart(ctx context.Context, c config, deleted []string) (restartResult, error) {
	err := errors.Join(os.RemoveAll(kubeletRoot), os.MkdirAll(kubeletRoot+"/device-plugins", 0o755))
	for name, content := range t.checkpoints {
		if !slices.Contains(deleted, name) {
			err = errors.Join(err, os.WriteFile(filepath.Join(kubeletRoot, name), content, 0o644))
		}
	}
	t.resetGates()
	if err = errors.Join(err, utilfeature.DefaultMutableFeatureGate.SetFromMap(maps.Clone(c.gates))); err != nil {
		return restartResult{}, err
	}
	k, err := startKubeletOn(ctx, scenario{machine: t.hardware, config: c}, t.info)
	if err != nil {
		return restartResult{failure: err}, nil //nolint:nilerr // this is the answer
	}
	for _, pod := range t.pods {
		k.pods = append(k.pods, pod.DeepCopy())
	}
	result := restartResult{admitsAll: true}
	for _, pod := range slices.Clone(k.pods) {
		k.remove(pod)
		result.admitsAll = (k.admit(ctx, pod).Admit || k.limit.exceeded) && result.admitsAll
	}
	return result, k.stop()
}

func (t *trial) judgeNeeds(ctx context.Context, after config) error {
	unchanged, err := t.restart(ctx, t.before, nil)
	if err != nil {
		return err
	}
	if unchanged.failure != nil {
		t.tally.Played["needs: a checkpoint that the kubelet rejects even without a change"]++
	}
	needs := t.answer.Groups[0].Needs
	advised, err := t.restart(ctx, after, needs.Delete)
	switch {
	case err != nil:
		return err
	case advised.failure != nil:
		t.wrong(fmt.Sprintf("the kubelet rejects a checkpoint that was to stay: %.90s", advised.failure))
	case needs.Drain:
	case !unchanged.admitsAll:
		t.tally.NotJudged["running pods that the kubelet refuses at a restart even without a change"]++
	case !advised.admitsAll:
		t.wrong("a restart alone ends a running pod")
	default:
		t.tally.Played[playedRestartAlone]++
	}
	for i := range needs.Delete {
		keeping, err := t.restart(ctx, after, slices.Delete(slices.Clone(needs.Delete), i, i+1))
		// These causes rest on what pods hold at the time of the restart, which may be after the question.
		dependsOnPods := strings.Contains(needs.Causes[i], "if a pod has") || strings.Contains(needs.Causes[i], podManagersGate)
		switch {
		case err != nil:
			return err
		case keeping.failure != nil:
			t.tally.Played[playedDeletion]++
		case strings.Contains(needs.Causes[i], "RestartRisk"):
			// The kubelet replays the memory blocks in a random order. TestWhetherAKubeletStarts judges that finding.
			t.tally.NotJudged["checkpoints that the kubelet rejects at only some restarts"]++
		case dependsOnPods:
			t.tally.Played["needs: a checkpoint that other pods would make the kubelet reject"]++
		default:
			t.wrong("a checkpoint is deleted that the kubelet accepts")
		}
	}
	return nil
}

func (t *trial) judgeFates(ctx context.Context, after config) error {
	var errs []error
	for range randomOrders {
		errs = append(errs, t.comeBack(ctx, after, t.drawOrder(), func(string, answer) {}))
		t.tally.Played[playedRandomOrder]++
	}
	for _, foretold := range t.answer.Groups[0].Nodes[0].Pods {
		isMisaligned := foretold.Then.Aligned != nil && !*foretold.Then.Aligned
		if foretold.Outcome != admission.Reject && !isMisaligned {
			continue
		}
		order := append(slices.Clone(foretold.After), tryconfig.Event{Pod: foretold.Pod})
		errs = append(errs, t.comeBack(ctx, after, order, func(name string, truth answer) {
			if name == foretold.Pod.Name {
				t.judgeFoundOrder(foretold, truth)
			}
		}))
	}
	return errors.Join(errs...)
}

func (t *trial) drawOrder() (order []tryconfig.Event) {
	var unstarted []tryconfig.Event
	for _, i := range t.Perm(len(t.pods)) {
		var arrival tryconfig.Event
		arrival.Pod.Name = t.pods[i].Name
		order = append(order, arrival)
		arrival.Starts = true
		unstarted = append(unstarted, arrival)
		for len(unstarted) > 0 && t.percent(50) {
			at := t.IntN(len(unstarted))
			order = append(order, unstarted[at])
			unstarted = slices.Delete(unstarted, at, at+1)
		}
	}
	return order
}

// comeBack plays the order on a kubelet without checkpoints, and holds each pod to what was said of every order.
func (t *trial) comeBack(ctx context.Context, c config, order []tryconfig.Event, visit func(string, answer)) error {
	t.resetGates()
	k, err := startKubelet(ctx, scenario{machine: t.hardware, config: c})
	if err != nil {
		return err
	}
	node := t.answer.Groups[0].Nodes[0]
	for name, amount := range k.node.Status.Allocatable {
		if !amount.Equal(node.AllocatableThen[name]) {
			t.wrong("the Node has another allocatable " + string(name))
		}
	}
	for _, event := range order {
		name := event.Pod.Name
		if pod, exists := k.GetPodByName("", name); exists {
			if pod.Status.Phase == corev1.PodPending {
				k.start(ctx, pod)
			}
			continue
		}
		pod := t.pods[slices.IndexFunc(t.pods, func(pod *corev1.Pod) bool { return pod.Name == name })].DeepCopy()
		pod.Status = corev1.PodStatus{Phase: corev1.PodPending, QOSClass: pod.Status.QOSClass}
		truth := k.answer(ctx, pod)
		if k.limit.exceeded || truth.withoutDevices {
			t.tally.NotJudged["the rest of an order, after a slow merge or a pod that could not get its devices as it started"]++
			break
		}
		foretold := tryconfig.Pod{Outcome: admission.Admit}
		if at := slices.IndexFunc(node.Pods, func(pod tryconfig.Pod) bool { return pod.Pod.Name == name }); at >= 0 {
			foretold = node.Pods[at]
		}
		t.judgeInAnyOrder(pod, foretold, truth)
		visit(name, truth)
	}
	return k.stop()
}

func (t *trial) judgeInAnyOrder(pod *corev1.Pod, foretold tryconfig.Pod, truth answer) {
	if foretold.Outcome == admission.Admit && truth.outcome == refused {
		t.wrong("refused (" + truth.reason + "), but admitted in every order")
	}
	if foretold.Outcome == admission.Reject || truth.outcome == refused {
		return
	}
	pinsCPUs, pinsMemory, isApart := false, false, false
	for i, c := range truth.containers {
		isApart = isApart || len(c.cpus) > 0 && len(c.memory) > 0 && !slices.Equal(c.cpus, c.memory)
		isApart = isApart || len(c.cpus) > 0 && len(c.devices) > 0 && !slices.ContainsFunc(c.devices, func(id int) bool {
			return slices.Contains(c.cpus, id) || t.hardware.cpusOfNode(id).IsEmpty()
		})
		if i >= len(pod.Spec.InitContainers) || pod.Spec.InitContainers[i].RestartPolicy != nil {
			pinsCPUs, pinsMemory = pinsCPUs || len(c.cpus) > 0, pinsMemory || len(c.memory) > 0
		}
	}
	if pinsCPUs != foretold.Then.CPUs || pinsMemory != foretold.Then.Memory {
		t.wrong("pinned otherwise than foretold")
	}
	if foretold.Then.Aligned != nil && *foretold.Then.Aligned {
		t.tally.Played[playedAligned]++
		if isApart {
			t.wrong("misaligned, but aligned in every order")
		}
	}
}

func (t *trial) judgeFoundOrder(foretold tryconfig.Pod, truth answer) {
	pod := t.pods[slices.IndexFunc(t.pods, func(pod *corev1.Pod) bool { return pod.Name == foretold.Pod.Name })]
	// Which devices a container gets is chance, so any may have been apart from its other parts.
	mayBeApart := func(c placement) bool {
		nodes := slices.Compact(slices.Sorted(slices.Values(slices.Concat(c.cpus, c.memory))))
		return len(nodes)+t.devicesOf(pod, c.name) > 1
	}
	switch {
	case foretold.Outcome == admission.Reject && truth.outcome != refused:
		t.wrong("admitted in the order that was to refuse it")
	case foretold.Outcome == admission.Reject && len(foretold.After) > 0:
		t.tally.Played[playedRefusal]++
	case foretold.Outcome == admission.Reject:
		t.tally.Played["pods: refused on the empty node"]++
	case truth.outcome == refused:
		t.wrong("refused in the order that was to misalign it")
	case !slices.ContainsFunc(truth.containers, mayBeApart):
		t.wrong("on one NUMA node in the order that was to misalign it")
	default:
		t.tally.Played[playedMisalignment]++
	}
}

func (t *trial) devicesOf(pod *corev1.Pod, container string) (count int) {
	for _, c := range containersOf(&pod.Spec) {
		for _, plugin := range t.hardware.plugins {
			if amount := c.Resources.Limits[plugin.resource]; c.Name == container {
				count += int(amount.Value())
			}
		}
	}
	return count
}
