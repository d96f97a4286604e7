package admission

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/component-helpers/nodedeclaredfeatures"
	resourcehelper "k8s.io/component-helpers/resource"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"github.com/numascout/numascout/kubelet"
)

// check is one of the kubelet's admit handlers, or one of the scheduler's filters. It returns nil to
// let the pod pass.
type check func(*Node, *Pod) *Verdict

// checksBeforeManagers and checksAfterManagers are the kubelet's admit handlers around its resource
// managers, in the order of NewMainKubelet in kubelet.go.
func checksBeforeManagers() []check { return []check{(*Node).checkPressure, (*Node).checkSysctls} }

func checksAfterManagers() []check {
	return []check{
		(*Node).checkOS,
		(*Node).checkSupplementalGroups,
		(*Node).checkPredicates,
		(*Node).checkAppArmor,
		(*Node).checkPodLevelResources,
		(*Node).checkAlphaFields,
		func(n *Node, p *Pod) *Verdict {
			return n.checkDeclaredFeatures(p, Kubelet, kubelet.PodFeatureUnsupported)
		},
		(*Node).checkReady,
		(*Node).checkAnythingIsKnown,
	}
}

// firstObjection returns the first rejection, or else the first Unknown, or else nil.
func (n *Node) firstObjection(checks []check, p *Pod) *Verdict {
	var objection *Verdict
	for _, check := range checks {
		verdict := check(n, p)
		if verdict != nil && verdict.Outcome == Reject {
			return verdict
		}
		if objection == nil {
			objection = verdict
		}
	}
	return objection
}

func conditionOf(object *corev1.Node, kind corev1.NodeConditionType) corev1.ConditionStatus {
	for _, condition := range object.Status.Conditions {
		if condition.Type == kind {
			return condition.Status
		}
	}
	return ""
}

func (p *Pod) tolerates(taint corev1.Taint) bool {
	return corev1helpers.TolerationsTolerateTaint(klog.Logger{}, p.manifest.Spec.Tolerations, &taint, true)
}

// checkPressure is Admit in eviction/eviction_manager.go.
func (n *Node) checkPressure(p *Pod) *Verdict {
	if n.snapshot.Object == nil || p.isCritical() {
		return nil
	}
	for _, kind := range []corev1.NodeConditionType{corev1.NodeDiskPressure, corev1.NodePIDPressure, corev1.NodeMemoryPressure} {
		if conditionOf(n.snapshot.Object, kind) != corev1.ConditionTrue {
			continue
		}
		if kind == corev1.NodeMemoryPressure && p.withstandsMemoryPressure(n) {
			continue
		}
		return new(rejected(Kubelet, "Evicted", "the Node has "+string(kind)))
	}
	return nil
}

func (p *Pod) withstandsMemoryPressure(n *Node) bool {
	return p.viewOn(n).pod.Status.QOSClass != corev1.PodQOSBestEffort ||
		p.tolerates(corev1.Taint{Key: corev1.TaintNodeMemoryPressure, Effect: corev1.TaintEffectNoSchedule})
}

// operatingSystem goes by the label that the kubelet keeps on its Node. The agent runs only on Linux.
func (n *Node) operatingSystem() string {
	if n.snapshot.Object == nil {
		return string(corev1.Linux)
	}
	return cmp.Or(n.snapshot.Object.Labels[corev1.LabelOSStable], string(corev1.Linux))
}

// checkOS is the start of Admit in lifecycle/predicate.go.
func (n *Node) checkOS(p *Pod) *Verdict {
	system := n.operatingSystem()
	if label, set := p.manifest.Labels[corev1.LabelOSStable]; set && label != system {
		explanation := "the pod's label " + corev1.LabelOSStable + " is not " + system
		return new(rejected(Kubelet, kubelet.PodOSSelectorNodeLabelDoesNotMatch, explanation))
	}
	if os := p.manifest.Spec.OS; os != nil && string(os.Name) != system {
		return new(rejected(Kubelet, kubelet.PodOSNotSupported, "the pod's spec.os is not "+system))
	}
	return nil
}

