// Package volumes says to which nodes a pod's volumes tie it.
//
// It models the filters VolumeBinding, VolumeZone, VolumeRestrictions and NodeVolumeLimits of kube-scheduler.
package volumes

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/types"
	volumehelper "k8s.io/component-helpers/storage/volume"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/workload"
	"github.com/numascout/numascout/internal/workload/kinds"
)

// The scheduler's names for its filters.
const (
	Binding = "VolumeBinding"
	Zone    = "VolumeZone"
	Limits  = "NodeVolumeLimits"
)

// unreadVolumes is what a user gives to --accept for objects about volumes that could not be read.
const unreadVolumes = "volumes"

// NoLimit is more pods than any node takes.
const NoLimit = math.MaxInt32

// Rule is what one pod's volumes ask of a node. The zero value asks nothing.
type Rule struct {
	// Key is equal for two pods of one workload whose volumes ask the same.
	Key string
	// IsBound is set if the pod has a claim of its own that is bound, so that no other replica is like it.
	IsBound bool
	// Tie says, in words, what keeps the pod to some nodes.
	Tie string
	// NewClaims is what the claims that are created with the pod take of a ResourceQuota.
	NewClaims corev1.ResourceList
	Unchecked []kinds.Unchecked

	checks []check
	// supplies has an entry for each claim that has to find one of the volumes that exist.
	supplies    []*supply
	attachments []*attachments
	spaces      []*space
	// surges is set if a rollout starts new pods while the old ones have their volumes.
	surges bool
	view   *View
}

// check names the filter that keeps the pod off a node, or is empty.
type check func(*corev1.Node) (filter string)

// LimitOn returns how many such pods the volumes allow on the node. If none, it names the scheduler's filter.
// The node is nil where it could not be read.
func (r *Rule) LimitOn(node *corev1.Node) (most int, filter string) {
	if node == nil {
		return NoLimit, ""
	}
	for _, check := range r.checks {
		if filter := check(node); filter != "" {
			return 0, filter
		}
	}
	most = NoLimit
	for _, supply := range r.supplies {
		most = min(most, supply.countOn(node))
	}
	for _, need := range r.spaces {
		most = min(most, need.podsOn(node))
	}
	if most == 0 {
		return 0, Binding
	}
	for _, need := range r.attachments {
		most = min(most, need.podsOn(r.view, node.Name))
	}
	if most == 0 {
		return 0, Limits
	}
	return most, ""
}

// reading is the work on one pod.
type reading struct {
	*View
	Rule
	w *workload.Workload
}

// RuleOf takes the index of a StatefulSet's pod, or -1 for a pod whose claims are all new.
func (v *View) RuleOf(w *workload.Workload, pod int) Rule {
	r := &reading{View: v, w: w, Rule: Rule{NewClaims: corev1.ResourceList{}, view: v}}
	r.surges = w.Strategy != nil && !w.Unchanged && w.Rolling().MaxSurge > 0
	for _, template := range w.ClaimTemplates {
		claim := ownClaim(v.Objects, w, &template, pod)
		if claim == nil {
			r.addNewClaim(&template.Spec)
			continue
		}
		r.Key += claim.Name
		r.IsBound = true
		r.addClaim(claim, false)
	}
	for _, volume := range cluster.TrimVolumes(w.Spec().Volumes) {
		// A claim template takes the place of a volume of its name.
		isReplaced := slices.ContainsFunc(w.ClaimTemplates, func(c corev1.PersistentVolumeClaim) bool { return c.Name == volume.Name })
		switch {
		case isReplaced:
		case volume.Ephemeral != nil:
			r.addNewClaim(&volume.Ephemeral.VolumeClaimTemplate.Spec)
		case volume.PersistentVolumeClaim != nil:
			r.addNamedClaim(volume.PersistentVolumeClaim.ClaimName)
		}
	}
	if len(r.attachments) > 0 {
		r.Tie = cmp.Or(r.Tie, fmt.Sprintf("a node can attach only so many volumes of %s", r.attachments[0].driver))
	}
	return r.Rule
}

// HasOwnClaims reports whether a PersistentVolumeClaim of the StatefulSet's pod exists already. The pods that have none
// all get the same Rule.
func HasOwnClaims(objects *cluster.Objects, w *workload.Workload, pod int) bool {
	return slices.ContainsFunc(w.ClaimTemplates, func(template corev1.PersistentVolumeClaim) bool {
		return ownClaim(objects, w, &template, pod) != nil
	})
}

