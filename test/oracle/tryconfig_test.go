//go:build linux

package oracle

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/fstest"
	"time"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	configapi "k8s.io/kubelet/config/v1beta1"
	kubeletscheme "k8s.io/kubernetes/pkg/kubelet/apis/config/scheme"
	evictionapi "k8s.io/kubernetes/pkg/kubelet/eviction/api"
	"sigs.k8s.io/yaml"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/planner"
	"github.com/numascout/numascout/internal/query/tryconfig"
	"github.com/numascout/numascout/internal/report"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
	"github.com/numascout/numascout/kubelet/codec"
	"github.com/numascout/numascout/kubelet/configchange"
	"github.com/numascout/numascout/podresources"
)

const (
	// verdictsPerTrial makes a trial, which starts about ten kubelets, count for that many of ORACLE_VERDICTS.
	verdictsPerTrial = 20
	trialsPerMachine = 4
)

// What a run of the usual length must have played.
const (
	playedMend         = "start: mended by the fixes"
	playedBest         = "file: the best of a comparison"
	playedRestartAlone = "needs: a restart alone, with the running pods admitted again"
	playedDeletion     = "needs: a checkpoint that the kubelet does reject"
	playedRandomOrder  = "pods: a random order"
	playedRefusal      = "pods: an order that refuses a pod after others"
	playedMisalignment = "pods: an order that misaligns a pod"
	playedAligned      = "pods: aligned in every order"
)

func TestTryConfig(t *testing.T) {
	verdicts := setting(t, "ORACLE_VERDICTS", defaultVerdicts)
	shards := divideAmongShards(t, max(verdicts/verdictsPerTrial, 1), setting(t, "ORACLE_SHRINK", defaultShrinks))
	for i := range shards {
		shards[i].Trials = true
	}
	total := runShards(t, shards)
	t.Logf("%s%s%s%s\n%d trials in %s of CPU: %d safe, %d wrong",
		total.section("Played", total.Played), total.section("Not judged", total.NotJudged), total.section("Unknown", total.Unknown),
		total.section("Wrong", total.Wrong), total.Verdicts, total.CPUTime.Round(time.Second), total.Admitted, total.Wrong.sum())
	if wrong := total.Wrong.sum(); wrong > 0 {
		t.Errorf("%d answers in %d trials are wrong", wrong, total.Verdicts)
	}
	if verdicts < defaultVerdicts {
		return
	}
	if unknown := total.Unknown.sum(); unknown*20 >= total.Verdicts {
		t.Errorf("%d of %d verdicts are Unknown, which is not under 5%%", unknown, total.Verdicts)
	}
	for _, played := range []string{
		playedMend, playedBest, playedRestartAlone, playedDeletion, playedRandomOrder, playedRefusal, playedMisalignment, playedAligned,
	} {
		if total.Played[played] == 0 {
			t.Errorf("never played: %s", played)
		}
	}
}

// trial is one change of the configuration of a kubelet that runs pods.
type trial struct {
	*startPlayer
	before     config
	beforeFile []byte
	// pods run before the change, and checkpoints has what the kubelet then leaves on disk.
	pods        []*corev1.Pod
	checkpoints map[string][]byte
	cluster     *planner.Cluster

	file    []byte
	isWhole bool
	answer  tryconfig.Answer
}

func (s shard) playTrials() (*tally, error) {
	p := &startPlayer{starter: newStarter(), shard: s, tally: newTally()}
	if err := yaml.Unmarshal(editsYAML, &p.edits); err != nil {
		return nil, err
	}
	for p.seed = s.FirstSeed; p.tally.Verdicts < s.Verdicts; p.seed += s.Stride {
		p.dice = newDice(p.seed)
		err := p.useHardware(drawHardware(p.dice))
		for i := 0; i < trialsPerMachine && err == nil; i++ {
			err = (&trial{startPlayer: p}).play(context.Background())
		}
		if err != nil {
			return nil, fmt.Errorf("seed %d: %w", p.seed, err)
		}
	}
	return p.tally, nil
}

