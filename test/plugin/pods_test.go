package plugin

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/numascout/numascout/internal/query/pods"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/synthetic"
)

func lastPod(h *synthetic.Host) *corev1.Pod { return h.Pods[len(h.Pods)-1] }

func refOf(pod *corev1.Pod) kubelet.PodRef { return kubelet.PodFromAPI(pod).Ref }

// holdWithDevice adds a pod that is pinned to NUMA node 1, and also has the host's first device.
func holdWithDevice(h *synthetic.Host, name string) {
	h.Hold(name, "4-5", 64*mi, "1")
	device := h.Topology.Allocations.Devices[0]
	lastPod(h).Spec.Containers[0] = synthetic.App("app", fmt.Sprintf("cpu=2 memory=64Mi %s=1", device.Resource))
	for _, assignment := range h.Topology.Allocations.Pods {
		if assignment.Pod.Name == name {
			assignment.Containers[0].Devices = map[kubelet.Resource][]string{device.Resource: {device.ID}}
		}
	}
}

// refuseResize has the pod ask for the amounts, and keep those that it has.
func refuseResize(pod *corev1.Pod, amounts string) {
	held := pod.Spec.Containers[0].Resources
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "app", Resources: &held, AllocatedResources: held.Requests}}
	pod.Status.Resize = corev1.PodResizeStatusInfeasible
	pod.Spec.Containers[0] = synthetic.App("app", amounts)
}

// rowsOf returns the lines of a table, with one space between the cells.
func rowsOf(text string) (rows []string) {
	for line := range strings.Lines(text) {
		rows = append(rows, strings.Join(strings.Fields(line), " "))
	}
	return rows
}

func podsIn(t *testing.T, r result) []pods.Pod {
	t.Helper()
	var list struct{ Items []pods.Pod }
	if err := json.Unmarshal([]byte(r.out), &list); err != nil {
		t.Fatalf("%v: %+v", err, r)
	}
	return list.Items
}

