package devices

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/placement/dra"
	"github.com/numascout/numascout/internal/workload"
	"github.com/numascout/numascout/kubelet"
)

// Wanted is what each pod of a workload asks of DRA. It never changes.
type Wanted struct {
	// Named has the claims that the pods name themselves, and so share.
	Named []Named
	// MayBeAttached is set if a pod could be given a device that several nodes reach.
	MayBeAttached bool
	// RemoteDevices is how our scheduler is set. It matters only where Allocate is given a home.
	RemoteDevices cluster.RemoteDevices

	index   *Index
	pod     *corev1.Pod
	classOf dra.ClassResolver
	// claims has one for each of the pod's spec.resourceClaims. Only one of Named has a name.
	claims  []*resourcev1.ResourceClaim
	request *dra.Request
	// selections has one for each request, or choice in a request, that is yet to be allocated.
	selections []selection
	// refusal says why no node can give the pod its devices, and doubt why that is not known.
	refusal, doubt string
}

// Named is a claim that a pod names.
type Named struct {
	ClaimName
	// IsOpen is set if it is yet to be allocated. WasHeld is set too if that is because its pods are taken to have ended.
	IsOpen, WasHeld bool
	// Users counts the pods that have it already.
	Users int
}

// WantedBy returns nil for a workload that asks nothing of DRA. isGone is true of the pods that are taken to have ended.
func (index *Index) WantedBy(w *workload.Workload, isGone func(kubelet.PodName) bool) *Wanted {
	if len(w.Spec().ResourceClaims)+len(index.objects.DeviceClasses) == 0 {
		return nil
	}
	wanted := &Wanted{index: index, pod: w.Created().DeepCopy(), doubt: index.whatIsUnread()}
	kubelet.SetDefaultRequests(wanted.pod)
	isBound := w.Spec().NodeName != ""
	if !isBound {
		wanted.classOf = index.served.GetDeviceClass
	}
	for _, entry := range w.Spec().ResourceClaims {
		wanted.addClaim(w, entry, isGone)
	}
	wanted.request = index.allocator.NewRequest(wanted.pod, wanted.claims, wanted.classOf)
	if wanted.request == nil {
		return nil
	}
	// A Node that offers nothing needs the claim for every extended resource.
	for _, claim := range wanted.request.ClaimsOn(&corev1.Node{}) {
		wanted.addSelections(claim)
		if isBound {
			wanted.refuse("only a scheduler allocates a claim, and the pod names its node")
		}
	}
	wanted.MayBeAttached = slices.ContainsFunc(index.attached, wanted.selects)
	return wanted
}

// refuse keeps the first cause. A doubt outranks it, since what was not read could lift the refusal.
func (w *Wanted) refuse(cause string) { w.refusal = cmp.Or(w.refusal, cause) }

func (w *Wanted) addClaim(of *workload.Workload, entry corev1.PodResourceClaim, isGone func(kubelet.PodName) bool) {
	namespace := cmp.Or(of.Namespace, metav1.NamespaceDefault)
	claim := &resourcev1.ResourceClaim{}
	w.claims = append(w.claims, claim)
	missing := func(kind, name string) {
		if len(w.index.objects.DeviceClasses) == 0 {
			w.refuse("the pod has a claim, and the cluster has no DeviceClass")
			return
		}
		// An operator may yet create it.
		w.doubt = cmp.Or(w.doubt, fmt.Sprintf("the pod waits for the %s %s/%.253s, which was not found", kind, namespace, name))
	}
	var own *resourcev1.ResourceClaim
	if of.Pending != "" {
		own = w.index.generated()[podEntry{kubelet.PodName{Namespace: namespace, Name: of.Pending}, entry.Name}]
	}
	switch {
	case own != nil:
		// The template may have changed since, or be gone.
		claim.Spec, claim.Status = own.Spec, own.Status
	case entry.ResourceClaimTemplateName != nil:
		if template := w.index.objects.ClaimTemplates.Get(namespace, *entry.ResourceClaimTemplateName); template != nil {
			claim.Spec = template.Spec.Spec
		} else if w.index.source.Lacks(cluster.PartClaimTemplates) {
			w.doubt = cmp.Or(w.doubt, "the ResourceClaimTemplates were not read")
		} else {
			missing("ResourceClaimTemplate", *entry.ResourceClaimTemplateName)
		}
	case entry.ResourceClaimName != nil:
		if stored := w.index.objects.ResourceClaims.Get(namespace, *entry.ResourceClaimName); stored != nil {
			*claim = *stored
			w.addNamed(claim, isGone)
		} else {
			missing("ResourceClaim", *entry.ResourceClaimName)
		}
	default:
		w.refuse(fmt.Sprintf("the pod's claim %.63q names neither a ResourceClaim nor a template", entry.Name))
	}
}

