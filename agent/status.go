package agent

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/numascout/numascout/internal/debug"
	"github.com/numascout/numascout/internal/kube"
	"github.com/numascout/numascout/internal/render"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/reporter"
)

// Status says what the agent knows, and whether each part of it is working.
func (a *Agent) Status() debug.Status {
	status := debug.Status{Version: a.options.Version, Node: kubelet.Node{Name: a.options.NodeName}, Ready: true}
	for _, object := range []reporter.Status{a.reporter.CNR.Status(), a.reporter.NRT.Status()} {
		status.Ready = status.Ready && object.Ready()
		status.Objects = append(status.Objects, debug.Part{
			Name: object.Kind, Working: object.Problem == "", Detail: cmp.Or(object.Problem, string(object.State)), Succeeded: object.Written,
		})
	}
	v := a.view.Load()
	if v == nil {
		return status
	}
	status.Node, status.Usage, status.LastLoop, status.LastWhole = v.node, v.usage, v.time, v.lastWhole
	status.Node.Findings, status.Node.FindingsOmitted = v.findings, 0
	status.Settings = debug.Settings{Values: v.settings.Settings, Hash: v.settingsHash, Override: v.settings.Override}
	status.Sources = a.sourceParts(v)
	if v.plugins != nil {
		for _, plugin := range v.plugins.Snapshot(v.settings.Settings.Plugins.Priorities).Statuses {
			status.Plugins = append(status.Plugins, debug.Part{Name: plugin.Name, Working: plugin.Working, Detail: plugin.Problem, Succeeded: plugin.LastAnswer})
		}
	}
	return status
}

func (a *Agent) sourceParts(v *view) []debug.Part {
	hardware, config, cgroups := a.hardware.get(), a.config.get(), a.cgroups.get()
	listed, withCgroups := 0, 0
	if v.kubelet.answers != nil {
		listed = len(v.kubelet.answers.Pods)
	}
	if cgroups.value.cgroups != nil {
		withCgroups = len(cgroups.value.cgroups.Pods)
	}
	configPart := part("kubelet configuration", "from /configz", config.value.Problem, config.success, config.value.ObservedConfig)
	if config.value.Source == kubelet.FromFile && config.value.Config.Policy != kubelet.PolicyUnknown {
		configPart.Working, configPart.Detail = true, "from its file, since "+config.value.Problem
	}
	nodePart := watchPart("Node", a.node, "Node")
	if nodePart.Working && a.ownNode() == nil {
		nodePart.Working, nodePart.Detail = false, fmt.Sprintf("there is no Node %q: check --node-name", a.options.NodeName)
	}
	slicesPart := watchPart("ResourceSlices", a.slices, "slice")
	if apierrors.IsNotFound(a.slices.Snapshot().Err) {
		slicesPart.Working, slicesPart.Detail = true, "not served before Kubernetes 1.34"
	}
	return slices.Concat([]debug.Part{
		part("hardware", render.Count(len(hardware.value.NUMA), "NUMA node"), text(hardware.err), hardware.success, hardware.value),
		part("PodResources", render.Count(listed, "pod"), v.kubelet.problem, v.kubelet.answered, v.kubelet.answers),
		part("checkpoints", "read", v.kubelet.checkpoints.Problem, v.kubelet.checkpointed, v.kubelet.checkpoints),
		configPart,
		part("cgroups", render.Count(withCgroups, "pod"), text(cgroups.err), cgroups.success, cgroups.value.cgroups),
		part("inotify", "watching", text(v.watchErr), time.Time{}, nil),
		watchPart("pods", a.pods, "pod"), nodePart, slicesPart,
	}, managerParts(v.node.Config))
}

// managerParts tells of managers that are off, which is the commonest reason for an empty tree.
func managerParts(settings kubelet.Config) (parts []debug.Part) {
	if settings.CPUManager == kubelet.ManagerOff {
		parts = append(parts, debug.Part{Name: "CPU manager", Detail: "off, so CPUs are not tracked: to pin them, set the kubelet's cpuManagerPolicy to static"})
	}
	if settings.MemoryManager == kubelet.ManagerOff {
		parts = append(parts, debug.Part{Name: "memory manager", Detail: "off, so memory is not tracked: to pin it, set the kubelet's memoryManagerPolicy to Static"})
	}
	return parts
}

func part(name, summary, problem string, succeeded time.Time, reading any) debug.Part {
	return debug.Part{Name: name, Working: problem == "", Detail: cmp.Or(problem, summary), Succeeded: succeeded, Reading: reading}
}

func watchPart[V any](name string, watch *kube.Watch[V], noun string) debug.Part {
	snapshot := watch.Snapshot()
	succeeded := snapshot.Lost
	if snapshot.Synced {
		succeeded = time.Now()
	}
	return part(name, render.Count(len(snapshot.Items), noun), watch.Problem(), succeeded, snapshot.Items)
}

func text(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
