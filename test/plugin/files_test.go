package plugin

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/internal/capture"
	"github.com/numascout/numascout/kubelet/codec"
	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/synthetic"
)

// recorded returns a step's CustomNodeResource, and the flags that read it with its Node and pods.
func recorded(t *testing.T, step string) (object *cnr.CustomNodeResource, from []string) {
	report, err := capture.Replay(os.DirFS(fixture.Step(t, step)), time.Now())
	fixture.Must(t, err)
	object = codec.ToCNR(report.Node)
	return object, []string{
		"--from",
		jsonFile(t, object),
		"--from",
		fixture.Recording(step, "node.json"),
		"--from",
		fixture.Recording(step, "pods.json"),
	}
}

func TestWhyOnRecordedRefusals(t *testing.T) {
	_, from := recorded(t, "init/4-leftover-refused")
	numa(t, "why refused", from...).expect(t, 0, "speaks of the present", `Container "app" needs 3 CPUs and 64Mi on one NUMA node.`,
		"default/big-init holds 4 CPUs, 3 left by its init container", "It would fit with 2 CPUs, or once default/big-init is gone.")
	_, from = recorded(t, "span/3-small-refused")
	numa(t, "why small", from...).expect(t, 0, "default/wide has memory across NUMA 0-1", "It would fit once default/wide is gone.")
}

func TestSixEmptyLabNodesInThreeZones(t *testing.T) {
	object, _ := recorded(t, "devices/1-registered")
	template := string(fixture.Read(t, jsonFile(t, object))) + string(fixture.Read(t, fixture.Recording("devices/1-registered/node.json")))
	var nodes strings.Builder
	for i := range 6 {
		zoned := strings.Replace(
			template,
			`"kubernetes.io/os"`,
			fmt.Sprintf(`%q: "z%d", "kubernetes.io/os"`, corev1.LabelTopologyZone, i/2),
			1,
		)
		nodes.WriteString(strings.ReplaceAll(zoned, fixture.NodeName, fmt.Sprint("lab-", i)))
	}
	place := func(flags string) result {
		return numaWithInput(t, nodes.String(), strings.Fields("place --from - --cpu 3 --memory 64Mi "+flags)...)
	}
	place("--replicas 18 --spread zone").expect(t, 0, "6 in z0, 6 in z1, 6 in z2")
	place("--replicas 19 --spread zone").expect(t, 1, "Impossible", "room for 18 of 19 pods (1 short)")
	place("--replicas 12 --spread zone=1:2").expect(t, 0, "By zone: 6 in z0, 6 in z1.")
	place("--replicas 13 --spread zone=1:2").expect(t, 1, "Impossible", "room for 12 of 13 replicas (1 short)")
}

func TestMistakesGetAClearMessage(t *testing.T) {
	for line, want := range map[string]string{
		"place -f WEB --spread zone=3:2":              "the minimum, 3, is above the maximum, 2",
		"place -f WEB --spread zone=-1:2":             `"-1" is not a count`,
		"place -f WEB --spread zone=2":                "KEY=MIN:MAX",
		"place -f WEB --spread zone --spread zone":    "names zone twice",
		"place -f WEB --spread rack":                  `no node has the label "rack"`,
		"place -f WEB --spread region":                "no node has a region",
		"place -f WEB --replicas -2":                  "cannot plan -2 replicas",
		"place -f WEB --add rt=-1":                    "write POOL=N",
		"place -f WEB --add gpu=1":                    `pool "gpu" has no node`,
		"place -f WEB --without node-9":               `there is no node "node-9"`,
		"zones --replicas 3":                          "which pod?",
		"fit --cpu 2":                                 "give both --cpu and --memory",
		"fit --cpu 2 --memory 16GB":                   `--memory: "16GB" is not a quantity`,
		"fit --cpu -2 --memory 1Gi":                   "--cpu: it must not be negative",
		"fit --device gpu=1":                          "--device gpu: no such resource",
		"fit -f WEB --cpu 1":                          "either -f",
		"fit -f WEB --workload db":                    "it has deployment/web",
		"fit -f absent.yaml":                          "absent.yaml: no such file",
		"top -o xml":                                  "use one of json, yaml, wide",
		"top -l pool=none":                            "no node matches",
		"top --by rack":                               `no node has the label "rack"`,
		"top --watch":                                 "--watch needs a cluster",
		"describe etl":                                "a pod is named pod/NAME",
		"why svc/web":                                 "check the kind",
		"why deploy/web -n shop":                      "try -n default",
		"claim --cpu 1":                               "give both",
		"claim --cpu 1 --memory 1 --cpu-overcommit 0": "give a number above 0",
		"fit --device a.b/c=1 --device a.b/c=2":       "a.b/c is given twice",
		"claim --cpu 1 --memory 1 --cpu-max-share 50": "give a fraction",
		"top --by pool --pool-label pol":              `no node has the label "pol"`,
		"place -f WEB --zone-label zon":               `no node has the label "zon"`,
		"top --workload web":                          "give -f FILE",
		"fit --workload web --cpu 1 --memory 1Gi":     "give -f FILE",
		"snapshot -o yaml":                            "here -o names a file",
		"snapshot":                                    "give -o FILE",
	} {
		numa(t, line+" --from FLEET").expect(t, 2, want)
	}
}

