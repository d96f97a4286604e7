package plugin

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/synthetic"
)

// The files testdata/*-v1.json and *-v2.json were written by the releases whose snapshots have those versions.

const versionOneNote = "Note: a snapshot of version 1 lacks the pods' labels and specs, LimitRanges and disruption budgets.\n"

func TestVersionOneGivesTheSameAnswers(t *testing.T) {
	// The example has gained labels and devices since, so the cluster is made again without them.
	same := clusterFile(t, exampleHosts(), exampleQuota())
	for _, line := range []string{
		"top", "top --numa", "top --by zone", "findings", "describe pod/etl", "fit -f WEB", "why",
		"place -f WEB --spread zone", "zones -f WEB", "claim -n shop --cpu 60 --memory 8Gi -f WEB",
	} {
		old := numa(t, line+" -o json --from testdata/fleet-v1.json")
		current := numa(t, line+" -o json --from", same)
		// Version 1 did not keep the kubelet's message.
		current.out = strings.Replace(current.out, `      "message": "Resources cannot be allocated with Topology locality",`+"\n", "", 1)
		// Nor did it keep a running pod's scheduler.
		current.out = strings.Replace(current.out, `"protection": "Unprotected"`, `"protection": "Unknown"`, 1)
		old.errOut = strings.Replace(old.errOut, versionOneNote, "", 1)
		if old != current || old.status != 0 {
			t.Errorf("%s: version 1 says\n%+v\nand the current version\n%+v", line, old, current)
		}
	}
	numa(t, "fit -f WEB --from testdata/fleet-v1.json").expect(t, 0, strings.TrimSpace(versionOneNote))
	numa(t, "diff testdata/fleet-v1.json testdata/fleet-later-v1.json").expect(t, 1, "Nodes added: node-7")
}

func TestAHashSurvivesQuantitiesThatArePrintedOtherwiseOnceParsed(t *testing.T) {
	for _, path := range []string{"testdata/decimal-memory-v1.json", "testdata/decimal-memory-copied-v1.json"} {
		again := t.TempDir() + "/again.json"
		numa(t, "snapshot --from", path, "-o", again).expect(t, 0)
		numa(t, "diff testdata/decimal-memory-v1.json", again).expect(t, 0, "No change.")
	}
}

func TestVersionTwoGivesTheSameAnswers(t *testing.T) {
	for _, line := range []string{
		"top", "top --numa", "top --by zone", "findings", "describe pod/etl", "fit -f WEB", "why", "can-drain node-1",
		"place -f WEB --spread zone", "zones -f WEB", "claim -n shop --cpu 60 --memory 8Gi -f WEB", "describe node-1",
	} {
		old, current := numa(t, line+" -o json --from testdata/fleet-v2.json"), numa(t, line+" -o json --from FLEET")
		if old != current || old.status != 0 {
			t.Errorf("%s: version 2 says\n%+v\nand the current version\n%+v", line, old, current)
		}
	}
	numa(t, "diff testdata/fleet-v2.json FLEET").expect(t, 0, "No change.")
	numa(t, "diff FLEET testdata/fleet-later-v2.json").expect(t, 1, "Nodes added: node-7")
}

// testdata/every-field-v2.json is what the release of version 2 made of every-field.yaml.
func TestEveryFieldOfVersionTwoIsKept(t *testing.T) {
	const old, objects = "testdata/every-field-v2.json", "testdata/every-field.yaml"
	again := t.TempDir() + "/again.json"
	numa(t, "snapshot --from", old, "-o", again).expect(t, 0)
	for _, path := range []string{old, again} {
		numa(t, "diff", path, objects).expect(t, 0, "No change.")
		numa(t, "can-drain n0 --from", path).expect(t, 1, "the volumes of statefulset/db are not checked")
	}
	text := string(fixture.Read(t, objects))
	for original, edited := range map[string]string{
		"value: 1000": "value: 1001", "cpu: 250m": "cpu: 251m", "example.test/gpu}": "example.test/tpu}", "max: {cpu: 8}": "max: {cpu: 9}",
		"disruptionsAllowed: 1": "disruptionsAllowed: 2", "pods: 7": "pods: 8", "hostPort: 80": "hostPort: 81", "values: [n1]": "values: [n0]",
	} {
		numaWithInput(t, strings.Replace(text, original, edited, 1), "diff", old, "-").expect(t, 1)
	}
}

