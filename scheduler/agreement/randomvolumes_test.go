package agreement

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	storagehelpers "k8s.io/component-helpers/storage/volume"

	judge "github.com/numascout/numascout/test/agreement"
	"github.com/numascout/numascout/test/synthetic"
)

const driver = "disk.example.test"

// inlineDisk is a disk that two pods of one node may share only if both just read it.
func (g *generator) inlineDisk() corev1.Volume {
	disk := &corev1.ISCSIVolumeSource{TargetPortal: "192.0.2.9", IQN: "iqn.2001-04.test.example:disk", ReadOnly: g.Percent(50)}
	return corev1.Volume{Name: "disk", VolumeSource: corev1.VolumeSource{ISCSI: disk}}
}

// volume also adds the objects that it refers to.
func (g *generator) volume(name, namespace string) corev1.Volume {
	if g.Percent(12) {
		return corev1.Volume{Name: name, VolumeSource: g.inlineDisk().VolumeSource}
	}
	claim, volume := g.addClaim(name, namespace), volumeOfClaim(name)
	if g.Percent(35) {
		g.awaitFirstConsumer(claim)
		return volume
	}
	g.bind(claim)
	if len(g.pods) > 0 && g.Percent(30) {
		// The plugin rightly takes a terminating pod to let go of its claim, which the scheduler sees only later.
		if user := judge.Pick(g.Dice, g.pods...); user.Namespace == namespace && user.DeletionTimestamp == nil {
			user.Spec.Volumes = append(user.Spec.Volumes, volume)
		}
	}
	return volume
}

func (g *generator) addClaim(name, namespace string) *corev1.PersistentVolumeClaim {
	claim := &corev1.PersistentVolumeClaim{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "PersistentVolumeClaim"},
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, UID: types.UID("uid-" + name)},
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{judge.Pick(g.Dice, corev1.ReadWriteOnce, corev1.ReadWriteOncePod)},
			Resources:   corev1.VolumeResourceRequirements{Requests: synthetic.Amounts("storage=1Gi")},
			VolumeMode:  new(corev1.PersistentVolumeFilesystem),
		},
		Status: corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimPending},
	}
	g.claims = append(g.claims, claim)
	return claim
}

func volumeOfClaim(name string) corev1.Volume {
	source := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: source}}
}

// awaitFirstConsumer gives the claim a class that makes its volume once the pod has a node.
func (g *generator) awaitFirstConsumer(claim *corev1.PersistentVolumeClaim) {
	class := &storagev1.StorageClass{
		TypeMeta:          metav1.TypeMeta{APIVersion: "storage.k8s.io/v1", Kind: "StorageClass"},
		ObjectMeta:        metav1.ObjectMeta{Name: claim.Name},
		Provisioner:       driver,
		VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
	}
	if g.Percent(80) {
		class.AllowedTopologies = upTo(g, 2, g.topologyTerm)
	}
	g.classes = append(g.classes, class)
	claim.Spec.StorageClassName = &class.Name
	// The scheduler has chosen a node for an earlier pod, and the volume is being made there.
	if g.Percent(50) {
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, storagehelpers.AnnSelectedNode, g.nodeName())
	}
}

func (g *generator) topologyTerm() corev1.TopologySelectorTerm {
	requirements := []corev1.TopologySelectorLabelRequirement{{Key: zoneKey, Values: judge.Some(g.Dice, zones()...)}}
	if g.Percent(25) {
		requirements = append(requirements, corev1.TopologySelectorLabelRequirement{Key: rackKey, Values: judge.Some(g.Dice, "1", "2")})
	}
	return corev1.TopologySelectorTerm{MatchLabelExpressions: requirements}
}

// bind gives the claim a volume that only some nodes can reach.
func (g *generator) bind(claim *corev1.PersistentVolumeClaim) {
	volume := &corev1.PersistentVolume{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "PersistentVolume"},
		ObjectMeta: metav1.ObjectMeta{Name: "volume-" + claim.Name},
		Spec: corev1.PersistentVolumeSpec{
			AccessModes: claim.Spec.AccessModes,
			Capacity:    claim.Spec.Resources.Requests,
			ClaimRef:    &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
		},
		Status: corev1.PersistentVolumeStatus{Phase: corev1.VolumeBound},
	}
	volume.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: driver, VolumeHandle: volume.Name}
	if g.Percent(55) {
		terms := upTo(g, 2, g.nodeTerm)
		if g.Percent(30) {
			local := corev1.NodeSelectorRequirement{
				Key:      corev1.LabelHostname,
				Operator: corev1.NodeSelectorOpIn,
				Values:   []string{g.nodeName()},
			}
			terms = []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{local}}}
		}
		volume.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: terms}}
	}
	if g.Percent(40) {
		// A volume that is in several zones has them all in one label.
		key := g.pick(zoneKey, corev1.LabelFailureDomainBetaZone)
		metav1.SetMetaDataLabel(&volume.ObjectMeta, key, strings.Join(judge.Some(g.Dice, zones()...), "__"))
	}
	if g.Percent(10) {
		key := g.pick(corev1.LabelTopologyRegion, corev1.LabelFailureDomainBetaRegion)
		metav1.SetMetaDataLabel(&volume.ObjectMeta, key, g.pick("east", "west"))
	}
	g.volumes = append(g.volumes, volume)
	claim.Spec.VolumeName, claim.Status.Phase = volume.Name, corev1.ClaimBound
	metav1.SetMetaDataAnnotation(&claim.ObjectMeta, storagehelpers.AnnBindCompleted, "yes")
}