func TestEachPodGetsItsVerdict(t *testing.T) {
	aligned := func(h *synthetic.Host) { h.Hold("p", "4-5", 64*mi, "1") }
	unbound := func(h *synthetic.Host) {
		inFlight(h, "p", "cpu=2 memory=64Mi")
		lastPod(h).Spec.NodeName = ""
	}
	withFinding := func(severity kubelet.Severity) func(*synthetic.Host) {
		return func(h *synthetic.Host) {
			aligned(h)
			h.Topology.Findings = []kubelet.Finding{
				{Kind: kubelet.HostLoad, Severity: severity, Pod: refOf(lastPod(h)), Expected: "idle CPUs", Seen: "40% load"},
			}
		}
	}
	for _, c := range []struct {
		name    string
		edit    func(*synthetic.Host)
		problem bool
		// row is the pod's line after its name, and may stop short. headline is what describe starts with.
		row, headline string
	}{
		{"aligned", aligned, false, "Guaranteed 4-5 1 - Aligned - no -", "is pinned and aligned."},
		{"our scheduler's", func(h *synthetic.Host) {
			aligned(h)
			lastPod(h).Spec.SchedulerName = "numascout"
		}, false, "Guaranteed 4-5 1 - Aligned - yes -", "is pinned and aligned."},
		{"a static pod that names our scheduler", func(h *synthetic.Host) {
			aligned(h)
			lastPod(h).Spec.SchedulerName = "numascout"
			lastPod(h).OwnerReferences = controlledBy("Node", h.Node.Name)
		}, false, "Guaranteed 4-5 1 - Aligned - no -", "is pinned and aligned."},
		{"a near device", func(h *synthetic.Host) {
			holdWithDevice(h.Devices("x.io/nic", "1"), "p")
		}, false, "Guaranteed 4-5 1 x.io/nic=1 Aligned - no -", "is pinned and aligned."},
		{"a far device", func(h *synthetic.Host) {
			holdWithDevice(h.Devices("x.io/nic", "3"), "p")
		}, true, `Guaranteed 4-5 1,3 x.io/nic=1 Misaligned - no container "app" has CPUs on NUMA 1`, "is not aligned."},
		{"hardware that names no NUMA node", func(h *synthetic.Host) {
			holdWithDevice(h.Devices("x.io/nic", ""), "p")
		}, false, `Guaranteed 4-5 1 x.io/nic=1 Pinned - no container "app" is not known to be aligned`, "is pinned."},
		{"a pseudo-device", func(h *synthetic.Host) {
			holdWithDevice(h.Devices("devices.kubevirt.io/tun", ""), "p")
		}, false, "Guaranteed 4-5 1 devices.kubevirt.io/tun=1 Aligned - no -", "is pinned and aligned."},
		{"an ordinary pod", func(h *synthetic.Host) {
			h.Run("p", synthetic.App("app", "cpu=100m"))
		}, false, "Burstable shared - - NotPinned - - the pod is not Guaranteed", "is not pinned."},
		{"a fraction of a CPU", func(h *synthetic.Host) {
			h.Topology.Config.MemoryManager = kubelet.ManagerOff
			h.Run("p", synthetic.App("app", "cpu=1500m memory=64Mi"))
		}, false, `Guaranteed shared - - NotPinned - no container "app" asks for a fractional CPU (1500m)`, "is not pinned."},
		{"a sidecar without limits", func(h *synthetic.Host) {
			h.Run("p", synthetic.App("app", "cpu=2 memory=64Mi"), synthetic.App("sidecar", ""))
		}, true, `Burstable shared - - NotPinned - - it asks for whole CPUs, but the pod is not Guaranteed, as container "sidecar"`, "is not pinned."},
		{"no CPU manager", func(h *synthetic.Host) {
			h.Topology.Config.CPUManager, h.Topology.Config.MemoryManager = kubelet.ManagerOff, kubelet.ManagerOff
			h.Run("p", synthetic.App("app", "cpu=2 memory=64Mi"))
		}, true, "Guaranteed shared - - NotPinned - no it asks for whole CPUs, but the node's CPU manager is off", "is not pinned."},
		{"an NRI plugin's cpuset", func(h *synthetic.Host) {
			pod := audited(h).Run("p", synthetic.App("app", "cpu=100m"))
			h.Topology.Coverage.Containers = []kubelet.ContainerCoverage{{Pod: refOf(pod), Container: "app", CPUs: synthetic.IDs("6-7")}}
		}, false, "Burstable 6-7 - - PinnedByOthers", "is left to another program to pin."},
		{"a refused resize to whole CPUs", func(h *synthetic.Host) {
			h.Topology.Config.MemoryManager = kubelet.ManagerOff
			refuseResize(h.Run("p", synthetic.App("app", "cpu=500m memory=64Mi")), "cpu=1 memory=64Mi")
		}, true, `Guaranteed shared - - NotPinned - no the kubelet has refused to resize it; ` +
			`container "app" asks for a fractional CPU (500m)`, "is not pinned."},
		{"a refused resize of a pinned pod", func(h *synthetic.Host) {
			aligned(h)
			refuseResize(lastPod(h), "cpu=2500m memory=64Mi")
		}, true, "Guaranteed 4-5 1 - Aligned - no the kubelet has refused to resize it", "is pinned and aligned."},
		{"a note", withFinding(kubelet.SeverityNote), false, "Guaranteed 4-5 1 - Aligned note:HostLoad no -", "is pinned and aligned."},
		{
			"a warning", withFinding(kubelet.SeverityWarning), true,
			"Guaranteed 4-5 1 - Aligned warning:HostLoad no expected idle CPUs; seen 40% load", "is pinned and aligned, but has 1 warning.",
		},
		{"an earlier pod of the same name", func(h *synthetic.Host) {
			withFinding(kubelet.SeverityError)(h)
			lastPod(h).UID, lastPod(h).Status.Phase = "another", corev1.PodPending
		}, true, "Guaranteed - - - Pending - no it has a node", "is pending."},
		{"a dead agent", func(h *synthetic.Host) {
			aligned(h)
			h.Pods[0].Status.Conditions[0].Status = corev1.ConditionFalse
		}, true, "Guaranteed unknown unknown - Unknown unknown no nothing current is known of its node", "may or may not be pinned."},
		{"refused", func(h *synthetic.Host) {
			h.Refuse("p", admission.TopologyAffinityError, "cpu=5 memory=64Mi")
		}, true, "Guaranteed - - - Refused - no the kubelet refused it with TopologyAffinityError", "was refused."},
		{"about to be refused", func(h *synthetic.Host) {
			inFlight(h, "p", "cpu=5 memory=64Mi")
		}, true, "Guaranteed - - - Pending - no it has a node, whose kubelet is about to refuse it", "is pending."},
		{"without a node", unbound, true, "Guaranteed - - - Pending - no its scheduler has not tried it yet", "is pending."},
		{"gated", func(h *synthetic.Host) {
			unbound(h)
			lastPod(h).Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "x.io/queue"}}
		}, false, "Guaranteed - - - Pending - no a scheduling gate holds it back", "is pending."},
		{"finished", func(h *synthetic.Host) {
			inFlight(h, "p", "cpu=2 memory=64Mi")
			lastPod(h).Status.Phase = corev1.PodSucceeded
		}, false, "Guaranteed - - - Ended - - it has succeeded", "has ended."},
	} {
		t.Run(c.name, func(t *testing.T) {
			h := exampleHost(1)
			c.edit(h)
			path := objectsOf(t, h)
			expectInFileAndSnapshot(t, path, "pods p --no-headers", 0, "p "+c.row)
			problems := numa(t, "pods --problems -o name --from", path)
			if c.problem {
				fixture.Expect(t, "--problems", fmt.Sprint("pod/p\n", 1), fmt.Sprint(problems.out, problems.status))
			} else {
				fixture.Expect(t, "--problems", "0", fmt.Sprint(problems.out, problems.status))
			}
			fixture.Expect(t, "describe", "default/p "+c.headline, rowsOf(numa(t, "describe pod/p --from", path).out)[0])
		})
	}
}

