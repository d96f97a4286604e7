//go:build linux && bench

package oracle

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/numascout/numascout/test/fixture"
)

const (
	// Ours must place at least these shares of the CPUs that were asked for, and of those that the stock one placed.
	minShareOfAsked = 0.5
	minShareOfStock = 0.9
	// printedRefusals bounds the refusals that are printed with their node's history.
	printedRefusals = 5
	// maxSettlingRounds is far more than the longest chain of delays.
	maxSettlingRounds = 300
)

// What a run counts, beside what its nodes do.
const (
	countBound     = "bound"
	countWithdrawn = "deleted after waiting in vain"
	countInvalid   = "not taken by this API server"
)

// TestSimulation gives the same work to numascout-scheduler with its plugins and without.
func TestSimulation(t *testing.T) {
	if identity := os.Getenv(hostVariable); identity != "" {
		// Standard output is for the replies, so the testing package must not get to report.
		err := serveHost(t.Context(), identity)
		fmt.Fprintf(os.Stderr, "the node %s has stopped: %v\n", identity, err)
		os.Exit(1)
	}
	seed := setting(t, "SIMULATION_SEED", 1)
	nodes, pods := setting(t, "SIMULATION_NODES", 16), setting(t, "SIMULATION_PODS", 400)
	if nodes == 0 || pods == 0 {
		t.Fatal("SIMULATION_NODES or SIMULATION_PODS is 0, which would prove nothing")
	}
	t.Logf("make simulate SIMULATION_SEED=%d SIMULATION_NODES=%d SIMULATION_PODS=%d", seed, nodes, pods)
	w := drawWork(t.Context(), seed, nodes, pods)
	t.Logf("%d rounds on nodes with:\n%s", len(w.rounds), listCounts(w.traits()))
	binary := buildScheduler(t)

	var ours, stock *simResult
	var running sync.WaitGroup
	running.Go(func() { t.Run("numascout", func(t *testing.T) { ours = simulate(t, w, binary, ourProfile) }) })
	running.Go(func() { t.Run("stock", func(t *testing.T) { stock = simulate(t, w, binary, stockProfile) }) })
	running.Wait()
	if ours == nil || stock == nil {
		t.Fatal("the verdict needs both runs")
	}
	for _, fault := range judgeSimulation(ours, stock) {
		t.Error(fault)
	}
}

func judgeSimulation(ours, stock *simResult) (faults []string) {
	if refused := ours.refusedFor.sum(); refused > 0 {
		faults = append(faults, fmt.Sprintf("the kubelets refused %d pods that numascout-scheduler bound", refused))
	}
	if ours.placed < minShareOfAsked || ours.placed < minShareOfStock*stock.placed {
		faults = append(faults, fmt.Sprintf("numascout-scheduler placed too little: %.1f%% of the CPUs, beside %.1f%%",
			100*ours.placed, 100*stock.placed))
	}
	if stock.refusedFor.sum() == 0 {
		faults = append(faults, "no pod of the stock scheduler's was refused, so this work tests nothing")
	}
	return faults
}

// simResult is what became of the work under one scheduler.
type simResult struct {
	counts, refusedFor counts
	// placed is the admitted pods' share of the CPUs that all pods asked for.
	placed float64
	// held is the mean share of the allocatable CPUs that admitted pods held.
	held float64
	// pending counts the pods that wait at the end, and fitting describes those that some kubelet would admit.
	pending int
	fitting []string
}

func (r *simResult) String() string {
	return fmt.Sprintf("pods:\n%srefused: %d\n%s"+
		"CPUs placed: %.1f%% of those asked for; on average %.1f%% of the cluster's were held\n"+
		"Pending at the end: %d, of which some kubelet would admit %d",
		listCounts(r.counts), r.refusedFor.sum(), listCounts(r.refusedFor),
		100*r.placed, 100*r.held, r.pending, len(r.fitting))
}

