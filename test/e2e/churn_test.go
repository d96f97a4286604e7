//go:build e2e

package e2e

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/kubelet"
)

var soak = flag.Duration("soak", 0, "churn for this long, and check that the agent does not grow")

func TestChurn(t *testing.T) {
	const leastRounds, roundsPerRestart = 3, 4
	l := start(t)
	random := rand.New(rand.NewPCG(1, 2))
	isConfined := l.confineHostServices()
	l.startDevicePlugin()
	var live []string
	footprints := map[string][]float64{}
	for round, began := 0, time.Now(); round < leastRounds || time.Since(began) < cmp.Or(*soak, 45*time.Second); round++ {
		random.Shuffle(len(live), func(i, j int) { live[i], live[j] = live[j], live[i] })
		if keep := len(live) / 3; len(live) > 0 {
			l.deletePods(append([]string{"--wait=false"}, live[keep:]...)...)
			live = live[:keep]
		}
		pods := make([]*corev1.Pod, 3)
		for i := range pods {
			pods[i] = randomPod(random, fmt.Sprintf("churn-%d-%d", round, i))
			live = append(live, pods[i].Name)
		}
		l.offer(pods...)
		if round%roundsPerRestart == 1 {
			l.restartKubelet()
			l.startDevicePlugin()
		}
		l.awaitExact()
		if *soak > 0 {
			measure(l, footprints)
		}
	}
	l.deleteAllPods()
	l.awaitExact()
	l.forbidFindings(func(finding kubelet.Finding) bool {
		// Some pods ask for more CPUs than a NUMA node has, so the kubelet does refuse them.
		isTrue := finding.Kind == kubelet.Refusals || finding.Kind == kubelet.HostLoad && !isConfined
		return finding.Severity == kubelet.SeverityWarning && !isTrue
	})
	if *soak > 0 {
		checkFlat(l, footprints)
	}
}

// randomPod is pinned or shared, and may have an init container, end by itself or be refused.
func randomPod(random *rand.Rand, name string) *corev1.Pod {
	extra := []string{"", "", "hugepages-2Mi=8Mi", "lab.test/nic=1"}[random.IntN(4)]
	pod := newPod(name, fmt.Sprintf("cpu=%d memory=64Mi %s", 1+random.IntN(3), extra))
	switch random.IntN(6) {
	case 0:
		return newPod(name, "")
	case 1:
		pod.Spec.InitContainers = []corev1.Container{container("init", "cpu=4 memory=128Mi", "true")}
	case 2:
		pod.Spec.RestartPolicy, pod.Spec.Containers[0].Command = corev1.RestartPolicyNever, []string{"sleep", "2"}
	case 3:
		pod.Spec.Containers = append(pod.Spec.Containers, container("too-wide", "cpu=5 memory=64Mi"))
	}
	return pod
}

// allowedGrowth leaves room for a connection that is being replaced, and for the collector's rhythm.
var allowedGrowth = map[string]float64{
	"agent goroutines": 5, "agent open files": 3, "agent resident KiB": 4096, "mirror open files": 1, "mirror resident KiB": 4096,
}

func measure(l *lab, footprints map[string][]float64) {
	now := map[string]float64{"agent goroutines": l.metrics()["go_goroutines"]}
	for _, container := range []string{"agent", "mirror"} {
		proc := l.proc(container)
		for name, command := range map[string]string{
			" open files": "ls " + proc + "/fd | wc -l", " resident KiB": "awk '/^VmRSS/ { print $2 }' " + proc + "/status",
		} {
			value, err := strconv.ParseFloat(l.guest(command), 64)
			l.must(err)
			now[container+name] = value
		}
	}
	for name, value := range now {
		footprints[name] = append(footprints[name], value)
	}
}

// checkFlat compares the last quarter with the second, since the first is spent warming up.
func checkFlat(l *lab, footprints map[string][]float64) {
	median := func(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
	for _, name := range slices.Sorted(maps.Keys(allowedGrowth)) {
		values := footprints[name]
		quarter := len(values) / 4
		if quarter == 0 {
			l.Fatalf("%d rounds are too few to show a trend: soak for longer", len(values))
		}
		early, late := median(values[quarter:2*quarter]), median(values[len(values)-quarter:])
		l.Logf("%s: %.0f early, %.0f late, over %d rounds: %.0f", name, early, late, len(values), values)
		if early == 0 || late > early+allowedGrowth[name] {
			l.Errorf("%s went from %.0f to %.0f", name, early, late)
		}
	}
}