func TestAVirtualMachineIsAligned(t *testing.T) {
	inCase(t, "kubevirt-never-aligned", "pods --from @cluster.json").expect(t, 0, "1-2 0 devices.kubevirt.io/kvm=1 Aligned")
	inCase(t, "kubevirt-never-aligned", "describe pod/launcher --from @cluster.json").expect(t, 0, "is pinned and aligned.")
	inCase(t, "kubevirt-never-aligned", "describe pod/launcher -o json --from @cluster.json").expect(t, 0, `"aligned": true`)
}

func TestAStuckResizeLeadsToWhy(t *testing.T) {
	r := inCase(t, "resize-infeasible", "describe pod/web --from @cluster.json")
	r.expect(t, 0, "(500m)", "The kubelet has refused to resize it.", "kubectl numa why -n default web")
	r.lacks(t, "800m")

	h := synthetic.Lab("n0").Hold("db-0", "4-5", 64*mi, "1")
	refuseResize(own(h, "StatefulSet", "db"), "cpu=4 memory=64Mi")
	onHost(t, h, "describe sts/db").expect(t, 0, "1 with a problem", "refused to resize it.", "kubectl numa why -n default db-0")
}

func TestAFaultThatNamesOnlySomeVictimsClearsNoPinnedPod(t *testing.T) {
	h := exampleHost(1).Hold("named", "4", mi, "1").Hold("unnamed", "5", mi, "1")
	h.Run("shared", synthetic.App("app", "cpu=100m"))
	intrusion := kubelet.Finding{
		Kind: kubelet.Intrusion, Severity: kubelet.SeverityError, Expected: "none", Seen: "CPUs 0-15",
		Pod: refOf(h.Pods[0]), Hurts: []kubelet.PodName{refOf(h.Pods[1]).PodName},
	}
	h.Topology.Findings = []kubelet.Finding{intrusion}
	fixture.Expect(t, "with all named", "pod/named\n", numa(t, "pods --problems -o name --from", objectsOf(t, h)).out)

	h.Topology.Findings[0].HurtsOmitted = 1
	path := objectsOf(t, h)
	fixture.Expect(t, "with some named", []string{
		"named Guaranteed 4 1 - Aligned error:Intrusion no of kube-system/numascout-node-1, expected none; seen CPUs 0-15",
		"unnamed Guaranteed 5 1 - Aligned unknown no the finding Intrusion on its node hurts more pods than it names",
	}, rowsOf(numa(t, "pods --problems --no-headers --from", path).out))
	numa(t, "describe pod/unnamed --from", path).expect(t, 0, "It may have a fault", "kubectl numa describe node-1")

	h.Topology.Findings[0].Hurts[0].Namespace = "other"
	numa(t, "findings -n default --from", objectsOf(t, h)).expect(t, 0, "for namespace default: 1 error.")
	numa(t, "findings -n empty --from", objectsOf(t, h)).expect(t, 0, "for namespace empty: no errors or warnings.")
}

