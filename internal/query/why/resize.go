package why

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/planner"
	"github.com/numascout/numascout/internal/query"
	"github.com/numascout/numascout/internal/render"
	"github.com/numascout/numascout/internal/workload"
	"github.com/numascout/numascout/kubelet"
)

// Resize is why some running pods do not get the size that their spec asks for.
type Resize struct {
	Pods []kubelet.PodName `json:"pods"`
	// Reason and Message are the kubelet's.
	Reason  string `json:"reason"`
	Message string `json:"message,omitempty"`
	// The rest is about the first of the pods.
	Node       string       `json:"node"`
	Controller string       `json:"controller,omitempty"`
	Changes    []SizeChange `json:"changes,omitempty"`
	// Recreated is nil unless it was worked out where a new pod of that size would fit.
	Recreated *Recreated `json:"recreated,omitempty"`
}

// SizeChange is one request or limit that a container does not have yet.
type SizeChange struct {
	Container string              `json:"container"`
	Resource  corev1.ResourceName `json:"resource"`
	// IsLimit is set for a limit whose request does not change.
	IsLimit bool   `json:"limit,omitempty"`
	Holds   string `json:"holds"`
	Asks    string `json:"asks"`
}

// Recreated is where a pod would fit once it has been deleted, and created again with the new size.
type Recreated struct {
	FitsOn []string `json:"fitsOn"`
	// UnknownOn counts the nodes whose verdict is Unknown.
	UnknownOn int `json:"unknownOn,omitempty"`
}

// explainResizes tells once of the pods that have a controller, a reason and a message in common.
func explainResizes(c *planner.Cluster, pods []*cluster.Pod) (resizes []Resize) {
	type key struct{ namespace, owner, reason, message string }
	indexes := map[key]int{}
	for _, pod := range pods {
		if !pod.HasStuckResize() {
			continue
		}
		w := workload.Like(pod)
		k := key{pod.Ref.Namespace, w.Name, pod.Resize.Reason, pod.Resize.Message}
		if _, isKnown := indexes[k]; !isKnown {
			indexes[k] = len(resizes)
			resize := Resize{Reason: k.reason, Message: k.message, Node: pod.Node, Controller: pod.Controller()}
			if pod.Template != nil {
				resize.Changes = changesOf(pod)
			}
			if pod.Template != nil && len(resizes) < maxAdvised {
				resize.Recreated = recreate(c, pod)
			}
			resizes = append(resizes, resize)
		}
		resize := &resizes[indexes[k]]
		resize.Pods = append(resize.Pods, pod.Ref.PodName)
	}
	return resizes
}

func changesOf(pod *cluster.Pod) (changes []SizeChange) {
	for container := range kubelet.ContainersOf(&pod.Template.Spec) {
		held, asked := pod.Resize.Held[container.Name], container.Resources
		for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
			if request, differs := held.Requests[name]; differs {
				changes = append(changes, SizeChange{container.Name, name, false, request.String(), new(asked.Requests[name]).String()})
			} else if limit, differs := held.Limits[name]; differs {
				changes = append(changes, SizeChange{container.Name, name, true, limit.String(), new(asked.Limits[name]).String()})
			}
		}
	}
	return changes
}

func recreate(c *planner.Cluster, pod *cluster.Pod) *Recreated {
	s := surveyFor(c.WithoutPod(pod), []*cluster.Pod{pod})
	return &Recreated{FitsOn: s.summary.FitsOn, UnknownOn: s.summary.UnknownOn}
}

func (p page) resize(r Resize) {
	p.Gap()
	p.SayStyled(render.Bold, "The kubelet of %s %s %s (%s).", r.Node, query.ResizeState(r.Reason), p.who(r.Pods), r.Reason)
	if r.Message != "" {
		p.Say("The kubelet says: %s", r.Message)
	}
	for _, change := range r.Changes {
		field := "request"
		if change.IsLimit {
			field = "limit"
		}
		p.Say("Container %q still has a %s %s of %s, and its spec asks for %s.",
			change.Container, change.Resource, field, change.Holds, change.Asks)
	}
	how := "delete the pod and create it again"
	if r.Controller != "" {
		how = "put it in " + r.Controller + ", and have the pod recreated"
	}
	if r.Reason == corev1.PodReasonInfeasible {
		p.Say("The kubelet will not try again. To get the new size, %s.", how)
	} else {
		p.Say("The kubelet will try again. To get the new size sooner, %s.", how)
	}
	switch recreated := r.Recreated; {
	case recreated == nil:
	case len(recreated.FitsOn) > 0:
		p.Say("The new pod would fit on %s.", p.Names(recreated.FitsOn, query.ShortList))
	case recreated.UnknownOn > 0:
		p.SayStyled(render.Yellow, "The new pod is not known to fit on any node.")
	default:
		p.SayStyled(render.Yellow, "But the new pod would fit on no node, so leave this one running.")
	}
}
