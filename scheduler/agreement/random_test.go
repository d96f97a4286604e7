package agreement

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	judge "github.com/numascout/numascout/test/agreement"
	"github.com/numascout/numascout/test/synthetic"
)

const (
	zoneKey = corev1.LabelTopologyZone
	// rackKey has numbers for values, and the empty string.
	rackKey = "example.test/rack"
)

func zones() []string { return []string{"a", "b", "c"} }

func namespaces() []string { return []string{metav1.NamespaceDefault, "shop", "bank"} }

// generator makes one cluster. Each kind of rule is left out of most pods, since a pod with all would fit nowhere.
type generator struct {
	judge.Dice
	cluster
	t *testing.T
}

func newGenerator(t *testing.T, d judge.Dice) *generator {
	g := &generator{Dice: d, t: t}
	for _, name := range namespaces() {
		labels := g.someLabels(80, "team", "red", "blue")
		labels[corev1.LabelMetadataName] = name
		g.namespaces = append(g.namespaces, &corev1.Namespace{
			TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"},
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels},
		})
	}
	for i := range g.Between(2, 6) {
		g.hosts = append(g.hosts, g.host(fmt.Sprint("n", i)))
	}
	for i := range g.Between(0, 10) {
		g.addBoundPod(fmt.Sprint("pod-", i))
	}
	return g
}

func (g *generator) pick(choices ...string) string { return judge.Pick(g.Dice, choices...) }

func (g *generator) nodeName() string { return judge.Pick(g.Dice, g.hosts...).Node.Name }

// someLabels has the key with that chance.
func (g *generator) someLabels(chance int, key string, values ...string) map[string]string {
	if !g.Percent(chance) {
		return map[string]string{}
	}
	return map[string]string{key: g.pick(values...)}
}

// upTo returns from one to that many things.
func upTo[T any](g *generator, most int, one func() T) (list []T) {
	for range g.Between(1, most) {
		list = append(list, one())
	}
	return list
}

func (g *generator) host(name string) *synthetic.Host {
	host := synthetic.Lab(name)
	if g.Percent(88) {
		host.Label(zoneKey, g.pick(zones()...))
	}
	if g.Percent(8) {
		host.Label(corev1.LabelFailureDomainBetaZone, g.pick(zones()...))
	}
	if g.Percent(30) {
		host.Label(corev1.LabelTopologyRegion, g.pick("east", "west"))
	}
	if g.Percent(80) {
		host.Label(rackKey, g.pick("1", "1", "2", "2", "3", ""))
	}
	spec := &host.Node.Spec
	if g.Percent(20) {
		spec.Taints = append(spec.Taints, corev1.Taint{Key: "dedicated", Value: g.pick("db", ""), Effect: g.effect()})
	}
	if g.Percent(8) {
		spec.Unschedulable = true
		// The node controller adds the taint a moment later.
		if g.Percent(70) {
			spec.Taints = append(spec.Taints, corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule})
		}
	}
	return host
}

func (g *generator) effect() corev1.TaintEffect {
	return judge.Pick(g.Dice, corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute, corev1.TaintEffectPreferNoSchedule)
}

// pod asks for so little that no node's resources ever decide.
func (g *generator) pod(name string) *corev1.Pod {
	pod := synthetic.Pod(synthetic.App("app", "cpu=10m"))
	pod.Name, pod.Labels = name, g.someLabels(90, "app", "web", "db")
	if g.Percent(35) {
		pod.Namespace = g.pick(namespaces()...)
	}
	if g.Percent(70) {
		pod.Labels["revision"] = g.pick("1", "2")
	}
	pod.Spec.Affinity = &corev1.Affinity{}
	if g.Percent(20) {
		g.addHostPort(&pod.Spec)
	}
	return pod
}