func TestTheHostsWorkIsAFaultOnlyOfThePodsThatItNames(t *testing.T) {
	h := audited(exampleHost(1).Hold("isolated", "4", mi, "1").Hold("plain", "5", mi, "1"))
	h.Topology.Findings = []kubelet.Finding{{
		Kind: kubelet.Interrupts, Severity: kubelet.SeverityWarning,
		CPUs: synthetic.IDs("4-5"), Hurts: []kubelet.PodName{refOf(h.Pods[1]).PodName},
	}}
	path := objectsOf(t, h)
	fixture.Expect(t, "problems", "pod/isolated\n", numa(t, "pods --problems -o name --from", path).out)
	numa(t, "describe pod/isolated --from", path).expect(t, 0, "but has 1 warning", "Failed: Interrupts.")
	numa(t, "describe pod/plain --from", path).expect(t, 0, "is pinned and aligned.", "Only a note: Interrupts.")
}

func TestPodsAreSelectedInFilesAndSnapshots(t *testing.T) {
	h := exampleHost(1).Hold("db", "4", mi, "1")
	lastPod(h).Labels = map[string]string{"app": "db"}
	ownedByWeb(h.Run("web-7c9-a", synthetic.App("app", "cpu=100m")))
	done := h.Run("backup-29000000-x", synthetic.App("app", ""))
	done.Labels, done.Status.Phase = map[string]string{"app": "db"}, corev1.PodSucceeded
	done.OwnerReferences = controlledBy("Job", "backup-29000000")
	path := objectsOf(t, h)
	snapshot := t.TempDir() + "/snapshot.json"
	numa(t, "snapshot -o", snapshot, "--from", path).expect(t, 0)
	for selection, want := range map[string]string{
		"":               "backup-29000000-x db web-7c9-a",
		"-n kube-system": "numascout-node-1",
		"-A":             "backup-29000000-x db web-7c9-a numascout-node-1",
		"-l app=db":      "backup-29000000-x db",
		"-l app!=db":     "web-7c9-a",
		"-l app=none":    "",
		"-l app=db --field-selector status.phase=Running":       "db",
		"--field-selector spec.schedulerName=default-scheduler": "backup-29000000-x db web-7c9-a",
		"web-7c9-a po/db":      "db web-7c9-a",
		"deploy/web":           "web-7c9-a",
		"deployments.apps/web": "web-7c9-a",
		"rs/web-7c9":           "web-7c9-a",
		"cj/backup":            "backup-29000000-x",
	} {
		for _, input := range []string{path, snapshot} {
			r := numa(t, "pods -o jsonpath={.items[*].metadata.name} "+selection, "--from", input)
			fixture.Expect(t, selection+r.errOut, want, r.out)
		}
	}
	numa(t, "pods --field-selector status.podIP=10.0.0.1 --from", snapshot).expect(t, 2, "a snapshot does not keep status.podIP")
	numa(t, "pods -l app=none --from", path).expect(t, 0, "No pod in namespace default matches")
	numa(t, "pods db gone --from", path).expect(t, 2, "db Guaranteed", "found no pod gone")
}

func TestPodsOfOldSnapshots(t *testing.T) {
	const withoutLabels = "pods -A -o custom-columns=A:.metadata.name,B:.verdict,C:.cpus,D:.numa,E:.problem,F:.finding.kind --from"
	current := numa(t, withoutLabels+" FLEET")
	current.expect(t, 0, "etl Aligned 4 1 false Stranded")
	fixture.Expect(t, "version 1", current.out, numa(t, withoutLabels+" testdata/fleet-v1.json").out)
	fixture.Expect(
		t,
		"version 2",
		numa(t, "pods -A -o json --from FLEET").out,
		numa(t, "pods -A -o json --from testdata/fleet-v2.json").out,
	)
	numa(t, "pods db --from testdata/fleet-v1.json").expect(t, 0, "Aligned - unknown")
	numa(t, "pods -l app=db --from testdata/fleet-v1.json").expect(t, 2, "version 1 lacks the pods' labels")
	numa(t, "describe deploy/web --from testdata/fleet-v1.json").expect(t, 0, "3 Refused")
}

