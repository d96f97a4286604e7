package cluster

import (
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	csitranslation "k8s.io/csi-translation-lib"
)

// This file says which fields of CSI's kinds are kept.

// CSIParts returns the kinds that say where a CSI volume can be made and attached.
func CSIParts() []Part {
	return []Part{PartCSIDrivers, PartCSINodes, PartStorageCapacities, PartAttachments}
}

// MigratedDriver returns the CSI driver that does the work of an in-tree plugin, such as kubernetes.io/aws-ebs.
// It is empty for any other name.
func MigratedDriver(plugin string) string {
	driver, _ := csitranslation.New().GetCSINameFromInTreeName(plugin) // the only error is for another name
	return driver
}

// trimCSISource keeps only the driver, which it also names for a volume of an in-tree plugin.
func trimCSISource(volume *corev1.PersistentVolume) *corev1.CSIPersistentVolumeSource {
	if volume.Spec.CSI != nil {
		return &corev1.CSIPersistentVolumeSource{Driver: volume.Spec.CSI.Driver}
	}
	plugin, err := csitranslation.New().GetInTreePluginNameFromSpec(volume, nil)
	if err != nil {
		return nil
	}
	return &corev1.CSIPersistentVolumeSource{Driver: MigratedDriver(plugin)}
}

func trimCSIDriver(driver *storagev1.CSIDriver) *storagev1.CSIDriver {
	return &storagev1.CSIDriver{Spec: storagev1.CSIDriverSpec{
		StorageCapacity:               driver.Spec.StorageCapacity,
		PreventPodSchedulingIfMissing: driver.Spec.PreventPodSchedulingIfMissing,
	}}
}

func trimCSINode(node *storagev1.CSINode) *storagev1.CSINode {
	trimmed := &storagev1.CSINode{}
	for _, driver := range node.Spec.Drivers {
		trimmed.Spec.Drivers = append(trimmed.Spec.Drivers, storagev1.CSINodeDriver{Name: driver.Name, Allocatable: driver.Allocatable})
	}
	return trimmed
}

func trimStorageCapacity(capacity *storagev1.CSIStorageCapacity) *storagev1.CSIStorageCapacity {
	return &storagev1.CSIStorageCapacity{
		NodeTopology:      capacity.NodeTopology,
		StorageClassName:  capacity.StorageClassName,
		Capacity:          capacity.Capacity,
		MaximumVolumeSize: capacity.MaximumVolumeSize,
	}
}

func trimAttachment(attachment *storagev1.VolumeAttachment) *storagev1.VolumeAttachment {
	return &storagev1.VolumeAttachment{Spec: storagev1.VolumeAttachmentSpec{
		Attacher: attachment.Spec.Attacher,
		NodeName: attachment.Spec.NodeName,
		Source:   storagev1.VolumeAttachmentSource{PersistentVolumeName: attachment.Spec.Source.PersistentVolumeName},
	}}
}
