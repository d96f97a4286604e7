package command

import (
	"fmt"
	"slices"
	"strings"

	"github.com/numascout/numascout/internal/cluster"
)

const (
	kindPod  = "pod"
	kindNode = "node"
)

// target is an object named as kubectl names it: NAME, KIND/NAME, or KIND NAME.
type target struct{ kind, name string }

func (t target) String() string { return t.kind + "/" + t.name }

// podWords completes "found no".
func (t target) podWords() string {
	if t.kind == kindPod {
		return "pod " + t.name
	}
	return "pod of " + t.String()
}

// parseTarget takes any kind if none is given.
func parseTarget(args []string, defaultKind string, kinds ...string) (target, error) {
	kind, name, qualified := strings.Cut(strings.Join(args, "/"), "/")
	if !qualified {
		return target{defaultKind, kind}, nil
	}
	kind = kindOf(kind)
	switch isWhole := kind != "" && name != "" && !strings.Contains(name, "/"); {
	case kinds == nil && !isWhole:
		return target{}, fmt.Errorf("%q is not KIND/NAME, such as pod/db or deploy/web", strings.Join(args, " "))
	case kinds != nil && (!slices.Contains(kinds, kind) || name == ""):
		return target{}, fmt.Errorf("%q is not KIND/NAME with a kind of %s", strings.Join(args, " "), strings.Join(kinds, ", "))
	}
	return target{kind, name}, nil
}

// kindOf returns a kind as a pod's Owners spell it. It takes the short names and plurals of Kubernetes' own kinds.
func kindOf(typed string) string {
	kind, _, _ := strings.Cut(strings.ToLower(typed), ".")
	for short, long := range map[string]string{
		"po":     kindPod,
		"no":     kindNode,
		"deploy": "deployment",
		"rs":     "replicaset",
		"rc":     "replicationcontroller",
		"sts":    "statefulset",
		"ds":     "daemonset",
		"job":    "job",
		"cj":     "cronjob",
	} {
		if kind == short || kind == long+"s" {
			return long
		}
	}
	return kind
}

func (t target) matches(pod *cluster.Pod) bool {
	return t.name == "" || t.kind == kindPod && pod.Ref.Name == t.name || slices.Contains(pod.Owners, t.String())
}