// ownClaim returns nil if the claim has yet to be created.
func ownClaim(
	objects *cluster.Objects,
	w *workload.Workload,
	template *corev1.PersistentVolumeClaim,
	pod int,
) *corev1.PersistentVolumeClaim {
	if pod < 0 || w.Ordinals == nil {
		return nil
	}
	return objects.Claims.Get(w.Namespace, template.Name+"-"+w.PodName(pod))
}

func (r *reading) note(name, format string, args ...any) {
	r.Unchecked = append(r.Unchecked, kinds.Unchecked{Name: name, Remark: fmt.Sprintf(format, args...)})
}

func (r *reading) addNamedClaim(name string) {
	claim := r.Claims.Get(r.w.Namespace, name)
	accept := "persistentvolumeclaim/" + name
	switch {
	case name == "":
		r.note(unreadVolumes, "the volumes of %s are not checked, and may tie it to some nodes", r.w.Title())
		return
	case claim == nil && r.HasAll(cluster.PartClaims):
		r.note(accept, "%s waits for the claim %.100q, which is neither in the cluster nor in the manifest", r.w.Title(), name)
		return
	case claim == nil:
		r.note(accept, "the claim %.100q of %s was not read, and may tie it to some nodes", name, r.w.Title())
		return
	}
	others := slices.DeleteFunc(slices.Clone(r.users[types.NamespacedName{Namespace: r.w.Namespace, Name: name}]), r.isGone)
	isShared := len(others)+r.w.Replicas > 1 || r.startsBesideOldPod(name)
	r.addClaim(claim, isShared)
}

// startsBesideOldPod reports whether the workload's rollout needs a new pod to run while an old one has the claim.
func (r *reading) startsBesideOldPod(claim string) bool {
	w := r.w
	users := r.users[types.NamespacedName{Namespace: w.Namespace, Name: claim}]
	return w.Strategy != nil && !w.Unchanged && w.Rolling().MaxUnavailable == 0 && slices.ContainsFunc(users, w.Replaces)
}

// addClaim is for a claim that exists, or that the manifest has. isShared is set if several pods mount it at once.
func (r *reading) addClaim(claim *corev1.PersistentVolumeClaim, isShared bool) {
	accept := "persistentvolumeclaim/" + claim.Name
	volume := r.Volumes.Get("", claim.Spec.VolumeName)
	isLocal := false
	switch selected := claim.Annotations[volumehelper.AnnSelectedNode]; {
	case volume != nil:
		isLocal = len(hostsOf(volume)) == 1
		r.addVolume(volume, fmt.Sprintf("the volume of the claim %s", claim.Name))
	case claim.Spec.VolumeName != "":
		r.note(accept, "the volume of the claim %q was not read, and may tie %s to some nodes", claim.Name, r.w.Title())
	case selected != "":
		r.addDriverOf(&claim.Spec, claim.Name)
		r.Tie = fmt.Sprintf("the volume of the claim %s is being made for %s", claim.Name, selected)
		r.require(Binding, func(node *corev1.Node) bool { return node.Name == selected })
		if class := r.StorageClasses.Get("", r.ClassNameOf(&claim.Spec)); class != nil {
			r.addClassOfSelected(&claim.Spec, class)
		}
	default:
		r.addUnbound(&claim.Spec, true)
		r.addDriverOf(&claim.Spec, claim.Name)
	}
	modes := claim.Spec.AccessModes
	isForManyNodes := slices.Contains(modes, corev1.ReadWriteMany) || slices.Contains(modes, corev1.ReadOnlyMany)
	switch {
	case isShared && slices.Contains(modes, corev1.ReadWriteOncePod):
		r.note(accept, "only one pod at a time can mount the claim %q, and %s needs it beside another", claim.Name, r.w.Title())
	case isShared && !isForManyNodes && !isLocal:
		r.note(accept, "only one node at a time can mount the claim %q, and the pods that share it may go to several", claim.Name)
	}
}

// addClassOfSelected is for a volume that is being made. The scheduler checks again that its node can have it.
func (r *reading) addClassOfSelected(claim *corev1.PersistentVolumeClaimSpec, class *storagev1.StorageClass) {
	if len(class.AllowedTopologies) > 0 {
		r.require(Binding, matcherOf(selectorOf(class.AllowedTopologies)))
	}
	r.needSpace(claim, class, true)
}

