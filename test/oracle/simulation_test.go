//go:build linux && !next

package oracle

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/go-logr/logr"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/features"

	"github.com/numascout/numascout/test/fixture"
)

const (
	defaultEvents = 50_000
	// repeatEvery says how many of the plans are played twice, to show that a seed is worth printing.
	repeatEvery = 5
	// simulationVariable holds a child process's simulationShard, as JSON.
	simulationVariable = "SIMULATION_SHARD"
)

// What a simulation counts.
const (
	countEvents        = "events"
	countPlans         = "plans"
	countRepeated      = "plans played twice"
	countRepeatedAlike = "plans played twice with the same history"
	countCycles        = "scheduling cycles"
	countBound         = "pods bound"
	countGangsBound    = "gangs bound"
	countAdmitted      = "pods admitted"
	countOthersRefused = "pods with nodeName that were refused"
	countEvictions     = "evictions"
	countTrials        = "questions put to a copy of a kubelet"
	countOrderFound    = "waits for an order that may refuse the pod"
	countClaimAwaited  = "waits for the claim of a pod that has ended"
	countAligned       = "pods with GPUs that were aligned"
	countRemote        = "pods with remote GPUs, and an Event"
	countWithoutHome   = "pods with GPUs that had nothing pinned"
	playedLostBinding  = "played: a binding without a reply"

	apartUnseenChange   = "apart: refused after a change that no watch had delivered"
	apartSlowNeighbour  = "apart: refused as a neighbour that was awaited for 30 s started or stopped"
	apartLastResort     = "apart: refused by a last resort"
	apartUnmanaged      = "apart: refused by a node that had neither an object nor an agent"
	apartUnknownSysctls = "apart: refused for a sysctl before any object said which are allowed"
	apartLostHistory    = "apart: refused for the trace of a pod that left before the scheduler started"
	apartUnseenEviction = "apart: evictions beside a change that no watch had delivered"
	apartUnpredictable  = "apart: waits for a kubelet whose answer is left to chance"

	apartRemoteInGang        = "apart: remote GPUs though local ones are required, beside others of its gang"
	apartRemoteUnseen        = "apart: remote GPUs after a change that no watch had delivered"
	apartRemoteSlowNeighbour = "apart: remote GPUs as a neighbour that was awaited for 30 s started or stopped"
	apartRemoteUntrusted     = "apart: remote GPUs where the kubelet's choice could not be known"
)

func played[T ~string](what T) string { return "played: " + string(what) }

// simulationShard is one child process's part of a run.
type simulationShard struct {
	// The child plays FirstSeed, FirstSeed+Stride and so on, until it has had Events. It plays one seed at least.
	FirstSeed, Stride, Events int
	Shrinks                   int
	ParentNamespace           string
	// Result is the file to which the child writes its simulationTally.
	Result string
}

type simulationTally struct {
	Counts counts
	// Seeds has, for each promise, the seeds that broke it.
	Seeds    map[brokenPromise][]int
	Failures []string
}

func TestSimulation(t *testing.T) {
	if encoded := os.Getenv(simulationVariable); encoded != "" {
		serveSimulation(t, encoded)
		return
	}
	events := setting(t, "SIMULATION_EVENTS", defaultEvents)
	total := runSimulation(t, events)
	for _, failure := range total.Failures {
		t.Log(failure)
	}
	for _, name := range slices.Sorted(maps.Keys(total.Counts)) {
		t.Logf("%9d %s", total.Counts[name], name)
	}
	for promise, seeds := range total.Seeds {
		t.Errorf("%s, with %d seeds: %v", promise, len(seeds), seeds[:min(len(seeds), 20)])
	}
	if events >= defaultEvents {
		checkCoverage(t, total.Counts)
	}
}

// checkCoverage fails a run that keeps the promises only because little happened, or because much was excused.
func checkCoverage(t *testing.T, total counts) {
	required := []string{countRepeatedAlike, countGangsBound, countEvictions, countOthersRefused, playedLostBinding, countRemote}
	for _, kind := range []claimKind{fromTemplate, fromExtended, withTokens, withRequireLocal} {
		required = append(required, played(kind))
	}
	// That happens about once in defaultEvents, so a short run may lack it by chance.
	if total[countEvents] >= 10*defaultEvents {
		required = append(required, countOrderFound, countClaimAwaited)
	}
	for _, policy := range topologyPolicies() {
		required = append(required, played(policy))
	}
	for _, kind := range slices.Concat(faultKinds(), []stepKind{createPods, createGang, bindElsewhere}) {
		required = append(required, played(kind))
	}
	for _, name := range required {
		if total[name] == 0 {
			t.Errorf("never happened: %s", name)
		}
	}
	apart := 0
	for name, count := range total {
		if strings.HasPrefix(name, "apart: refused") {
			apart += count
		}
	}
	if apart*100 > 3*total[countBound] {
		t.Errorf("%d refusals of %d pods are counted apart, which is over 3%%", apart, total[countBound])
	}
}

