package volumes

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-helpers/storage/ephemeral"
	"k8s.io/utils/ptr"

	"github.com/numascout/numascout/internal/cluster"
)

// This file follows pkg/scheduler/framework/plugins/nodevolumelimits: a node needs a volume's CSI driver, and can attach
// only so many volumes of it.

// attachments is the volumes of one CSI driver that a pod needs attached.
type attachments struct {
	driver string
	// keepsPodsAway is set if the scheduler passes over a node that lacks the driver. By default it does not look.
	keepsPodsAway bool
	// own counts the volumes that are made for each pod.
	own int
	// named has the volumes that every such pod mounts. One that is not made yet goes by its claim's name.
	named sets.Set[string]
}

// driverOnNode is the key for what one driver has attached to one node.
type driverOnNode struct{ driver, node string }

// needAttachment takes an empty name for a volume that is made for each pod.
func (r *reading) needAttachment(driver, volume string) {
	if r.Lacks(cluster.PartAttachments) || !r.HasAll(cluster.PartCSIDrivers) || !r.HasAll(cluster.PartCSINodes) {
		r.noteUnreadCSI()
	}
	if !r.HasAll(cluster.PartCSINodes) {
		return
	}
	i := slices.IndexFunc(r.attachments, func(a *attachments) bool { return a.driver == driver })
	if i < 0 {
		need := &attachments{driver: driver, named: sets.New[string]()}
		if object := r.CSIDrivers.Get("", driver); object != nil {
			need.keepsPodsAway = ptr.Deref(object.Spec.PreventPodSchedulingIfMissing, false)
		}
		i = len(r.attachments)
		r.attachments = append(r.attachments, need)
	}
	if volume == "" {
		r.attachments[i].own++
	} else {
		r.attachments[i].named.Insert(volume)
	}
}

func (r *reading) noteUnreadCSI() {
	r.note(unreadVolumes, "it is not checked that a node can make and attach the volumes of %s, since not all of "+
		"the CSIDrivers, CSINodes, CSIStorageCapacities and VolumeAttachments were read", r.w.Title())
}

// driverOf returns the CSI driver that makes the class's volumes. It is empty for a provisioner that is no CSI driver.
func (index *Index) driverOf(class *storagev1.StorageClass) string {
	// No CSI driver has a slash in its name. In-tree plugins do, and so do provisioners such as rancher.io/local-path.
	if strings.Contains(class.Provisioner, "/") {
		return cluster.MigratedDriver(class.Provisioner)
	}
	// If no CSIDriver or CSINode has the name, it is taken for a CSI driver that is not installed yet. Only a
	// PersistentVolume of the class without a CSI source shows that the provisioner is of another kind.
	needsNoDriver := func(volume *corev1.PersistentVolume) bool { return volume.Spec.CSI == nil }
	if !index.drivers.Has(class.Provisioner) && slices.ContainsFunc(index.byClass[class.Name], needsNoDriver) {
		return ""
	}
	return class.Provisioner
}

// installedOn returns nil if the node lacks the driver.
func (index *Index) installedOn(at driverOnNode) *storagev1.CSINodeDriver {
	node := index.CSINodes.Get("", at.node)
	if node == nil {
		return nil
	}
	i := slices.IndexFunc(node.Spec.Drivers, func(driver storagev1.CSINodeDriver) bool { return driver.Name == at.driver })
	if i < 0 {
		return nil
	}
	return &node.Spec.Drivers[i]
}

// attachmentLimit is NoLimit for a driver that states none, or that the node lacks.
func (index *Index) attachmentLimit(at driverOnNode) int {
	installed := index.installedOn(at)
	if installed == nil || installed.Allocatable == nil {
		return NoLimit
	}
	return int(ptr.Deref(installed.Allocatable.Count, NoLimit))
}

// attached returns the volumes that stay attached: those of the node's pods that stay, and those that no pod explains,
// as after a detachment that has failed.
func (v *View) attached(at driverOnNode) sets.Set[string] {
	if known, isKnown := v.attachedCache[at]; isKnown {
		return known
	}
	staying, leaving := sets.New[string](), sets.New[string]()
	for _, mount := range v.mountsOn[at] {
		if v.isGone(mount.pod) {
			leaving.Insert(mount.volume)
		} else {
			staying.Insert(mount.volume)
		}
	}
	for _, volume := range v.attachedTo[at] {
		if !leaving.Has(volume) {
			staying.Insert(volume)
		}
	}
	v.attachedCache[at] = staying
	return staying
}

// podsOn returns how many such pods the driver allows on the node.
func (a *attachments) podsOn(v *View, node string) int {
	at := driverOnNode{a.driver, node}
	if a.keepsPodsAway && v.installedOn(at) == nil {
		return 0
	}
	limit := v.attachmentLimit(at)
	if limit == NoLimit {
		return NoLimit
	}
	attached := v.attached(at)
	unattached := a.named.Difference(attached).Len()
	free := limit - len(attached) - unattached
	switch {
	case a.own > 0:
		return max(free, 0) / a.own
	case free < 0 && unattached > 0:
		return 0
	default:
		return NoLimit
	}
}

// MissingDriver names a CSI driver that the pod needs and the node lacks. It is empty if there is none.
func (r *Rule) MissingDriver(node string) string {
	for _, need := range r.attachments {
		if r.view.installedOn(driverOnNode{need.driver, node}) == nil {
			return need.driver
		}
	}
	return ""
}

// mount is a volume that a pod on a node has.
type mount struct {
	pod    *cluster.Pod
	volume string
}

// addMounts takes the bound volumes by their claims. The claims themselves are read only for the workloads' namespaces.
func (index *Index) addMounts(pod *cluster.Pod, byClaim map[types.NamespacedName]*corev1.PersistentVolume) {
	for _, source := range pod.Template.Spec.Volumes {
		claim := types.NamespacedName{Namespace: pod.Ref.Namespace}
		switch {
		case source.PersistentVolumeClaim != nil:
			claim.Name = source.PersistentVolumeClaim.ClaimName
			index.users[claim] = append(index.users[claim], pod)
		case source.Ephemeral != nil:
			claim.Name = ephemeral.VolumeClaimName(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: pod.Ref.Name}}, &source)
		}
		if volume := byClaim[claim]; volume != nil && volume.Spec.CSI != nil {
			at := driverOnNode{volume.Spec.CSI.Driver, pod.Node}
			index.mountsOn[at] = append(index.mountsOn[at], mount{pod, volume.Name})
		}
	}
}