func TestPodsPrintsKubectlsFormats(t *testing.T) {
	savedOnWindows := textFile(t, "\ufeffPOD  CPUS\r\n{.metadata.name}  cpus\r\n\r\n")
	for flags, want := range map[string][]string{
		"db api -o name":                                {"pod/api", "pod/db"},
		"db -o jsonpath={.cpus}":                        {"8-11"},
		"db -o go-template={{.memory}}":                 {"268435456"},
		"db --template {{.node}}":                       {"node-1"},
		"db -o wide --no-headers":                       {"db Guaranteed 8-11 2 - Aligned - no 256Mi Running node-1 -"},
		"db -o custom-columns=A:qos,B:.foo":             {"A B", "Guaranteed <none>"},
		"db -o custom-columns-file=" + savedOnWindows:   {"POD CPUS", "db 8-11"},
		"-n empty -o custom-columns=A:qos --no-headers": nil,
		"api db etl -o name --sort-by .cpuCount":        {"pod/etl", "pod/api", "pod/db"},
		"db index queue -o name --sort-by memory":       {"pod/queue", "pod/db", "pod/index"},
		"db web-7c9-a api -o name --sort-by {.pinned}":  {"pod/web-7c9-a", "pod/api", "pod/db"},
	} {
		r := numa(t, "pods --from FLEET "+flags)
		r.expect(t, 0)
		fixture.Expect(t, flags, want, rowsOf(r.out))
	}
	numa(t, "pods db -o yaml --from FLEET").expect(t, 0, "kind: PodPinning", "verdict: Aligned")
	numa(t, "pods -n empty -o json --from FLEET").expect(t, 0, `"kind": "List"`, `"items": []`)
}

func TestAListOfPodsReadsBackAlikeInJSONAndYAML(t *testing.T) {
	h := exampleHost(1).Hold("db", "4", mi, "1")
	// YAML prints the first message as a block, and the second in flow style.
	messages := []string{"two\n\n  lines\n\n", "a change of \u202edirection", "- 1: yes"}
	for i, message := range messages {
		pod := h.Refuse(fmt.Sprint("refused-", i), admission.TopologyAffinityError, "cpu=5 memory=64Mi")
		pod.Status.Message = kubelet.RejectionPrefix + message
	}
	// More pods than are encoded at once.
	for i := range 1100 {
		h.Run(fmt.Sprint("small-", i), synthetic.App("app", ""))
	}
	path := objectsOf(t, h)
	for flags, count := range map[string]int{"-A": len(h.Pods), "-n none": 0} {
		inJSON, inYAML := numa(t, "pods -o json "+flags, "--from", path), numa(t, "pods -o yaml "+flags, "--from", path)
		converted, err := yaml.YAMLToJSONStrict([]byte(inYAML.out))
		fixture.Must(t, err)
		listed := podsIn(t, inJSON)
		fixture.Expect(t, "pods", count, len(listed))
		if !reflect.DeepEqual(listed, podsIn(t, result{out: string(converted)})) {
			t.Errorf("%s: the YAML differs from the JSON:\n%.3000s", flags, inYAML.out)
		}
		inJSON.expect(t, 0, `"kind": "List", "apiVersion": "v1"`)
		inYAML.expect(t, 0, "kind: List")
	}
	fixture.Expect(t, "a message", messages[0], podsIn(t, numa(t, "pods -o json --from", path))[1].Message)
}