func (t *trial) play(ctx context.Context) error {
	after := drawConfig(t.dice, t.hardware)
	t.before = t.drawPresent(after)
	if err := t.runPods(ctx, after); err != nil {
		return err
	}
	isEdited, err := t.drawFile(after)
	if err != nil {
		return err
	}
	t.tally.Verdicts++
	starts, err := t.judgeStart(ctx)
	// An edit can change what the managers below are not given, such as maxPods.
	if err != nil || !starts || isEdited {
		return err
	}
	switch group := t.answer.Groups[0]; {
	case group.Needs == nil:
		t.tally.Unknown[group.Cause]++
		return nil
	case group.Verdict == tryconfig.Unknown:
		at := slices.IndexFunc(group.Nodes[0].Pods, func(pod tryconfig.Pod) bool { return pod.Outcome == admission.Unknown })
		t.tally.Unknown[group.Nodes[0].Pods[at].Reason]++
	case group.Verdict == tryconfig.Safe:
		t.tally.Admitted++
	}
	loaded, err := t.loadedConfig(ctx)
	if err != nil {
		return err
	}
	return errors.Join(t.judgeNeeds(ctx, loaded), t.judgeFates(ctx, loaded))
}

// drawPresent returns a default kubelet, any other, or one that differs from the new one in a single way.
func (t *trial) drawPresent(after config) config {
	c, other := after, drawConfig(t.dice, t.hardware)
	switch t.between(0, 9) {
	case 0, 1, 2:
		c = config{policy: "none", scope: "container", cpuPolicy: "none", memoryPolicy: "None", reservedMemory: other.reservedMemory}
		c.topologyOptions = after.topologyOptions
	case 3:
		c = other
	case 4:
		c.reservedMemory, c.memoryPolicy = other.reservedMemory, pick(t.dice, c.memoryPolicy, other.memoryPolicy)
	case 5, 6:
		other.policy, other.scope, other.memoryPolicy, other.reservedMemory = "best-effort", c.scope, c.memoryPolicy, c.reservedMemory
		other.reservedPages = c.reservedPages
		c = other
	default:
		c.policy, c.scope = pick(t.dice, "none", "best-effort", "restricted"), other.scope
	}
	return c
}

// runPods lets the present kubelet start some pods, and has the agent publish the node.
func (t *trial) runPods(ctx context.Context, after config) error {
	t.beforeFile = soundFile(t.before)
	product, err := t.agentOfPresentKubelet(ctx)
	if err != nil {
		return err
	}
	t.resetGates()
	k, err := startKubelet(ctx, scenario{machine: t.hardware, config: t.before})
	if err != nil {
		return err
	}
	drawer := podDrawer{t.dice, t.hardware, &after}
	for number := range t.between(1, 8) {
		pod, err := createPod(ctx, number, drawer.draw(), time.Time{})
		if err == nil && (!k.admit(ctx, pod).Admit || !k.start(ctx, pod)) {
			k.remove(pod)
		}
	}
	k.free() // This makes the managers drop what the refused pods were given.
	t.pods = k.pods
	list, allocatable, err := k.podResources(ctx)
	if err = errors.Join(err, k.stop()); err != nil {
		return err
	}
	// The second look comes after the grace period of RestartRisk.
	now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, after := range []time.Duration{0, time.Minute} {
		product.kernel = &report.Kernel{}
		product.observe(list, allocatable, k.pods, now.Add(after))
	}
	object, err := throughJSON(codec.ToCNR(product.report.Node))
	if err != nil {
		return err
	}
	builder := cluster.NewBuilder()
	builder.AddCNR(object)
	builder.AddNode(k.node)
	builder.PodsListed(corev1.NamespaceAll)
	for _, pod := range k.pods {
		builder.AddPod(pod)
	}
	read := builder.Build()
	t.cluster = planner.New(read, read.Objects)
	t.checkpoints, err = readCheckpoints()
	return err
}