func TestAnswersDoNotMislead(t *testing.T) {
	pod := synthetic.Pod(synthetic.App("app", "cpu=3 memory=64Mi"))
	pod.Spec.Volumes = []corev1.Volume{
		{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{}}},
	}
	for _, command := range []string{"fit", "place --replicas 6", "zones --replicas 6"} {
		numa(t, command+" -n shop --from FLEET -f", jsonFile(t, pod)).expect(t, 1, "the volumes of pod/ are not checked")
		if r := numa(t, command+" --from FLEET -f WEB"); strings.Contains(r.out+r.errOut, "ot checked") {
			t.Errorf("%s warns of what the manifest does not use:\n%s%s", command, r.out, r.errOut)
		}
	}
	numa(t, "place --cpu 5 --memory 1Mi --from FLEET").expect(t, 1, "run kubectl numa fit on the same pod")
	numa(t, "zones -f WEB --without zone=a --without zone=b --from FLEET").expect(t, 1, "two zones or more")
	numa(t, "fit --cpu 1 --memory 0.1Gi --from FLEET").expect(t, 1, "a fraction of a byte")
	numa(
		t,
		"claim --cpu 1 --memory 1Gi --from",
		jsonFile(t, codec.ToCNR(synthetic.Lab("n").Topology)),
	).expect(t, 1, "can be granted: there is no Node")
}

func TestADaemonSetHasNoDefaultCount(t *testing.T) {
	const manifest = "apiVersion: apps/v1\nkind: DaemonSet\nmetadata: {name: d}\nspec: {template: {spec: {containers: [{name: c}]}}}"
	numaWithInput(
		t,
		manifest,
		"place",
		"-f",
		"-",
		"--from",
		fixture.Path("examples", "fleet.json"),
	).expect(t, 2, "daemonset/d has no count of replicas")
}

func TestAScopedQuotaIsNotReplaced(t *testing.T) {
	scoped := exampleQuota()
	scoped.Namespace, scoped.Name, scoped.Spec.Scopes = "shop", "compute", []corev1.ResourceQuotaScope{corev1.ResourceQuotaScopeTerminating}
	scoped.APIVersion, scoped.Kind = "v1", "ResourceQuota"
	numa(t, "claim -n shop --cpu 1 --memory 1Gi -o yaml --from FLEET --from", jsonFile(t, scoped)).expect(t, 0, "name: compute-all")
}

func TestNodesWithoutAZone(t *testing.T) {
	bare := synthetic.Lab("bare")
	from := jsonFile(t, codec.ToCNR(bare.Topology), bare.Node, exampleHost(0).Pods[0])
	input := strings.ReplaceAll(string(fixture.Read(t, from)), "node-0", "bare")
	run := func(command string) result {
		return numaWithInput(
			t,
			input,
			append(
				strings.Fields(command),
				"--cpu",
				"3",
				"--memory",
				"64Mi",
				"--from",
				fixture.Path("examples", "fleet.json"),
				"--from",
				"-",
			)...)
	}
	run("place --spread zone").expect(t, 0, "bare: it has no zone, so --spread leaves it out")
	run("zones --replicas 6").expect(t, 1, "Insufficient Node information", "bare: no zone")
	run("top --by zone").expect(t, 0, "(none) 1")
}

func TestObjectsOfOtherProducersAndVersions(t *testing.T) {
	const foreign = `{"apiVersion": "node.katalyst.kubewharf.io/v1alpha1", "kind": "CustomNodeResource", "metadata": {"name": "n"},
		"status": {"topologyPolicy": "NumericPodLevel", "topologyZone": [{"type": "Socket", "name": "0", "children": [{"type": "Numa", "name": "0",
		"resources": {"allocatable": {"cpu": "24"}}, "allocations": [{"consumer": "a/\u001b[2Jb/c", "requests": {"cpu": "4"}}]}]}]}}`
	ours := string(fixture.Read(t, jsonFile(t, codec.ToCNR(synthetic.Lab("n").Topology))))
	for cause, input := range map[string]string{
		"another producer":  foreign,
		"a newer numascout": strings.Replace(ours, `format","value":"1"`, `format","value":"3"`, 1),
		"cannot unmarshal":  strings.Replace(foreign, `"name": "0",`+"\n", `"name": 0,`, 1),
		"is not a quantity": strings.Replace(foreign, `"24"`, `"1e-999999999"`, 1),
	} {
		numaWithInput(t, input, "fit", "--from", "-", "--cpu", "1", "--memory", "1Mi").expect(t, 1, "Unknown: n", cause)
		numaWithInput(t, input, "top", "--from", "-").expect(t, 0, "foreign")
	}
	numaWithInput(t, foreign, "top", "--from", "-").expect(t, 0, "NumericPodLevel", "4/24")
	numaWithInput(t, foreign, "describe", "n", "--from", "-").expect(t, 0, `0 cpu 4 24 a/\x1b[2Jb`)
	numaWithInput(t, ours, "fit", "--from", "-", "--cpu", "3", "--memory", "1Mi").expect(t, 1, "Admit 3 (NUMA-only): n")
}

func TestOthersTextStaysText(t *testing.T) {
	const hostile = "x\x1b[2J\u202e\u009by"
	h := synthetic.Lab(hostile).Label(corev1.LabelTopologyZone, hostile).Hold(hostile, "2-15", mi, "0")
	h.Refuse("refused", hostile, "cpu=1 memory=1Mi")
	from := jsonFile(t, codec.ToCNR(h.Topology), h.Node, h.Pods[0], h.Pods[1])
	for _, line := range []string{"top", "top --by zone", "why", "why -o json", "why -o yaml", "fit -f WEB", "zones -f WEB", "describe " + hostile, "describe pod/" + hostile, "why " + hostile + "z"} {
		if r := numa(
			t,
			line,
			"--from",
			from,
		); strings.ContainsAny(r.out+r.errOut, "\x1b\u009b\u202e") ||
			!strings.Contains(r.out+r.errOut, "[2J") {
			t.Errorf("%q printed %q", line, r.out+r.errOut)
		}
	}
}