func (r *reading) require(filter string, passes func(*corev1.Node) bool) {
	r.checks = append(r.checks, func(node *corev1.Node) string {
		if passes(node) {
			return ""
		}
		return filter
	})
}

func (r *reading) addVolume(volume *corev1.PersistentVolume, subject string) {
	if volume.Spec.CSI != nil {
		r.needAttachment(volume.Spec.CSI.Driver, volume.Name)
	}
	if required := requiredOf(volume); required != nil {
		r.Tie = subject + " can be reached from only some nodes"
		if hosts := hostsOf(volume); len(hosts) == 1 {
			r.Tie = subject + " is on " + hosts[0]
		}
		r.require(Binding, matcherOf(required))
	}
	if hasZoneLabels(volume.Labels) {
		r.Tie = cmp.Or(r.Tie, subject+" is in one zone")
		r.require(Zone, func(node *corev1.Node) bool { return isInZonesOf(volume, node) })
	}
}

func (r *reading) addNewClaim(claim *corev1.PersistentVolumeClaimSpec) {
	workload.AddUse(r.NewClaims, workload.QuotaUseOfClaim(claim, r.ClassNameOf(claim)), 1)
	r.addUnbound(claim, false)
	r.addDriverOf(claim, "")
}

// addDriverOf is for a claim that has no volume yet. Its name is empty if each pod gets such a claim.
func (r *reading) addDriverOf(claim *corev1.PersistentVolumeClaimSpec, name string) {
	class := r.StorageClasses.Get("", r.ClassNameOf(claim))
	if class == nil || class.Provisioner == volumehelper.NotSupportedProvisioner {
		return
	}
	// The slash keeps it apart from the names of volumes.
	if name != "" {
		name = r.w.Namespace + "/" + name
	}
	if driver := r.driverOf(class); driver != "" {
		r.needAttachment(driver, name)
	}
}

// addUnbound is for a claim that has no volume yet. isOne is set if all the replicas have the same claim.
func (r *reading) addUnbound(claim *corev1.PersistentVolumeClaimSpec, isOne bool) {
	name := r.ClassNameOf(claim)
	class := r.StorageClasses.Get("", name)
	accept := strings.TrimSuffix("storageclass/"+name, "/")
	switch {
	case class == nil && name == "" && r.HasAll(cluster.PartStorageClasses):
		r.note(accept, "a claim of %s has no StorageClass, so it waits for a volume that someone makes for it", r.w.Title())
	case class == nil && r.HasAll(cluster.PartStorageClasses):
		r.note(accept, "a claim of %s names the StorageClass %.100q, which the cluster does not have", r.w.Title(), name)
	case class == nil:
		r.note(accept, "the StorageClass of a claim of %s was not read, and may tie it to some nodes", r.w.Title())
	case *class.VolumeBindingMode == storagev1.VolumeBindingImmediate:
		if r.makesVolumesForSomeNodes(class) {
			r.note(accept, "the StorageClass %q binds a volume before its pod has a node, and so may tie %s to nodes without room",
				name, r.w.Title())
		}
	case class.Provisioner == volumehelper.NotSupportedProvisioner:
		r.Tie = fmt.Sprintf("only some nodes have a free volume of the StorageClass %s", name)
		r.supplies = append(r.supplies, r.supplyOf(claim, name, isOne))
	case len(class.AllowedTopologies) > 0:
		r.Tie = fmt.Sprintf("the StorageClass %s allows only some nodes", name)
		supply := r.supplyOf(claim, name, isOne)
		isAllowed := matcherOf(selectorOf(class.AllowedTopologies))
		// A volume that exists is taken before one is made.
		r.require(Binding, func(node *corev1.Node) bool { return isAllowed(node) || supply.countOn(node) > 0 })
		r.needSpace(claim, class, isOne)
	default:
		r.needSpace(claim, class, isOne)
	}
}

func (r *reading) makesVolumesForSomeNodes(class *storagev1.StorageClass) bool {
	isTied := func(volume *corev1.PersistentVolume) bool {
		return requiredOf(volume) != nil || hasZoneLabels(volume.Labels)
	}
	isStatic := class.Provisioner == volumehelper.NotSupportedProvisioner
	return isStatic || len(class.AllowedTopologies) > 0 || slices.ContainsFunc(r.byClass[class.Name], isTied)
}
