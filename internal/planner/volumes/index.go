package volumes

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/numascout/numascout/internal/cluster"
)

// Index is a cluster's claims, volumes, classes and CSI drivers.
type Index struct {
	*cluster.Objects
	// users has the active pods that mount each claim.
	users map[types.NamespacedName][]*cluster.Pod
	// byClass has the PersistentVolumes of each StorageClass, and capacities has its CSIStorageCapacities.
	byClass    map[string][]*corev1.PersistentVolume
	capacities map[string]*capacities
	// drivers has each that a CSIDriver or a CSINode names.
	drivers sets.Set[string]
	// mountsOn has the volumes of the active pods, and attachedTo those of the VolumeAttachments.
	mountsOn   map[driverOnNode][]mount
	attachedTo map[driverOnNode][]string
}

// NewIndex takes the objects, and the cluster for its pods.
func NewIndex(objects *cluster.Objects, source *cluster.Cluster) *Index {
	index := &Index{
		Objects:    objects,
		users:      map[types.NamespacedName][]*cluster.Pod{},
		byClass:    map[string][]*corev1.PersistentVolume{},
		capacities: map[string]*capacities{},
		drivers:    sets.New[string](),
		mountsOn:   map[driverOnNode][]mount{},
		attachedTo: map[driverOnNode][]string{},
	}
	byClaim := map[types.NamespacedName]*corev1.PersistentVolume{}
	for _, volume := range objects.Volumes {
		index.byClass[volume.Spec.StorageClassName] = append(index.byClass[volume.Spec.StorageClassName], volume)
		// A released volume still names its claim, and a new claim may have that name.
		if claim := volume.Spec.ClaimRef; claim != nil && volume.Status.Phase != corev1.VolumeReleased {
			byClaim[types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}] = volume
		}
	}
	for pod := range source.Pods {
		if pod.Template != nil && pod.Active() && pod.Node != "" {
			index.addMounts(pod, byClaim)
		}
	}
	index.addCSI()
	return index
}

func (index *Index) addCSI() {
	for _, driver := range index.CSIDrivers {
		index.drivers.Insert(driver.Name)
	}
	for _, node := range index.CSINodes {
		for _, driver := range node.Spec.Drivers {
			index.drivers.Insert(driver.Name)
		}
	}
	for _, object := range index.StorageCapacities {
		class := object.StorageClassName
		if index.capacities[class] == nil {
			index.capacities[class] = &capacities{byLabel: map[label][]*capacity{}}
		}
		index.capacities[class].add(object)
	}
	for _, attachment := range index.Attachments {
		// The scheduler passes over an attachment whose volume is gone.
		if volume := index.Volumes.Get("", ptr.Deref(attachment.Spec.Source.PersistentVolumeName, "")); volume != nil {
			at := driverOnNode{attachment.Spec.Attacher, attachment.Spec.NodeName}
			index.attachedTo[at] = append(index.attachedTo[at], volume.Name)
		}
	}
}

// View is an Index once some pods have ended. It is for one goroutine.
type View struct {
	*Index
	isGone        func(*cluster.Pod) bool
	attachedCache map[driverOnNode]sets.Set[string]
}

// Without takes the test for the pods that will have let go of their volumes.
func (index *Index) Without(isGone func(*cluster.Pod) bool) *View {
	return &View{Index: index, isGone: isGone, attachedCache: map[driverOnNode]sets.Set[string]{}}
}