// checkSupplementalGroups is rejectPodAdmissionBasedOnSupplementalGroupsPolicy in lifecycle/predicate.go.
func (n *Node) checkSupplementalGroups(p *Pod) *Verdict {
	context := p.manifest.Spec.SecurityContext
	strict := context != nil && ptr.Deref(context.SupplementalGroupsPolicy, "") == corev1.SupplementalGroupsPolicyStrict
	if !strict || !n.rules.possibly.Has(kubelet.ChecksSupplementalGroups) {
		return nil
	}
	const subject = "supplementalGroupsPolicy: Strict"
	if n.snapshot.Object == nil || n.snapshot.FeaturesUnknown {
		return new(unknown("whether the Node's runtime supports " + subject + " was not read"))
	}
	features := ptr.Deref(n.snapshot.Object.Status.Features, corev1.NodeFeatures{})
	if ptr.Deref(features.SupplementalGroupsPolicy, false) {
		return nil
	}
	return new(rejected(Kubelet, kubelet.SupplementalGroupsPolicyNotSupported, "the Node's runtime does not support "+subject))
}

// checkPredicates is generalFilter in lifecycle/predicate.go, and the kubelet's choice of one reason among its results.
func (n *Node) checkPredicates(p *Pod) *Verdict {
	shortage := n.checkAllocatable(p)
	mismatch := cmp.Or(n.checkSelection(p, Kubelet), n.checkNoExecuteTaints(p))
	switch {
	case shortage == nil || mismatch == nil:
		return cmp.Or(shortage, mismatch)
	case shortage.Outcome != Reject || n.rules.surely.Has(kubelet.RanksPredicates):
		return mismatch
	case n.rules.possibly.Has(kubelet.RanksPredicates):
		shortage.addOtherReason(mismatch.Reason)
	}
	return shortage
}

// checkAllocatable is the first part of generalFilter in lifecycle/predicate.go.
func (n *Node) checkAllocatable(p *Pod) *Verdict {
	_, short := n.room(p, Kubelet)
	if short == nil {
		return nil
	}
	if p.isCritical() {
		return new(unknown("the kubelet may evict other pods to admit this critical one"))
	}
	verdict := rejected(Kubelet, "OutOf"+string(short[0]), notEnoughAllocatable(short[0]))
	for _, resource := range short[1:] {
		verdict.addOtherReason("OutOf" + string(resource))
	}
	return &verdict
}

func notEnoughAllocatable(resource kubelet.Resource) string {
	if resource == podSlots {
		return "the Node runs as many pods as it may"
	}
	return fmt.Sprintf("not enough of the Node's allocatable %s is left", resource)
}

// checkSelection has the checks that the kubelet and the scheduler both make after resources:
// AdmissionCheck in pkg/scheduler/eventhandlers.go.
func (n *Node) checkSelection(p *Pod, by Component) *Verdict {
	if object := n.snapshot.Object; object != nil {
		// A malformed term matches nothing, so its error adds nothing.
		matches, _ := p.affinity.Match(object)
		if !matches {
			return new(rejected(by, "NodeAffinity", "the Node does not match the pod's node selector or affinity"))
		}
	}
	if name := p.manifest.Spec.NodeName; name != "" && name != n.snapshot.Topology.Name {
		return new(rejected(by, "NodeName", "the pod's spec.nodeName binds it to "+name))
	}
	for _, port := range p.Footprint.Ports {
		if n.used.uses(port) {
			return new(rejected(by, "NodePorts", fmt.Sprintf("host port %d/%s is in use", port.Port, port.Protocol)))
		}
	}
	return nil
}

// checkNoExecuteTaints is the end of generalFilter.
func (n *Node) checkNoExecuteTaints(p *Pod) *Verdict {
	return n.checkTaints(p, Kubelet, corev1.TaintEffectNoExecute)
}

func (n *Node) checkTaints(p *Pod, by Component, effects ...corev1.TaintEffect) *Verdict {
	if n.snapshot.Object == nil {
		return nil
	}
	for _, taint := range n.snapshot.Object.Spec.Taints {
		if slices.Contains(effects, taint.Effect) && !p.tolerates(taint) {
			return new(rejected(by, "TaintToleration", "the pod does not tolerate the taint "+taint.ToString()))
		}
	}
	return nil
}

