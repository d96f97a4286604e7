package load

import (
	"cmp"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/numascout/numascout/internal/fleet"
)

// This file turns an update strategy into numbers of pods. The defaults are those of pkg/apis/apps/v1/defaults.go.

// scaled resolves a number or a percentage of the replicas.
func (t *template) scaled(field string, value *intstr.IntOrString, fallback string, roundUp bool) (int, error) {
	value = cmp.Or(value, new(intstr.Parse(fallback)))
	count, err := intstr.GetScaledValueFromIntOrPercent(value, max(t.replicas, 0), roundUp)
	if err != nil || count < 0 {
		return 0, fmt.Errorf("rollingUpdate.%s: write a number of pods or a percentage, such as 1 or 25%%", field)
	}
	return count, nil
}

// setDeploymentRollout is ResolveFenceposts in pkg/controller/deployment/util/deployment_util.go.
func (t *template) setDeploymentRollout(strategy appsv1.DeploymentStrategy) error {
	if strategy.Type == appsv1.RecreateDeploymentStrategyType {
		return nil
	}
	rolling := ptr.Deref(strategy.RollingUpdate, appsv1.RollingUpdateDeployment{})
	surge, surgeErr := t.scaled("maxSurge", rolling.MaxSurge, "25%", true)
	unavailable, unavailableErr := t.scaled("maxUnavailable", rolling.MaxUnavailable, "25%", false)
	if surge == 0 && unavailable == 0 {
		unavailable = 1
	}
	t.Rolling = &fleet.RollingUpdate{MaxSurge: surge, MaxUnavailable: unavailable}
	return cmp.Or(surgeErr, unavailableErr)
}

// setStatefulSetRollout leaves maxUnavailable at 1. A higher one needs a feature gate, and only gives more room.
func (t *template) setStatefulSetRollout(spec *appsv1.StatefulSetSpec) error {
	t.Ordinals = &fleet.Ordinals{Start: int(ptr.Deref(spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start)}
	if spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType {
		return nil
	}
	t.Rolling = &fleet.RollingUpdate{MaxUnavailable: 1}
	if rolling := spec.UpdateStrategy.RollingUpdate; rolling != nil {
		t.Ordinals.Partition = int(ptr.Deref(rolling.Partition, 0))
	}
	if t.Ordinals.Partition < 0 {
		return errors.New("rollingUpdate.partition: it must not be negative")
	}
	return nil
}

// setDaemonSetRollout notes only whether a node runs the old and the new pod together.
func (t *template) setDaemonSetRollout(strategy appsv1.DaemonSetUpdateStrategy) error {
	if strategy.Type == appsv1.OnDeleteDaemonSetStrategyType || strategy.RollingUpdate == nil {
		return nil
	}
	surge, err := t.scaled("maxSurge", strategy.RollingUpdate.MaxSurge, "0", true)
	if surge > 0 {
		t.Rolling = &fleet.RollingUpdate{MaxSurge: surge}
	}
	return err
}