func (g *generator) addBoundPod(name string) {
	manifest := g.pod(name)
	if g.Percent(15) {
		manifest.Spec.Affinity.PodAntiAffinity = g.antiAffinity()
	}
	// Neither of these binds another pod.
	if g.Percent(10) {
		manifest.Spec.Affinity.PodAffinity = g.affinity()
	}
	if g.Percent(10) {
		manifest.Spec.TopologySpreadConstraints = upTo(g, 1, g.spread)
	}
	if g.Percent(12) {
		manifest.Spec.Volumes = []corev1.Volume{g.inlineDisk()}
	}
	pod := create(g.t, manifest)
	if pod == nil {
		return
	}
	pod.UID = types.UID("uid-" + name)
	pod.Spec.NodeName = g.nodeName()
	pod.Status.Phase = judge.Pick(g.Dice, corev1.PodRunning, corev1.PodRunning, corev1.PodRunning, corev1.PodPending)
	if g.Percent(6) {
		pod.Status.Phase = corev1.PodSucceeded
	}
	if g.Percent(12) {
		pod.DeletionTimestamp = new(metav1.Now())
	}
	// A label can change after the API server has merged it into the pod's selectors.
	if g.Percent(10) {
		pod.Labels = labels.Merge(pod.Labels, labels.Set{"revision": g.pick("1", "2")})
	}
	g.pods = append(g.pods, pod)
}

// askedPod returns a pod as it is written, and as it is stored.
func (g *generator) askedPod() (manifest, stored *corev1.Pod) {
	for stored == nil {
		manifest = g.pod("asked")
		g.addRules(&manifest.Spec)
		stored = create(g.t, manifest)
	}
	if g.Percent(35) {
		for i := range g.Between(1, 2) {
			manifest.Spec.Volumes = append(manifest.Spec.Volumes, g.volume(fmt.Sprint("data-", i), manifest.Namespace))
		}
		g.addCSI()
		stored = create(g.t, manifest)
	}
	stored.UID = "uid-asked"
	return manifest, stored
}

func (g *generator) addRules(spec *corev1.PodSpec) {
	if g.Percent(12) {
		spec.NodeSelector = g.someLabels(100, zoneKey, zones()...)
	}
	if g.Percent(22) {
		required := &corev1.NodeSelector{NodeSelectorTerms: upTo(g, 2, g.nodeTerm)}
		spec.Affinity.NodeAffinity = &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: required}
	}
	if g.Percent(35) {
		spec.Tolerations = upTo(g, 2, g.toleration)
	}
	if g.Percent(25) {
		spec.Affinity.PodAffinity = g.affinity()
	}
	if g.Percent(30) {
		spec.Affinity.PodAntiAffinity = g.antiAffinity()
	}
	if g.Percent(45) {
		spec.TopologySpreadConstraints = upTo(g, 2, g.spread)
	}
}

func (g *generator) addHostPort(spec *corev1.PodSpec) {
	port := corev1.ContainerPort{
		ContainerPort: judge.Pick[int32](g.Dice, 80, 80, 443),
		Protocol:      judge.Pick(g.Dice, "", corev1.ProtocolTCP, corev1.ProtocolUDP),
		HostIP:        g.pick("", "", "0.0.0.0", "192.0.2.1", "192.0.2.2"),
	}
	// On the host's network, the API server makes each port a host port.
	spec.HostNetwork = g.Percent(25)
	if !spec.HostNetwork && g.Percent(90) {
		port.HostPort = port.ContainerPort
	}
	if g.Percent(70) {
		spec.Containers[0].Ports = []corev1.ContainerPort{port}
		return
	}
	spec.InitContainers = synthetic.Pod(synthetic.App(g.pick("init", "sidecar"), "cpu=10m")).Spec.InitContainers
	spec.InitContainers[0].Ports = []corev1.ContainerPort{port}
}

func (g *generator) toleration() corev1.Toleration {
	toleration := corev1.Toleration{Key: g.pick("dedicated", "dedicated", corev1.TaintNodeUnschedulable, "")}
	if toleration.Key == "" || g.Percent(50) {
		toleration.Operator = corev1.TolerationOpExists
	} else {
		toleration.Operator, toleration.Value = judge.Pick(g.Dice, "", corev1.TolerationOpEqual), g.pick("db", "")
	}
	if g.Percent(50) {
		toleration.Effect = g.effect()
	}
	return toleration
}

func (g *generator) nodeTerm() (term corev1.NodeSelectorTerm) {
	if g.Percent(20) {
		operator := judge.Pick(g.Dice, corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn)
		term.MatchFields = []corev1.NodeSelectorRequirement{
			{Key: metav1.ObjectNameField, Operator: operator, Values: []string{g.nodeName()}},
		}
	}
	// A term with neither part matches no node.
	if g.Percent(85) {
		term.MatchExpressions = upTo(g, 2, g.nodeRequirement)
	}
	return term
}

