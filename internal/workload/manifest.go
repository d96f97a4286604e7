package workload

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/documents"
	"github.com/numascout/numascout/internal/workload/kinds"
)

// MaxManifestBytes bounds a file of workloads.
const MaxManifestBytes = 16 << 20

// Manifest is what some files ask a cluster to run.
type Manifest struct {
	Workloads []Workload
	// Unchecked is what runs or changes pods, and is none of Workloads.
	Unchecked []kinds.Unchecked
	// Objects would be applied together with the workloads, and bear on them, as a LimitRange or a claim does.
	Objects []cluster.Object
	// Warnings says what was read past.
	Warnings []string

	// otherKinds is the kinds of the objects that are no workloads.
	otherKinds      []string
	serviceAccounts sets.Set[string]
	counts          []counted
}

// Read adds a file, which it reads as kubectl apply would. The file may hold no workload: see CheckNotEmpty.
func (m *Manifest) Read(in documents.Input) error {
	return documents.Reader{Limit: MaxManifestBytes}.Each(in, func(o documents.Object) error {
		if err := m.Add(o); err != nil {
			return fmt.Errorf("%s: %w", o.KindAndName(), err)
		}
		return nil
	})
}

// Add adds one object.
func (m *Manifest) Add(o documents.Object) error {
	for _, path := range o.RepeatedKeys {
		m.Warnings = append(m.Warnings, fmt.Sprintf("%s: the key %.200q is repeated, and its last value counts", o.KindAndName(), path))
	}
	object, err := cluster.Decode(o)
	if err != nil {
		return err
	}
	// A budget that is new has no status yet, and the cluster's own says more.
	if _, isPDB := object.(*policyv1.PodDisruptionBudget); object != nil && !isPDB {
		m.Objects = append(m.Objects, object)
	}
	if o.Group() == corev1.GroupName && o.Kind == "ServiceAccount" {
		m.serviceAccounts = m.serviceAccounts.Union(sets.New(o.Metadata.Name))
	}
	count, err := countOf(o)
	if err != nil {
		return err
	}
	m.counts = append(m.counts, count)
	read, err := kinds.Read(o)
	if len(read.Templates) == 0 {
		m.otherKinds = append(m.otherKinds, o.Kind)
	}
	m.Unchecked = append(m.Unchecked, read.Unchecked...)
	m.Warnings = append(m.Warnings, read.Warnings...)
	for _, t := range read.Templates {
		w := New(strings.TrimSuffix(o.KindAndName()+"/"+t.Part, "/"), t.Pod)
		w.Namespace = o.Metadata.Namespace
		w.Replicas = t.Replicas
		w.Controller = t.Controller
		w.uncheckedAsWritten = t.Unchecked
		w.hasUnknownField = t.HasUnknownField
		m.Workloads = append(m.Workloads, w)
	}
	return err
}

// CheckNotEmpty fails unless some file had a pod template.
func (m *Manifest) CheckNotEmpty() error {
	switch {
	case len(m.Workloads) > 0:
		return nil
	case len(m.Unchecked) > 0:
		return errors.New(m.Unchecked[0].Remark)
	}
	found := strings.Join(slices.Compact(slices.Sorted(slices.Values(m.otherKinds))), ", ")
	return fmt.Errorf("the manifest has no %s, and no other kind with a pod template (found %.200s)",
		kinds.BuiltInWorkloads, cmp.Or(found, "nothing"))
}

// Needs returns the kinds of object that say whether the manifest's own objects can be created.
func (m *Manifest) Needs() []cluster.Part {
	for _, object := range m.Objects {
		if _, isClaim := object.(*corev1.PersistentVolumeClaim); isClaim {
			return []cluster.Part{cluster.PartClaims, cluster.PartStorageClasses}
		}
	}
	return nil
}

// AppliedTo returns the cluster's objects once the manifest's have been applied, in the given namespace where they
// name none.
func (m *Manifest) AppliedTo(before cluster.Objects, namespace string) cluster.Objects {
	var applied []cluster.Object
	for _, object := range m.Objects {
		object.SetNamespace(cmp.Or(object.GetNamespace(), namespace))
		// A claim or a volume that exists keeps what it is bound to or allocated, which no manifest says.
		switch typed := object.(type) {
		case *corev1.PersistentVolumeClaim:
			if before.Claims.Get(object.GetNamespace(), object.GetName()) != nil {
				continue
			}
		case *resourcev1.ResourceClaim:
			if before.ResourceClaims.Get(object.GetNamespace(), object.GetName()) != nil {
				continue
			}
			// The API server drops the status of a claim that was exported from elsewhere.
			object = &resourcev1.ResourceClaim{ObjectMeta: typed.ObjectMeta, Spec: typed.Spec}
		case *corev1.PersistentVolume:
			if before.Volumes.Get("", object.GetName()) != nil {
				continue
			}
		}
		applied = append(applied, object)
	}
	return before.With(applied...)
}
