package why

import (
	"cmp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/planner"
	"github.com/numascout/numascout/internal/query"
	"github.com/numascout/numascout/internal/render"
	"github.com/numascout/numascout/internal/words"
	"github.com/numascout/numascout/internal/workload"
)

// This file advises on a workload whose next pod fits nowhere: it has too many replicas, or its rollout has stalled.

// Rollout is an update whose new pod has no room while pods of an earlier template run.
type Rollout struct {
	Workload string `json:"workload"`
	OldPods  int    `json:"oldPods"`
	// Stall is what fit says of the workload, if it foresees one.
	Stall *planner.Stall `json:"stall,omitempty"`
	// Unread says why the workload's strategy is not known.
	Unread string `json:"unread,omitempty"`
}

// adviseOnWorkload takes a stuck pod, and a workload that is like it.
func (e *Explanation) adviseOnWorkload(c *planner.Cluster, q Question, w workload.Workload, stuck *cluster.Pod) {
	others := slices.DeleteFunc(c.PresentPods(&w), func(pod *cluster.Pod) bool {
		return pod.Node == "" || revisionOf(pod) == revisionOf(stuck)
	})
	if stuck.BelongsToItsNode() {
		others = slices.DeleteFunc(others, func(pod *cluster.Pod) bool { return pod.Node != ownNodeOf(stuck) })
	}
	startedSince := func(pod *cluster.Pod) bool {
		return !stuck.Active() && pod.Pinned != nil && !stuck.Stuck.Created.IsZero() && pod.Pinned.Since.After(stuck.Stuck.Created)
	}
	switch {
	case len(others) == 0 && !stuck.BelongsToItsNode():
		e.Scale = scaleOfRunning(c, w)
	case len(others) == 0:
	case slices.ContainsFunc(others, startedSince):
		// The pod was refused under a template that has been replaced since, so it says nothing of the workload.
	default:
		e.Rollout = &Rollout{Workload: w.Name, OldPods: len(others)}
		e.playRollout(c, q, stuck)
	}
}

// revisionOf tells apart the templates of one Deployment, StatefulSet or DaemonSet. It is empty for other kinds.
func revisionOf(pod *cluster.Pod) string {
	switch kind, _, _ := strings.Cut(pod.Controller(), "/"); {
	case kind == "deployment":
		return pod.Owners[0]
	case (kind == "statefulset" || kind == "daemonset") && pod.Template != nil:
		return pod.Template.Labels[appsv1.ControllerRevisionHashLabelKey]
	default:
		return ""
	}
}

// playRollout asks what fit asks of the same workload.
func (e *Explanation) playRollout(c *planner.Cluster, q Question, stuck *cluster.Pod) {
	stored, err := q.ReadWorkload(stuck.Ref.Namespace, stuck.Controller())
	if err != nil {
		e.Rollout.Unread = err.Error()
		return
	}
	// The pod shows what webhooks add to the template.
	w := stored.LikePod(&stuck.Template.Spec)
	w.Namespace = cmp.Or(w.Namespace, stuck.Ref.Namespace)
	w.CompleteByModel(&c.Objects)
	w = c.AsApplied(w)
	result, rooms, _ := c.CheckAndCount([]workload.Workload{w})
	e.Rollout.Stall = result.Workloads[0].Stall
	if room := rooms[0].Replicas(); room < w.Replicas && room+len(w.Kept) > 0 && !w.OnePerNode {
		e.Scale = c.ScaleToFit(&w, rooms[0], nil)
	}
}

// scaleOfRunning is for a workload that has more replicas than fit. It returns nil if none of them runs.
func scaleOfRunning(c *planner.Cluster, w workload.Workload) *planner.Scale {
	var running, waiting int
	for _, pod := range c.PresentPods(&w) {
		switch {
		case pod.MilliCPU != w.Pod.Footprint.MilliCPU || pod.Memory != w.Pod.Footprint.Memory:
			return nil // the count of pods that differ says nothing of the room for replicas
		case pod.Node == "" || c.IsDoomed(pod):
			waiting++
		default:
			running++
		}
	}
	if running == 0 {
		return nil
	}
	// In a storm, the replica that does not fit may be between one failed pod and the next.
	w.Replicas = running + max(waiting, 1)
	scale := &planner.Scale{Workload: w.Name, Fit: running, Wanted: w.Replicas}
	scale.Container, scale.CPUs = c.SmallerPods(&w, nil)
	return scale
}

func (p page) rollout(r *Rollout) {
	switch {
	case r == nil:
	case r.Stall != nil:
		p.SayStyled(render.Yellow, "The rollout of %s has stalled: %s", r.Workload, query.StallWords(r.Stall))
	case r.Unread != "":
		p.SayStyled(render.Yellow, "The rollout of %s waits for this pod, with %s left. Its strategy is not known (%s): "+
			"kubectl numa fit -f with its manifest says whether a higher maxUnavailable lets it through.",
			r.Workload, words.Count(r.OldPods, "old pod"), r.Unread)
	default:
		p.Say("A rollout of %s is under way, with %s left.", r.Workload, words.Count(r.OldPods, "old pod"))
	}
}
