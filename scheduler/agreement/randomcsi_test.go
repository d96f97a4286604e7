package agreement

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	judge "github.com/numascout/numascout/test/agreement"
)

// csi is the objects of one CSI driver.
type csi struct {
	drivers     []*storagev1.CSIDriver
	csiNodes    []*storagev1.CSINode
	capacities  []*storagev1.CSIStorageCapacity
	attachments []*storagev1.VolumeAttachment
}

func storageKind(kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: storagev1.SchemeGroupVersion.String(), Kind: kind}
}

// addCSI installs the driver, and gives some of its attachments to other pods, and to none.
func (g *generator) addCSI() {
	g.drivers = append(g.drivers, &storagev1.CSIDriver{
		TypeMeta:   storageKind("CSIDriver"),
		ObjectMeta: metav1.ObjectMeta{Name: driver},
		Spec:       storagev1.CSIDriverSpec{StorageCapacity: new(g.Percent(60)), PreventPodSchedulingIfMissing: new(g.Percent(50))},
	})
	for _, host := range g.hosts {
		node := &storagev1.CSINode{TypeMeta: storageKind("CSINode"), ObjectMeta: metav1.ObjectMeta{Name: host.Node.Name}}
		installed := storagev1.CSINodeDriver{Name: driver, NodeID: node.Name}
		if g.Percent(75) {
			installed.Allocatable = &storagev1.VolumeNodeResources{Count: new(int32(g.Between(1, 3)))}
		}
		if g.Percent(92) {
			node.Spec.Drivers = append(node.Spec.Drivers, installed)
		}
		g.csiNodes = append(g.csiNodes, node)
	}
	for _, class := range g.classes {
		for range g.Between(1, 4) {
			g.capacities = append(g.capacities, g.capacity(class.Name))
		}
	}
	for i := range g.Between(0, 6) {
		g.addAttachedVolume(fmt.Sprint("other-", i))
	}
}

func (g *generator) capacity(class string) *storagev1.CSIStorageCapacity {
	size := func() *resource.Quantity { return new(resource.MustParse(g.pick("1023Mi", "1Gi", "5Gi", "5Gi"))) }
	capacity := &storagev1.CSIStorageCapacity{
		TypeMeta:         storageKind("CSIStorageCapacity"),
		ObjectMeta:       metav1.ObjectMeta{Namespace: "storage", Name: fmt.Sprint("capacity-", len(g.capacities))},
		StorageClassName: class,
		NodeTopology:     g.selector(zoneKey, zones()...),
	}
	if g.Percent(40) {
		capacity.NodeTopology = &metav1.LabelSelector{MatchLabels: g.someLabels(30, zoneKey, zones()...)}
		capacity.NodeTopology.MatchLabels[corev1.LabelHostname] = g.nodeName()
	}
	if g.Percent(85) {
		capacity.Capacity = size()
	}
	// No driver can make a volume that is larger than all that it has.
	if largest := size(); g.Percent(30) && (capacity.Capacity == nil || largest.Cmp(*capacity.Capacity) <= 0) {
		capacity.MaximumVolumeSize = largest
	}
	return capacity
}

func (g *generator) addAttachedVolume(name string) {
	node, namespace := g.nodeName(), g.pick(namespaces()...)
	if len(g.pods) > 0 && g.Percent(70) {
		// The plugin rightly takes a terminating pod to let go of its volumes, which the scheduler sees only later.
		if user := judge.Pick(g.Dice, g.pods...); user.DeletionTimestamp == nil {
			node, namespace = user.Spec.NodeName, user.Namespace
			user.Spec.Volumes = append(user.Spec.Volumes, volumeOfClaim(name))
		}
	}
	claim := g.addClaim(name, namespace)
	g.bind(claim)
	if g.Percent(70) {
		source := storagev1.VolumeAttachmentSource{PersistentVolumeName: &claim.Spec.VolumeName}
		g.attachments = append(g.attachments, &storagev1.VolumeAttachment{
			TypeMeta:   storageKind("VolumeAttachment"),
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec:       storagev1.VolumeAttachmentSpec{Attacher: driver, NodeName: node, Source: source},
		})
	}
}

// lacksDriver reports whether the node's CSINode lists no driver.
func (c *csi) lacksDriver(node string) bool {
	for _, csiNode := range c.csiNodes {
		if csiNode.Name == node {
			return len(csiNode.Spec.Drivers) == 0
		}
	}
	return false
}
