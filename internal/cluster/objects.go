package cluster

import (
	"cmp"
	"reflect"
	"slices"
	"sort"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/numascout/numascout/internal/documents"
)

// Object is one of Kubernetes' own objects.
type Object interface {
	metav1.Object
	apiruntime.Object
}

// Objects is the trimmed objects of every kind but Nodes, pods and CustomNodeResources.
type Objects struct {
	// Missing is the parts that could not be read, or not completely.
	Missing []Part
	// IsLive is set if the objects were listed from a server just now. An empty list is then a fact about the cluster.
	IsLive bool

	Quotas          List[*corev1.ResourceQuota]
	LimitRanges     List[*corev1.LimitRange]
	PDBs            List[*policyv1.PodDisruptionBudget]
	PriorityClasses List[*schedulingv1.PriorityClass]
	RuntimeClasses  List[*nodev1.RuntimeClass]
	DeviceClasses   List[*resourcev1.DeviceClass]
	Namespaces      List[*corev1.Namespace]
	Claims          List[*corev1.PersistentVolumeClaim]
	Volumes         List[*corev1.PersistentVolume]
	StorageClasses  List[*storagev1.StorageClass]

	CSIDrivers        List[*storagev1.CSIDriver]
	CSINodes          List[*storagev1.CSINode]
	StorageCapacities List[*storagev1.CSIStorageCapacity]
	Attachments       List[*storagev1.VolumeAttachment]

	ResourceSlices List[*resourcev1.ResourceSlice]
	ResourceClaims List[*resourcev1.ResourceClaim]
	ClaimTemplates List[*resourcev1.ResourceClaimTemplate]
	TaintRules     List[*resourcev1.DeviceTaintRule]
}

// Kind is one of the kinds in Objects.
type Kind struct {
	schema.GroupVersionKind
	Part       Part
	Namespaced bool
}

// tables is the one list of the kinds in Objects.
func (o *Objects) tables() []table {
	const namespaced, clusterWide = true, false
	core, storage, dra := corev1.SchemeGroupVersion, storagev1.SchemeGroupVersion, resourcev1.SchemeGroupVersion
	return []table{
		tableOf(&o.Quotas, trimQuota, core, PartQuotas, namespaced),
		tableOf(&o.PriorityClasses, trimPriorityClass, schedulingv1.SchemeGroupVersion, PartPriorityClasses, clusterWide),
		tableOf(&o.RuntimeClasses, trimRuntimeClass, nodev1.SchemeGroupVersion, PartRuntimeClasses, clusterWide),
		tableOf(&o.DeviceClasses, trimDeviceClass, dra, PartDeviceClasses, clusterWide),
		tableOf(&o.LimitRanges, trimLimitRange, core, PartLimitRanges, namespaced),
		tableOf(&o.PDBs, trimPDB, policyv1.SchemeGroupVersion, PartPDBs, namespaced),
		tableOf(&o.Namespaces, trimNamespace, core, PartNamespaces, clusterWide),
		tableOf(&o.Claims, trimClaim, core, PartClaims, namespaced),
		tableOf(&o.Volumes, trimVolume, core, PartVolumes, clusterWide),
		tableOf(&o.StorageClasses, trimStorageClass, storage, PartStorageClasses, clusterWide),
		tableOf(&o.CSIDrivers, trimCSIDriver, storage, PartCSIDrivers, clusterWide),
		tableOf(&o.CSINodes, trimCSINode, storage, PartCSINodes, clusterWide),
		tableOf(&o.StorageCapacities, trimStorageCapacity, storage, PartStorageCapacities, namespaced),
		tableOf(&o.Attachments, trimAttachment, storage, PartAttachments, clusterWide),
		tableOf(&o.ResourceSlices, trimResourceSlice, dra, PartResourceSlices, clusterWide),
		tableOf(&o.ResourceClaims, trimResourceClaim, dra, PartResourceClaims, namespaced),
		tableOf(&o.ClaimTemplates, trimClaimTemplate, dra, PartClaimTemplates, namespaced),
		tableOf(&o.TaintRules, trimTaintRule, dra, PartTaintRules, clusterWide),
	}
}

// Kinds returns the kinds that Objects holds.
func Kinds() (kinds []Kind) {
	for _, t := range new(Objects).tables() {
		kinds = append(kinds, t.kind())
	}
	return kinds
}