func (w *Wanted) addNamed(claim *resourcev1.ResourceClaim, isGone func(kubelet.PodName) bool) {
	named := Named{ClaimName: nameOf(claim), Users: len(slices.DeleteFunc(usersOf(claim), isGone))}
	if claim.Status.Allocation != nil && len(claim.Status.ReservedFor) > 0 && named.Users == 0 {
		named.WasHeld = true
		claim.Status = resourcev1.ResourceClaimStatus{}
	}
	named.IsOpen = claim.Status.Allocation == nil
	w.Named = append(w.Named, named)
	if claim.DeletionTimestamp != nil {
		w.refuse(fmt.Sprintf("the ResourceClaim %s is being deleted", named.ClaimName))
	}
}

func (w *Wanted) addSelections(claim *resourcev1.ResourceClaim) {
	add := func(name string, selectors []resourcev1.DeviceSelector, tolerations []resourcev1.DeviceToleration) {
		class := w.index.objects.DeviceClasses.Get("", name)
		if class == nil {
			w.refuse(fmt.Sprintf("there is no DeviceClass %.253q", name))
			return
		}
		w.selections = append(w.selections, selection{name, slices.Concat(class.Spec.Selectors, selectors), tolerations})
	}
	for _, request := range claim.Spec.Devices.Requests {
		if exactly := request.Exactly; exactly != nil {
			add(exactly.DeviceClassName, exactly.Selectors, exactly.Tolerations)
		} else if len(request.FirstAvailable) == 0 {
			w.doubt = cmp.Or(w.doubt, fmt.Sprintf("the request %.63q has neither exactly nor firstAvailable", request.Name))
		}
		for _, choice := range request.FirstAvailable {
			add(choice.DeviceClassName, choice.Selectors, choice.Tolerations)
		}
	}
}

func (w *Wanted) selects(d device) bool {
	return slices.ContainsFunc(w.selections, func(s selection) bool { return w.index.selects(s, d) })
}

// IsNeededOn is false for a pod that only has extended resources, on a node that offers them itself or is not known.
func (w *Wanted) IsNeededOn(n *Node) bool {
	return w != nil && (len(w.claims) > 0 || n.object != nil && w.request.HasDevicesOn(n.object))
}

// Classes names the DeviceClasses that the pod asks for, and is sorted.
func (w *Wanted) Classes() []string {
	names := map[string]bool{}
	for _, s := range w.selections {
		names[s.class] = true
	}
	return slices.Sorted(maps.Keys(names))
}

// HasEqualDevices reports whether it cannot matter to later replicas which of the node's devices one is given.
func (w *Wanted) HasEqualDevices(n *Node) bool {
	if w.doubt != "" || len(w.selections) > 1 {
		return false
	}
	isConstrained := func(claim *resourcev1.ResourceClaim) bool { return len(claim.Spec.Devices.Constraints) > 0 }
	for d := range devicesIn(n.slices) {
		if len(d.ConsumesCounters) > 0 {
			return false
		}
		if d.isShareable() && w.selects(d) {
			return false
		}
	}
	return !slices.ContainsFunc(w.claims, isConstrained)
}