// agentOfPresentKubelet reads the file, and the answer of /configz that the kubelet's own code makes of it.
func (t *trial) agentOfPresentKubelet(ctx context.Context) (*product, error) {
	if _, err := (kubeletFiles{main: t.beforeFile}).write(); err != nil {
		return nil, err
	}
	t.resetGates()
	loaded, loadErr := loadConfigFile(ctx, configPath)
	scheme, _, schemeErr := kubeletscheme.NewSchemeAndCodecs()
	var versioned configapi.KubeletConfiguration
	if err := errors.Join(loadErr, schemeErr); err != nil {
		return nil, err
	}
	if err := scheme.Convert(loaded, &versioned, nil); err != nil {
		return nil, err
	}
	configz := toJSON(map[string]configapi.KubeletConfiguration{"kubeletconfig": versioned})
	recording, err := podresources.ReadRecording(
		fstest.MapFS{"kubelet/configz.json": {Data: configz}, "kubelet/config.yaml": {Data: t.beforeFile}},
	)
	if err != nil {
		return nil, err
	}
	product, err := newProduct(configz, false)
	if err == nil {
		product.setup = recording.Config.Setup
	}
	return product, err
}

// drawFile makes a whole file or a part of one, which may have mistakes.
func (t *trial) drawFile(after config) (isEdited bool, err error) {
	if t.percent(15) {
		if best := tryconfig.Compare(t.cluster, tryconfig.Question{}).Configurations; best != nil {
			t.tally.Played[playedBest]++
			t.file, err = yaml.YAMLToJSON([]byte(best[0].File))
			if err = errors.Join(err, t.ask()); err == nil && t.answer.Verdict != tryconfig.Safe {
				t.wrong("the best configuration does not pass")
			}
			return false, err
		}
	}
	t.file, t.isWhole = soundFile(after), t.percent(40)
	switch edit := pick(t.dice, t.edits...); {
	case t.percent(15):
		t.file = patched(t.file, []byte(pick(t.dice, `{"reservedMemory": null}`, `{"evictionHard": {"memory.available": "0.5%"}}`,
			`{"reservedSystemCPUs": null, "systemReserved": {"cpu": null}}`, `{"kubeReserved": {"cpu": "300m", "memory": "100M"}}`)))
	case t.percent(12):
		t.file, isEdited = patched(t.file, edit), true
		// See drawFiles for what a drop-in can break by coming after the defaults.
		t.isWhole = t.isWhole || slices.ContainsFunc([]string{"featureGates", "podLogsDir", "maxParallelImagePulls", "kind", "apiVersion"},
			func(key string) bool { return bytes.Contains(edit, []byte(key)) })
	}
	if t.isWhole && t.percent(20) {
		t.file = patched(t.file, []byte(`{"evictionHard": null}`))
	}
	if !t.isWhole {
		t.file, err = jsonpatch.CreateMergePatch(t.beforeFile, t.file)
	}
	return isEdited, errors.Join(err, t.ask())
}

func (t *trial) ask() error {
	change, err := configchange.Parse(t.file, &t.isWhole)
	if err == nil {
		t.answer = tryconfig.Ask(t.cluster, change, tryconfig.Question{})
	}
	return err
}

// writeFiles gives the kubelet a part of a file as a drop-in.
func (t *trial) writeFiles() (dropIns string, err error) {
	if t.isWhole {
		return kubeletFiles{main: t.file}.write()
	}
	dropIn, err := jsonpatch.MergeMergePatches(t.file, []byte(fileHeader))
	if err != nil {
		return "", err
	}
	return kubeletFiles{main: t.beforeFile, dropIn: dropIn}.write()
}