// Decode returns an object of one of the Kinds, or nil if the document has another kind.
func Decode(document documents.Object) (Object, error) {
	if isEarlySlice(document) {
		return nil, nil
	}
	for _, t := range new(Objects).tables() {
		if kind := t.kind(); kind.Group == document.Group() && kind.Kind == document.Kind {
			return t.decode(document)
		}
	}
	return nil, nil
}

// Lacks reports whether the part is missing, wholly or partly.
func (o *Objects) Lacks(part Part) bool { return slices.Contains(o.Missing, part) }

// HasAll reports whether an object of the part that is not here is sure not to exist. Files that hold no object of a
// kind say nothing of it.
func (o *Objects) HasAll(part Part) bool { return !o.Lacks(part) && (o.IsLive || len(o.Of(part)) > 0) }

// ClassNameOf returns the name of the claim's StorageClass. It is empty for a claim that has none.
func (o *Objects) ClassNameOf(claim *corev1.PersistentVolumeClaimSpec) string {
	if claim.StorageClassName != nil {
		return *claim.StorageClassName
	}
	var newest *storagev1.StorageClass
	for _, class := range o.StorageClasses {
		isNewer := newest == nil || class.CreationTimestamp.After(newest.CreationTimestamp.Time)
		if class.Annotations[DefaultClassAnnotation] != "" && isNewer {
			newest = class
		}
	}
	if newest == nil {
		return ""
	}
	return newest.Name
}

// Of returns the objects of one part.
func (o *Objects) Of(part Part) []Object {
	for _, t := range o.tables() {
		if t.kind().Part == part {
			return t.all()
		}
	}
	return nil
}

// With returns the objects once more have been applied. Each replaces an earlier one of its kind and name.
func (o Objects) With(more ...Object) Objects {
	for _, t := range o.tables() {
		t.add(more)
	}
	return o
}

// List is the objects of one kind, sorted by namespace and name.
type List[T Object] []T

// In returns the objects of one namespace.
func (l List[T]) In(namespace string) List[T] {
	first := sort.Search(len(l), func(i int) bool { return l[i].GetNamespace() >= namespace })
	end := sort.Search(len(l), func(i int) bool { return l[i].GetNamespace() > namespace })
	return l[first:end]
}

// Get returns nil if there is no such object. The namespace is empty for a kind that has none.
func (l List[T]) Get(namespace, name string) (object T) {
	l = l.In(namespace)
	i, found := slices.BinarySearchFunc(l, name, func(o T, name string) int { return cmp.Compare(o.GetName(), name) })
	if found {
		return l[i]
	}
	return object
}

// table is a List, whatever its kind.
type table interface {
	kind() Kind
	decode(documents.Object) (Object, error)
	// add passes over the objects of other kinds.
	add([]Object)
	all() []Object
}

// pointerTo is the Object that points to a T.
type pointerTo[T any] interface {
	*T
	Object
}

type typedTable[T any, P pointerTo[T]] struct {
	Kind
	list *List[P]
	// trim returns a new object, without a name.
	trim func(P) P
}

func tableOf[T any, P pointerTo[T]](list *List[P], trim func(P) P, api schema.GroupVersion, part Part, namespaced bool) table {
	return typedTable[T, P]{Kind{api.WithKind(reflect.TypeFor[T]().Name()), part, namespaced}, list, trim}
}

func (t typedTable[T, P]) kind() Kind { return t.Kind }

func (t typedTable[T, P]) decode(document documents.Object) (Object, error) {
	object, err := documents.Decode[T](document)
	if err != nil {
		return nil, err
	}
	return P(object), nil
}

func (t typedTable[T, P]) add(objects []Object) {
	var added List[P]
	for _, object := range slices.Backward(objects) {
		whole, isOfKind := object.(P)
		if !isOfKind {
			continue
		}
		trimmed := t.trim(whole)
		trimmed.SetName(whole.GetName())
		if t.Namespaced {
			trimmed.SetNamespace(cmp.Or(whole.GetNamespace(), metav1.NamespaceDefault))
		}
		added = append(added, trimmed)
	}
	if added == nil {
		return
	}
	byName := func(a, b P) int {
		return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
	}
	// The latest object of each name comes first, and so is the one that is kept.
	added = append(added, *t.list...)
	slices.SortStableFunc(added, byName)
	*t.list = slices.CompactFunc(added, func(a, b P) bool { return byName(a, b) == 0 })
}

func (t typedTable[T, P]) all() []Object {
	objects := make([]Object, len(*t.list))
	for i, object := range *t.list {
		objects[i] = object
	}
	return objects
}