func TestMistakesWithPodsGetAClearMessage(t *testing.T) {
	for line, want := range map[string]string{
		"pods db -A":                      "give -n in place of -A",
		"pods db -l a=b":                  "either names or selectors",
		"pods deploy/web db":              "or one workload",
		"pods node/node-1":                "--field-selector spec.nodeName=node-1",
		"pods -l a=(":                     "--selector",
		"pods --field-selector qos=x":     `pods cannot be selected by "qos"`,
		"pods -o table":                   `"table" is not one of wide, custom-columns`,
		"pods -o custom-columns":          "is not HEADER:PATH",
		"pods -o custom-columns=A:.a[":    "is not a path",
		"pods -o custom-columns-file=":    "name the file",
		"pods -o custom-columns-file=WEB": "a line of headers",
		"pods --sort-by .spec.nodeName":   "no pod has the field",
		"pods --sort-by .metadata":        "is not a single value",
		"pods -o jsonpath={.x} --allow-missing-template-keys=false": "x is not found: -o json shows the fields",
		"describe sts/web":  "found no pod of statefulset/web in namespace default",
		"describe pod/gone": "found no pod gone in namespace default",
		"describe deploy/":  "is not KIND/NAME",
	} {
		numa(t, line+" --from FLEET").expect(t, 2, want)
	}
	h := exampleHost(1).Hold("db", "4", mi, "1")
	h.Pods = nil
	numa(t, "pods --problems --from", objectsOf(t, h)).expect(t, 2, "the input lacks the pods")
}

func TestAPodsTextStaysText(t *testing.T) {
	const hostile = "a\x1b[2J\nb\u202e"
	h := exampleHost(1)
	pod := h.Refuse("p", admission.TopologyAffinityError, "cpu=5 memory=64Mi")
	pod.Status.Message += hostile
	pod.Labels = map[string]string{hostile: hostile}
	path := objectsOf(t, h)
	for _, line := range []string{
		"pods -o wide", "pods -o json", "pods -o yaml", "pods -o kyaml", "pods p -o jsonpath={.message}",
		"pods -o go-template={{.}}", "pods -o custom-columns=A:.message,B:.metadata.labels", "describe pod/p",
	} {
		if r := numa(t, line, "--from", path); strings.ContainsAny(r.out, "\x1b\u202e") || !strings.Contains(r.out, "[2J") {
			t.Errorf("%s prints %q", line, r.out+r.errOut)
		}
	}
	fixture.Expect(t, "lines", 1, len(rowsOf(numa(t, "pods -o wide --no-headers --from", path).out)))
}

func TestDescribeSumsUpAWorkload(t *testing.T) {
	hosts := []*synthetic.Host{exampleHost(1).Devices("x.io/nic", "1"), exampleHost(2)}
	holdWithDevice(hosts[0], "db-0")
	hosts[1].Hold("db-1", "4-5", 64*mi, "1").Hold("db-2", "8-9", 64*mi, "3")
	hosts[1].Topology.Findings = []kubelet.Finding{
		{Kind: kubelet.Throttled, Severity: kubelet.SeverityWarning, Pod: refOf(hosts[1].Pods[1])},
	}
	replicas := slices.Concat(hosts[0].Pods[1:], hosts[1].Pods[1:])
	hosts[1].Hold("stranger", "12", mi, "3")
	for kind, typed := range map[string]string{"StatefulSet": "sts", "DaemonSet": "ds", "Job": "job", "CloneSet": "cloneset"} {
		for _, pod := range replicas {
			pod.OwnerReferences = []metav1.OwnerReference{{Kind: kind, Name: "db", Controller: new(true)}}
		}
		expectInFileAndSnapshot(t, clusterFile(t, hosts), "describe "+typed+"/db", 0,
			strings.ToLower(kind)+"/db in namespace default has 3 pods, 2 with a problem.",
			"1 Aligned, but with a problem: db-1", "1 Misaligned: db-2", "1 Aligned: db-0", "warning Throttled: db-1",
			"It runs on 2 nodes, and is known to hold 6 exclusive CPUs, 192Mi of pinned memory and 1 x.io/nic.",
			"Not protected from refusal: 3 pods. The scheduler numascout", "kubectl numa describe -n default pod/db-1")
	}
	for _, pod := range replicas {
		pod.OwnerReferences, pod.Spec.SchedulerName = controlledBy("Job", "db"), "volcano"
	}
	if r := numa(t, "describe job db --from", clusterFile(t, hosts)); strings.Contains(r.out, "The scheduler") || r.status != 0 {
		t.Errorf("it advises a scheduler that would drop the job's gang: %+v", r)
	}
	numa(t, "describe deploy/web -o json --from FLEET").expect(t, 0, `"problems": 3`, `"verdict": "Refused"`)
	fixture.Expect(t, "the workload of a pod", "deployment/web", podsIn(t, numa(t, "pods deploy/web -o json --from FLEET"))[0].Workload)
}