func TestAnEditedSnapshotOpensAndDiffers(t *testing.T) {
	for _, path := range []string{"testdata/fleet-v1.json", "testdata/fleet-v2.json", fixture.Path("examples", "fleet.json")} {
		text := string(fixture.Read(t, path))
		for edited, want := range map[string]string{
			strings.Join(slices.Delete(strings.Split(text, "\n"), 2, 3), "\n"): "Nodes removed: node-2",
			strings.Replace(text, `"pods":"50"`, `"pods":"51"`, 1):             "Also changed: resourcequotas",
		} {
			numaWithInput(t, edited, "diff", path, "-").expect(t, 1, want)
		}
		reformatted, err := yaml.JSONToYAML([]byte(text))
		fixture.Must(t, err)
		numaWithInput(t, string(reformatted), "diff", path, "-").expect(t, 0, "No change.")
	}
	lost := strings.Replace(string(fixture.Read(t, fixture.Path("examples", "fleet.json"))), `"template":"`, `"template":"x`, 1)
	numaWithInput(t, lost, "top", "--from", "-").expect(t, 2, "the snapshot is damaged", "is missing")
}

// schedulingFacts is a cluster with one of each fact that version 1 lacks, after a change to one of them.
func schedulingFacts(t *testing.T, change string) string {
	h := runWeb(synthetic.Lab("n0"), "ReplicaSet")
	h.Node.Status.NodeInfo.KernelVersion = "6.1.0"
	disruptions := budget("web", 1)
	limits := &corev1.LimitRange{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "LimitRange"},
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "limits"},
		Spec:       corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{{Type: corev1.LimitTypePod}}},
	}
	limits.Spec.Limits[0].Max = synthetic.Amounts("cpu=7 memory=1G")
	switch change {
	case "spelling":
		limits.Spec.Limits[0].Max = synthetic.Amounts("cpu=7000m memory=1e9")
	case "limit":
		limits.Spec.Limits[0].Max = synthetic.Amounts("cpu=8 memory=1G")
	case "budget":
		disruptions.Status.DisruptionsAllowed = 0
	case "kernel":
		h.Node.Status.NodeInfo.KernelVersion = "6.2.0"
	case "label":
		h.Pods[0].Labels["app"] = "other"
	case "readiness":
		h.Pods[0].Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionFalse}}
	}
	path := t.TempDir() + "/snapshot.json"
	numa(t, "snapshot -o", path, "--from", clusterFile(t, []*synthetic.Host{h}, disruptions, limits)).expect(t, 0)
	return path
}

func TestTheHashCoversWhatSchedulingReads(t *testing.T) {
	before := schedulingFacts(t, "")
	numa(t, "diff", before, schedulingFacts(t, "spelling")).expect(t, 0, "No change.")
	for change, want := range map[string]string{
		"limit":     "Also changed: limitranges",
		"budget":    "Also changed: poddisruptionbudgets",
		"kernel":    "changed on: n0",
		"label":     "changed on: n0",
		"readiness": "changed on: n0",
	} {
		numa(t, "diff", before, schedulingFacts(t, change)).expect(t, 1, want)
	}
}

func TestWhatVersionOneLacksIsNoChange(t *testing.T) {
	hosts := exampleHosts()
	for _, h := range hosts {
		audited(h)
	}
	same := clusterFile(t, hosts, exampleQuota(), budget("web", 1))
	numa(t, "diff testdata/fleet-v1.json", same).expect(t, 0, "No change.")
	numa(t, "diff", same, "testdata/fleet-v1.json").expect(t, 0, "No change.")
}