func (g *generator) nodeRequirement() corev1.NodeSelectorRequirement {
	return judge.Pick(g.Dice, []corev1.NodeSelectorRequirement{
		{Key: zoneKey, Operator: corev1.NodeSelectorOpIn, Values: judge.Some(g.Dice, zones()...)},
		{Key: zoneKey, Operator: corev1.NodeSelectorOpNotIn, Values: []string{g.pick(zones()...)}},
		{Key: rackKey, Operator: corev1.NodeSelectorOpExists},
		{Key: corev1.LabelTopologyRegion, Operator: corev1.NodeSelectorOpDoesNotExist},
		{Key: rackKey, Operator: corev1.NodeSelectorOpGt, Values: []string{"1"}},
		{Key: rackKey, Operator: corev1.NodeSelectorOpLt, Values: []string{"3"}},
	}...)
}

func (g *generator) affinity() *corev1.PodAffinity {
	return &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: upTo(g, 2, g.podTerm)}
}

func (g *generator) antiAffinity() *corev1.PodAntiAffinity {
	if g.Percent(10) {
		preferred := []corev1.WeightedPodAffinityTerm{{Weight: 100, PodAffinityTerm: g.podTerm()}}
		return &corev1.PodAntiAffinity{PreferredDuringSchedulingIgnoredDuringExecution: preferred}
	}
	return &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: upTo(g, 2, g.podTerm)}
}

func (g *generator) topologyKey() string {
	return g.pick(corev1.LabelHostname, zoneKey, zoneKey, rackKey)
}

func (g *generator) podTerm() corev1.PodAffinityTerm {
	term := corev1.PodAffinityTerm{TopologyKey: g.topologyKey(), LabelSelector: g.selector("app", "web", "db")}
	if g.Percent(25) {
		term.Namespaces = judge.Some(g.Dice, namespaces()...)
	}
	if g.Percent(25) {
		term.NamespaceSelector = g.selector("team", "red", "blue")
	} else if g.Percent(10) {
		term.NamespaceSelector = g.selector(corev1.LabelMetadataName, namespaces()...)
	}
	if g.Percent(20) {
		term.MatchLabelKeys = []string{"revision"}
	} else if g.Percent(20) {
		term.MismatchLabelKeys = []string{"revision"}
	}
	return term
}

// selector may be nil, which selects nothing, or empty, which selects everything.
func (g *generator) selector(key string, values ...string) *metav1.LabelSelector {
	requirement := metav1.LabelSelectorRequirement{Key: key}
	switch roll := g.IntN(100); {
	case roll < 5:
		return nil
	case roll < 17:
		return &metav1.LabelSelector{}
	case roll < 60:
		return &metav1.LabelSelector{MatchLabels: g.someLabels(100, key, values...)}
	case roll < 82:
		requirement.Operator = judge.Pick(g.Dice, metav1.LabelSelectorOpIn, metav1.LabelSelectorOpNotIn)
		requirement.Values = judge.Some(g.Dice, values...)
	default:
		requirement.Operator = judge.Pick(g.Dice, metav1.LabelSelectorOpExists, metav1.LabelSelectorOpExists,
			metav1.LabelSelectorOpDoesNotExist)
	}
	return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{requirement}}
}

func (g *generator) spread() corev1.TopologySpreadConstraint {
	policy := func() *corev1.NodeInclusionPolicy {
		return judge.Pick(g.Dice, nil, new(corev1.NodeInclusionPolicyHonor), new(corev1.NodeInclusionPolicyIgnore))
	}
	constraint := corev1.TopologySpreadConstraint{
		MaxSkew:            judge.Pick[int32](g.Dice, 1, 1, 1, 2),
		TopologyKey:        g.topologyKey(),
		WhenUnsatisfiable:  corev1.DoNotSchedule,
		LabelSelector:      g.selector("app", "web", "db"),
		NodeAffinityPolicy: policy(),
		NodeTaintsPolicy:   policy(),
	}
	if g.Percent(10) {
		constraint.WhenUnsatisfiable = corev1.ScheduleAnyway
	} else if g.Percent(30) {
		constraint.MinDomains = new(int32(g.Between(1, 4)))
	}
	if g.Percent(25) {
		constraint.MatchLabelKeys = []string{"revision"}
	}
	return constraint
}
