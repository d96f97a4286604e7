//go:build linux && !next

package oracle

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/numascout/numascout/test/fixture"
)

const stepsPerCluster = 8

// planeCluster is one scenario: some nodes, and one namespace on them.
type planeCluster struct {
	*controlPlane
	dice
	// seed is negative for an episode.
	seed      int
	namespace string
	// user is the kubeconfig file with which the plugin runs.
	user                      string
	nodes                     []*planeNode
	quota                     *corev1.ResourceQuota
	hasPriorities, hasVolumes bool
	mayFollowAdvice           bool

	apps               []app
	appsDrawn, resyncs int
	// pods is the latest list, of all namespaces.
	pods []corev1.Pod
	// refusals and wasOverQuota are about the present step.
	refusals     int
	wasOverQuota bool

	history []string
	// podsNoted is where the history has the pods. Only those before the latest question are kept.
	podsNoted int
	hasFailed bool
}

func (p *controlPlane) newCluster(seed int) *planeCluster {
	c := &planeCluster{controlPlane: p, dice: newDice(seed), seed: seed, namespace: fmt.Sprint("seed-", seed), user: p.access.Viewer}
	if c.percent(50) {
		c.user = p.access.Creator
		c.tally.others[countDryRunUsers]++
		c.note("the user may create pods")
	}
	create(c.t, c.client.CoreV1().Namespaces(), &corev1.Namespace{ObjectMeta: named(c.namespace)})
	return c
}

func (p *controlPlane) play(seed int) {
	c := p.newCluster(seed)
	c.mayFollowAdvice = true
	c.drawNodes()
	c.drawPolicies()
	c.settle()
	for step := 0; step < stepsPerCluster && !c.hasFailed; step++ {
		c.takeStep()
	}
	c.clear()
}

// clear leaves only the empty namespace.
func (c *planeCluster) clear() {
	c.removeApps(func(app) bool { return true })
	core, all := c.client.CoreV1(), metav1.ListOptions{}
	fixture.Must(c.t, core.ResourceQuotas(c.namespace).DeleteCollection(c.ctx, metav1.DeleteOptions{}, all))
	fixture.Must(c.t, core.LimitRanges(c.namespace).DeleteCollection(c.ctx, metav1.DeleteOptions{}, all))
	fixture.Must(c.t, c.client.PolicyV1().PodDisruptionBudgets(c.namespace).DeleteCollection(c.ctx, metav1.DeleteOptions{}, all))
	if c.hasVolumes {
		fixture.Must(c.t, core.PersistentVolumeClaims(c.namespace).DeleteCollection(c.ctx, metav1.DeleteOptions{}, all))
		fixture.Must(c.t, core.PersistentVolumes().DeleteCollection(c.ctx, metav1.DeleteOptions{}, all))
		c.poll(func() error {
			if left := c.volumeVersions(); len(left) > 0 {
				return fmt.Errorf("%d volumes and claims are left", len(left))
			}
			return nil
		})
	}
	for _, node := range c.nodes {
		node.remove()
	}
}

func (c *planeCluster) nodeNamed(name string) *planeNode {
	for _, node := range c.nodes {
		if node.name == name {
			return node
		}
	}
	return nil
}

func (c *planeCluster) objectsOf(a app) dynamic.ResourceInterface {
	return c.dynamic.Resource(a.Kind.resource()).Namespace(c.namespace)
}

// apply creates or changes the workload, and reports whether it then completes.
func (c *planeCluster) apply(a app) bool {
	// The count stays as it is where a manifest leaves it to an autoscaler.
	a.OmitsReplicas = false
	index := slices.IndexFunc(c.apps, func(other app) bool { return other.Name == a.Name })
	// Server-side apply would keep the rollingUpdate that the API server filled in, which the other strategies forbid.
	if index >= 0 && a.Recreate {
		c.merge(a, `{"spec": {"strategy": {"type": "Recreate", "rollingUpdate": null}}}`)
	}
	if index >= 0 && a.OnDelete {
		c.merge(a, `{"spec": {"updateStrategy": {"type": "OnDelete", "rollingUpdate": null}}}`)
	} else if index >= 0 && c.apps[index].OnDelete {
		c.merge(a, `{"spec": {"updateStrategy": {"type": "RollingUpdate"}}}`)
	}
	options := metav1.PatchOptions{FieldManager: "user", Force: new(true)}
	_, err := c.objectsOf(a).Patch(c.ctx, a.Name, types.ApplyPatchType, toJSON(a.manifest(c.namespace)), options)
	fixture.Must(c.t, err)
	if index >= 0 {
		c.apps[index] = a
	} else {
		c.apps = append(c.apps, a)
	}
	c.settle()
	return c.isWhole(a)
}

func (c *planeCluster) merge(a app, patch string) {
	_, err := c.objectsOf(a).Patch(c.ctx, a.Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{FieldManager: "user"})
	fixture.Must(c.t, err)
}

func (c *planeCluster) removeApps(isRemoved func(app) bool) {
	if !slices.ContainsFunc(c.apps, isRemoved) {
		return
	}
	c.apps = slices.DeleteFunc(c.apps, func(a app) bool {
		if !isRemoved(a) {
			return false
		}
		options := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}
		fixture.Must(c.t, c.objectsOf(a).Delete(c.ctx, a.Name, options))
		c.note("%s is deleted", a.Name)
		return true
	})
	c.settle()
}

func (c *planeCluster) note(format string, args ...any) {
	c.history = append(c.history, strings.TrimSpace(fmt.Sprintf(format, args...)))
}

func (c *planeCluster) describePods() string {
	var out strings.Builder
	for _, pod := range c.podsWhere(func(*corev1.Pod) bool { return true }) {
		fmt.Fprintf(&out, "\n  %s", describeState(pod))
		if node := c.nodeNamed(pod.Spec.NodeName); node != nil {
			fmt.Fprintf(&out, ", CPUs [%s]", node.kubelet.cpu.GetExclusiveCPUs(string(pod.UID), mainContainer))
		}
		for _, condition := range pod.Status.Conditions {
			if condition.Type == corev1.PodScheduled {
				fmt.Fprintf(&out, ": %s", condition.Message)
			}
		}
	}
	return out.String()
}

func (c *planeCluster) notePods() {
	if c.podsNoted > 0 {
		c.history = slices.Delete(c.history, c.podsNoted, c.podsNoted+1)
	}
	c.podsNoted = len(c.history)
	c.note("the pods then:%s", c.describePods())
}

func (c *planeCluster) String() string {
	again := fmt.Sprintf("CONTROL_PLANE_SEED=%d CONTROL_PLANE_SCENARIOS=1", c.seed)
	if c.seed < 0 {
		again = "CONTROL_PLANE_SCENARIOS=0"
	}
	return fmt.Sprintf("%s plays it again.\n%s\nthe pods now:%s", again, strings.Join(c.history, "\n"), c.describePods())
}

// fail ends the scenario after the present step.
func (c *planeCluster) fail(wrong string) {
	c.hasFailed = true
	c.tally.seeds[wrong] = append(c.tally.seeds[wrong], c.seed)
	c.t.Errorf("%s\n%s", wrong, c)
}