func listCounts(c counts) string {
	var out strings.Builder
	for _, name := range slices.Sorted(maps.Keys(c)) {
		fmt.Fprintf(&out, "%7d  %s\n", c[name], name)
	}
	return out.String()
}

// simulation plays the work in rounds, so that the machine's speed has little bearing on the result. In a round the
// nodes first have their surprises. Then new pods, admissions, late objects and the scheduler all run at once. The
// round is over when the scheduler has nothing left to try.
type simulation struct {
	cluster *simCluster
	nodes   []*simNode
	round   int
	waiting []waitingPod
	counts  counts
	// heldMilliCPU is a sum over the rounds.
	askedMilliCPU, heldMilliCPU int64
}

type waitingPod struct {
	*plannedPod
	createdIn int
}

func simulate(t *testing.T, w *work, binary, profile string) *simResult {
	ctx := t.Context()
	s := &simulation{cluster: startSimCluster(t), counts: counts{}}
	var printed atomic.Int64
	explain := func(history string) {
		if profile == ourProfile && printed.Add(1) <= printedRefusals {
			t.Log(history)
		}
	}
	for number, node := range w.nodes {
		s.nodes = append(s.nodes, &simNode{
			name:       fmt.Sprint("node-", number),
			number:     number,
			scenario:   node,
			cluster:    s.cluster,
			host:       startHost(t, w.seed, number),
			dice:       newDice(-(w.seed<<20 + number + 1)),
			counts:     counts{},
			refusedFor: counts{},
			explain:    explain,
		})
	}
	fixture.Must(t, s.onEachNode(func(n *simNode) error { return n.register(ctx) }))
	s.cluster.startScheduler(t, binary, profile)
	fixture.Must(t, s.cluster.passMarker(ctx))

	began := time.Now()
	for _, round := range w.rounds {
		s.nextRound()
		fixture.Must(t, s.withdrawPods(ctx))
		fixture.Must(t, s.onEachNode(func(n *simNode) error { return n.surprise(ctx, round.direct[n.number]) }))
		fixture.Must(t, s.schedule(ctx, round.scheduled))
		for _, n := range s.nodes {
			s.heldMilliCPU += n.heldMilliCPU()
		}
		if s.round%25 == 0 {
			t.Logf("round %d, after %s: %d pods bound, %d refused", s.round, time.Since(began).Round(time.Second),
				s.counts[countBound], s.result(s.round).refusedFor.sum())
		}
	}
	for slices.ContainsFunc(s.nodes, func(n *simNode) bool { return !n.isSettled() }) {
		if s.round > len(w.rounds)+maxSettlingRounds {
			t.Fatalf("the nodes still change %d rounds after the last pod", maxSettlingRounds)
		}
		s.nextRound()
		fixture.Must(t, s.schedule(ctx, nil))
	}

	result := s.result(len(w.rounds))
	var err error
	result.fitting, err = s.findFitting()
	fixture.Must(t, err)
	t.Log(result)
	if profile == ourProfile {
		for _, pod := range result.fitting {
			t.Log(pod)
		}
	}
	return result
}

func (s *simulation) nextRound() {
	s.round++
	for _, n := range s.nodes {
		n.round = s.round
	}
}

func (s *simulation) onEachNode(do func(*simNode) error) error {
	var group errgroup.Group
	for _, n := range s.nodes {
		group.Go(func() error {
			if err := do(n); err != nil {
				return fmt.Errorf("%s in round %d: %w", n.name, s.round, err)
			}
			return nil
		})
	}
	return group.Wait()
}

func (s *simulation) withdrawPods(ctx context.Context) error {
	for len(s.waiting) > 0 && s.round-s.waiting[0].createdIn > patience {
		if err := s.cluster.deleteNow(ctx, s.waiting[0].name); err != nil {
			return err
		}
		s.counts[countWithdrawn]++
		s.waiting = s.waiting[1:]
	}
	return nil
}

