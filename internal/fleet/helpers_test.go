package fleet_test

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/internal/fleet"
	"github.com/numascout/numascout/test/synthetic"
)

const (
	mi        = synthetic.Mi
	poolLabel = "cloud.google.com/gke-nodepool"
)

// labs returns an empty lab node n0, n1... of the pool rt in each zone.
func labs(zones ...string) (hosts []*synthetic.Host) {
	for i, zone := range zones {
		hosts = append(hosts, synthetic.Lab(fmt.Sprint("n", i)).Label(corev1.LabelTopologyZone, zone).Label(poolLabel, "rt"))
	}
	return hosts
}

// threeCPUs fits an empty lab node three times.
func threeCPUs() fleet.Workload { return synthetic.Workload("cpu=3 memory=64Mi") }

func allPods(f *fleet.Fleet) (pods []*fleet.Pod) {
	for pod := range f.Pods {
		pods = append(pods, pod)
	}
	return pods
}