// judgeStart makes the fixes if the kubelet does not start. It reports whether the kubelet starts in the end.
func (t *trial) judgeStart(ctx context.Context) (starts bool, err error) {
	for wasMended := false; ; wasMended = true {
		dropIns, err := t.writeFiles()
		if err != nil {
			return false, err
		}
		truth, group := t.start(ctx, configPath, dropIns, t.info, kernel{}), t.answer.Groups[0]
		for _, unchecked := range t.answer.Unchecked {
			if unchecked.Name == "flags" {
				t.wrong("a flag is suspected, and the kubelet has none")
			}
		}
		switch {
		case truth == nil && group.Verdict == tryconfig.DoesNotStart:
			t.wrong("started, but predicted to fail")
			return false, nil
		case truth == nil:
			if wasMended {
				t.tally.Played[playedMend]++
			}
			return true, nil
		case wasMended:
			t.wrong(fmt.Sprintf("the fixes do not make it start: %.90s", truth))
			return false, nil
		case group.Needs != nil:
			t.wrong(fmt.Sprintf("predicted to start, but: %.90s", truth))
			return false, nil
		case !group.Mended:
			t.tally.Played["start: fails, and has no fix"]++
			return false, nil
		}
		if err := errors.Join(t.makeFixes(group.StartErrors), t.ask()); err != nil {
			return false, err
		}
	}
}

func (t *trial) makeFixes(found []kubelet.StartError) (err error) {
	merge := jsonpatch.MergeMergePatches
	if t.isWhole {
		merge = jsonpatch.MergePatch
	}
	for i := 0; i < len(found) && err == nil; i++ {
		t.file, err = merge(t.file, patchOf(*found[i].Fix))
	}
	return err
}

// loadedConfig returns what the kubelet's own code makes of the files that were written last.
func (t *trial) loadedConfig(ctx context.Context) (config, error) {
	dropIns, err := t.writeFiles()
	if err != nil {
		return config{}, err
	}
	file, err := loadConfigFile(ctx, configPath)
	if err == nil && dropIns != "" {
		_, err = mergeDropIns(file, dropIns)
	}
	if err != nil {
		return config{}, err
	}
	node, err := nodeConfigOf(file, t.info)
	c := config{
		policy: file.TopologyManagerPolicy, scope: file.TopologyManagerScope, topologyOptions: file.TopologyManagerPolicyOptions,
		cpuPolicy: file.CPUManagerPolicy, cpuOptions: file.CPUManagerPolicyOptions, memoryPolicy: file.MemoryManagerPolicy,
		gates: file.FeatureGates, reservedCPUs: node.ReservedSystemCPUs, reservedMemory: map[int]int64{},
	}
	var memory int64
	for _, reserved := range []corev1.ResourceList{node.KubeReserved, node.SystemReserved} {
		c.reservedMilliCPU += reserved.Cpu().MilliValue()
		c.reservedPages += reserved.Name(pages2Mi, "").Value()
		memory += reserved.Memory().Value()
	}
	for _, threshold := range node.HardEvictionThresholds {
		if threshold.Signal == evictionapi.SignalMemoryAvailable {
			memory += evictionapi.GetThresholdQuantity(threshold.Value, new(byteQuantity(int64(t.info.MemoryCapacity)))).Value()
		}
	}
	if c.memoryPolicy != "Static" {
		c.reservedMemory[0] = memory
		return c, err
	}
	for _, entry := range file.ReservedMemory {
		c.reservedMemory[int(entry.NumaNode)] += entry.Limits.Memory().Value()
	}
	return c, err
}

func (t *trial) wrong(kind string) {
	details := fmt.Sprintf("before: %sfile (whole: %t): %s\n", &t.before, t.isWhole, t.file)
	for _, pod := range t.pods {
		details += pod.Name + " " + describePod(&pod.Spec) + "\n"
	}
	t.noteWrong(kind, details+"numascout: "+string(toJSON(t.answer)))
}