// schedule creates the pods while the nodes advance, and hands each pod that gets bound to its node.
func (s *simulation) schedule(ctx context.Context, pods []*plannedPod) error {
	var group errgroup.Group
	group.Go(func() error { return s.createPods(ctx, pods) })
	group.Go(func() error { return s.onEachNode(func(n *simNode) error { return n.advance(ctx) }) })
	if err := group.Wait(); err != nil {
		return err
	}
	if err := s.cluster.awaitScheduler(ctx); err != nil {
		return err
	}
	var stillWaiting []waitingPod
	for _, pod := range s.waiting {
		object, err := s.cluster.watched.Get(pod.name)
		if err != nil {
			return err
		}
		index := slices.IndexFunc(s.nodes, func(n *simNode) bool { return n.name == object.Spec.NodeName })
		if index < 0 {
			stillWaiting = append(stillWaiting, pod)
			continue
		}
		s.counts[countBound]++
		if !s.nodes[index].agent.isCurrent() {
			s.counts[countBoundBesideLate]++
		}
		s.nodes[index].receive(pod.plannedPod, object)
	}
	s.waiting = stillWaiting
	return nil
}

func (s *simulation) createPods(ctx context.Context, pods []*plannedPod) error {
	for _, pod := range pods {
		_, err := s.cluster.create(ctx, pod.name, "", pod.spec)
		if apierrors.IsInvalid(err) {
			// The API server may be older than the code that checked the manifest.
			s.counts[countInvalid]++
			continue
		}
		if err != nil {
			return err
		}
		s.askedMilliCPU += pod.milliCPU
		s.waiting = append(s.waiting, waitingPod{plannedPod: pod, createdIn: s.round})
	}
	return nil
}

func (s *simulation) result(rounds int) *simResult {
	r := &simResult{counts: maps.Clone(s.counts), refusedFor: counts{}, pending: len(s.waiting)}
	var allocatable, admitted int64
	for _, n := range s.nodes {
		allocatable += n.allocatableMilliCPU
		admitted += n.admittedMilliCPU
		r.counts.add(n.counts)
		r.refusedFor.add(n.refusedFor)
	}
	r.placed = float64(admitted) / float64(max(s.askedMilliCPU, 1))
	r.held = float64(s.heldMilliCPU) / float64(allocatable) / float64(rounds)
	return r
}

// findFitting offers each waiting pod, by itself, to the real managers of every node.
func (s *simulation) findFitting() ([]string, error) {
	var fitting []string
	for _, pod := range s.waiting {
		object, err := s.cluster.watched.Get(pod.name)
		if err != nil {
			return nil, err
		}
		for _, n := range s.nodes {
			reply, err := n.host.call(hostRequest{Action: try, Pod: object})
			if err != nil {
				return nil, fmt.Errorf("%s: %w", n.name, err)
			}
			if reply.Reason == "" {
				fitting = append(fitting, fmt.Sprintf("%s would admit %s %s, which waits with: %s",
					n.name, pod.name, describePod(&object.Spec), object.Status.Conditions[0].Message))
				break
			}
		}
	}
	return fitting, nil
}

func TestJudgeSimulation(t *testing.T) {
	some := counts{"TopologyAffinityError": 1}
	for name, c := range map[string]struct {
		ours, stock simResult
		faults      int
	}{
		"a sound run":     {simResult{placed: 0.8}, simResult{placed: 0.6, refusedFor: some}, 0},
		"a refusal":       {simResult{placed: 0.8, refusedFor: some}, simResult{placed: 0.6, refusedFor: some}, 1},
		"nothing placed":  {simResult{}, simResult{refusedFor: some}, 1},
		"less than stock": {simResult{placed: 0.6}, simResult{placed: 0.9, refusedFor: some}, 1},
		"easy work":       {simResult{placed: 1}, simResult{placed: 1}, 1},
	} {
		fixture.Expect(t, "the faults of "+name, c.faults, len(judgeSimulation(&c.ours, &c.stock)))
	}
}