// checkAppArmor is Validate in pkg/security/apparmor/validate.go. It does not check that a named
// profile is loaded.
func (n *Node) checkAppArmor(p *Pod) *Verdict {
	if !asksForAppArmor(p.manifest) {
		return nil
	}
	switch enabled := n.snapshot.Topology.Machine.AppArmor; {
	case enabled == nil:
		return new(unknown("the pod asks for an AppArmor profile, and whether the host has AppArmor is not published"))
	case *enabled:
		return nil
	default:
		explanation := "the pod asks for an AppArmor profile, and the host does not have AppArmor enabled"
		return new(rejected(Kubelet, kubelet.AppArmorNotEnabled, explanation))
	}
}

func asksForAppArmor(pod *corev1.Pod) bool {
	confines := func(profile *corev1.AppArmorProfile) bool {
		return profile != nil && profile.Type != corev1.AppArmorProfileTypeUnconfined
	}
	if context := pod.Spec.SecurityContext; context != nil && confines(context.AppArmorProfile) {
		return true
	}
	for container := range kubelet.ContainersOf(&pod.Spec) {
		if context := container.SecurityContext; context != nil && confines(context.AppArmorProfile) {
			return true
		}
	}
	for key, profile := range pod.Annotations {
		if strings.HasPrefix(key, corev1.DeprecatedAppArmorBetaContainerAnnotationKeyPrefix) &&
			profile != corev1.DeprecatedAppArmorBetaProfileNameUnconfined {
			return true
		}
	}
	return false
}

// checkPodLevelResources is isPodLevelResourcesSupported in lifecycle/features_linux.go.
func (n *Node) checkPodLevelResources(p *Pod) *Verdict {
	gateIsOff := n.knowsPodLevelRules() && !n.rules.surely.Has(kubelet.PodLevelResources)
	if !gateIsOff || !resourcehelper.IsPodLevelResourcesSet(p.manifest) {
		return nil
	}
	explanation := "the pod sets spec.resources, and the kubelet's gate PodLevelResources is off"
	return new(rejected(Kubelet, kubelet.PodLevelResourcesNotSupported, explanation))
}

// checkDeclaredFeatures is declaredFeaturesAdmitHandler in lifecycle/handlers.go, and the scheduler's
// filter of the same name.
func (n *Node) checkDeclaredFeatures(p *Pod, by Component, reason string) *Verdict {
	if len(p.neededFeatures) == 0 || !n.rules.possibly.Has(kubelet.NodeDeclaredFeatures) {
		return nil
	}
	if n.snapshot.Object == nil || n.snapshot.FeaturesUnknown {
		return new(unknown("whether the Node declares the feature " + p.neededFeatures[0] + " was not read"))
	}
	for _, feature := range p.neededFeatures {
		if !slices.Contains(n.snapshot.Object.Status.DeclaredFeatures, feature) {
			return new(rejected(by, reason, "the Node does not declare the feature "+feature))
		}
	}
	return nil
}

// neededFeatures returns the features that a Node must declare to run the pod.
func neededFeatures(pod *corev1.Pod) []string {
	framework := nodedeclaredfeatures.DefaultFramework
	info := &nodedeclaredfeatures.PodInfo{Spec: &pod.Spec, Status: &pod.Status}
	// Neither call can fail: there is a version, and the framework knows its own features.
	needed, _ := framework.InferForPodScheduling(info, version.MajorMinor(1, kubelet.NewestMinor))
	names, _ := framework.Unmap(needed)
	return names
}

// checkReady stands for Admit in nodeshutdown/nodeshutdown_manager_linux.go. A Node that is shutting
// down is not ready, and rejects every pod.
func (n *Node) checkReady(*Pod) *Verdict {
	if n.snapshot.Object == nil {
		return nil
	}
	ready := conditionOf(n.snapshot.Object, corev1.NodeReady)
	if ready == "" || ready == corev1.ConditionTrue {
		return nil
	}
	return new(unknown("the Node is not ready"))
}

// checkAnythingIsKnown keeps a pod at which no manager looks from being admitted on no evidence at all: where the
// managers cannot be played, the Node and its pods are all that there is to go by.
func (n *Node) checkAnythingIsKnown(*Pod) *Verdict {
	if n.unknownReason != "" && (n.snapshot.Object == nil || n.snapshot.PodsUnknown) {
		return new(unknown(n.unknownReason))
	}
	return nil
}