func runSimulation(t *testing.T, events int) simulationTally {
	namespace, err := mountNamespace()
	fixture.Must(t, err)
	processes := runtime.GOMAXPROCS(0)
	if events == 0 {
		processes = 1
	}
	var shards []simulationShard
	var running sync.WaitGroup
	for i := range processes {
		shard := simulationShard{
			FirstSeed:       setting(t, "SIMULATION_SEED", scriptedSeed) + i,
			Stride:          processes,
			Events:          (events + processes - 1) / processes,
			Shrinks:         setting(t, "SIMULATION_SHRINK", defaultShrinks),
			ParentNamespace: namespace,
			Result:          filepath.Join(t.TempDir(), "result.json"),
		}
		shards = append(shards, shard)
		running.Go(func() {
			child := isolatedChild(t.Context(), simulationVariable+"="+string(toJSON(shard)), "GOGC=400")
			child.Args = append(child.Args, "-test.run=^TestSimulation$", "-test.timeout=0")
			if output, err := child.Output(); err != nil {
				t.Errorf("playing from seed %d in a mount namespace, which needs root or user namespaces: %v\n%s",
					shard.FirstSeed, err, output)
			}
		})
	}
	running.Wait()
	if t.Failed() {
		t.FailNow()
	}
	total := simulationTally{Counts: counts{}, Seeds: map[brokenPromise][]int{}}
	for _, shard := range shards {
		var part simulationTally
		fixture.Must(t, json.Unmarshal(fixture.Read(t, shard.Result), &part))
		total.Counts.add(part.Counts)
		total.Failures = append(total.Failures, part.Failures...)
		for promise, seeds := range part.Seeds {
			total.Seeds[promise] = append(total.Seeds[promise], seeds...)
		}
	}
	return total
}

// serveSimulation is the child process.
func serveSimulation(t *testing.T, encoded string) {
	var shard simulationShard
	fixture.Must(t, json.Unmarshal([]byte(encoded), &shard))
	fixture.Must(t, coverHostPaths(shard.ParentNamespace))
	klog.SetLoggerWithOptions(logr.Discard(), klog.ContextualLogger(true))
	// These handlers remember the time of the last error, and each plan's clock starts again from the same moment.
	utilruntime.ErrorHandlers = nil
	// kube-scheduler listens for this signal. The runtime must set that up outside of any plan's clock.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGUSR2)
	fixture.Must(t, utilfeature.DefaultMutableFeatureGate.SetFromMap(map[string]bool{string(features.GenericWorkload): true}))

	tally := simulationTally{Counts: counts{}, Seeds: map[brokenPromise][]int{}}
	for seed := shard.FirstSeed; seed == shard.FirstSeed || tally.Counts[countEvents] < shard.Events; seed += shard.Stride {
		drawn := drawPlan(seed)
		result := drawn.play(t)
		tally.Counts.add(result.counts)
		tally.Counts[countPlans]++
		if seed%repeatEvery == 0 {
			tally.Counts[countRepeated]++
			if slices.Equal(result.history, drawn.play(t).history) {
				tally.Counts[countRepeatedAlike]++
			}
		}
		if result.broken == "" {
			continue
		}
		if tally.Seeds[result.broken] == nil && len(tally.Failures) < shard.Shrinks {
			tally.Failures = append(tally.Failures, describeFailure(shrinkPlan(t, drawn, result)))
		}
		tally.Seeds[result.broken] = append(tally.Seeds[result.broken], seed)
	}
	fixture.Must(t, os.WriteFile(shard.Result, toJSON(tally), 0o600))
}

// shrinkPlan leaves out steps, and then pods, for as long as the same promise is broken.
func shrinkPlan(t *testing.T, failing *plan, result playResult) (*plan, playResult) {
	stillFails := func(steps []plannedStep) bool {
		if len(steps) == 0 {
			return false
		}
		smaller := *failing
		smaller.steps = steps
		again := smaller.play(t)
		if again.broken != result.broken {
			return false
		}
		failing, result = &smaller, again
		return true
	}
	for length := len(failing.steps) / 2; length > 0; length /= 2 {
		for end := len(failing.steps); end >= length; end -= length {
			stillFails(slices.Concat(failing.steps[:end-length], failing.steps[end:]))
		}
	}
	for index := range failing.steps {
		for isSmaller := true; isSmaller && len(failing.steps[index].pods) > 1; {
			steps := slices.Clone(failing.steps)
			steps[index].pods = steps[index].pods[1:]
			isSmaller = stillFails(steps)
		}
	}
	return failing, result
}

func describeFailure(failing *plan, result playResult) string {
	return fmt.Sprintf("%s\nSIMULATION_SEED=%d SIMULATION_EVENTS=0 plays it again. Shrunk to %d steps:\n%s%s",
		result.broken, failing.seed, len(failing.steps), failing, strings.Join(result.history, "\n"))
}
