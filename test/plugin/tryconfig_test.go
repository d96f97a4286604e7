package plugin

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/cluster/snapshot"
	"github.com/numascout/numascout/internal/query/tryconfig"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/synthetic"
)

const (
	staticCPUs = "cpuManagerPolicy: static\nreservedSystemCPUs: 0-1\n"
	allStatic  = staticCPUs + "memoryManagerPolicy: Static\nreservedMemory: [{numaNode: 0, limits: {memory: 100Mi}}]\n"
	singleNUMA = allStatic + "topologyManagerPolicy: single-numa-node\n"
)

// defaultHost has 4 NUMA nodes of 4 CPUs and 1Gi, and a kubelet with no settings.
func defaultHost(name string) *synthetic.Host {
	return synthetic.Lab(name).StartWith(kubelet.Settings{})
}

func pinnedHost(policy kubelet.TopologyPolicy) *synthetic.Host {
	return synthetic.Lab("n1").StartWith(synthetic.Pinning(policy, "0-1"))
}

func runGuaranteed(h *synthetic.Host, name, amounts string, more ...corev1.Container) *corev1.Pod {
	pod := h.Run(name, append(more, synthetic.App("app", amounts))...)
	pod.Status.QOSClass = corev1.PodQOSGuaranteed
	return pod
}

func saveHosts(tb testing.TB, path string, hosts ...*synthetic.Host) string {
	builder := cluster.NewBuilder()
	for _, h := range hosts {
		h.AddTo(builder)
	}
	c := builder.Build()
	c.ReadAt = exampleTime
	_, err := snapshot.Save(tb.Context(), path, c)
	fixture.Must(tb, err)
	return path
}

// tryConfig gives no FILE for an empty one.
func tryConfig(tb testing.TB, file, flags string, hosts ...*synthetic.Host) result {
	args := append(strings.Fields(flags), "--from", saveHosts(tb, filepath.Join(tb.TempDir(), "cluster.json"), hosts...))
	if file != "" {
		args = append(args, "-")
	}
	return numaWithInput(tb, file, append([]string{"try-config"}, args...)...)
}

func editSetup(tb testing.TB, h *synthetic.Host, edit func(*kubelet.Setup)) *synthetic.Host {
	setup, err := h.Topology.Setup.Decode()
	fixture.Must(tb, err)
	edit(&setup)
	h.Topology.Setup = setup.Encode()
	return h
}

// unpinnedHosts is the made-up cluster of examples/unpinned.json.
func unpinnedHosts() (hosts []*synthetic.Host) {
	hardware := synthetic.Hardware{Sockets: 2, NUMAPerSocket: 1, CoresPerNUMA: 8, Threads: 2, MemoryPerNUMA: 64 * synthetic.Gi}
	reserved := kubelet.ResourceSettings{KubeReserved: map[kubelet.Resource]string{kubelet.Memory: "2Gi"}}
	for number, pods := range []map[string]string{
		{"upf-0": "cpu=8 memory=16Gi", "cache-0": "cpu=4 memory=8Gi", "metrics": "cpu=500m memory=1Gi"},
		{"upf-1": "cpu=8 memory=16Gi", "cache-1": "cpu=4 memory=8Gi"},
		{"db": "cpu=20 memory=80Gi"},
	} {
		h := synthetic.New(fmt.Sprint("node-", number+1), hardware).StartWith(kubelet.Settings{ResourceSettings: reserved})
		h.Label("pool", []string{"rt", "rt", "db"}[number])
		for name, amounts := range pods {
			runGuaranteed(h, name, amounts)
		}
		h.Run("logs-"+h.Node.Name, synthetic.App("app", "cpu=100m")).Status.QOSClass = corev1.PodQOSBurstable
		hosts = append(hosts, h)
	}
	return hosts
}

func TestExampleOfUnpinnedNodesIsCurrent(t *testing.T) {
	path := fixture.Path("examples", "unpinned.json")
	fresh := path
	if !*update {
		fresh = filepath.Join(t.TempDir(), "unpinned.json")
	}
	fixture.Expect(t, path, string(fixture.Read(t, saveHosts(t, fresh, unpinnedHosts()...))), string(fixture.Read(t, path)))
}

func TestTryConfigMendsAFileThatDoesNotStart(t *testing.T) {
	for file, texts := range map[string][]string{
		"memoryManagerPolicy: static": {
			`Fix: set memoryManagerPolicy to "Static"`, `Fix: set reservedMemory to [{"numaNode":0,"limits":{"memory":"100Mi"}}]`,
			"It starts once that is mended",
		},
		"cpuManagerPolicy: static":                                       {`Fix: set kubeReserved.cpu to "1"`},
		allStatic + "systemReserved: {memory: 200Mi}":                    {`{"memory":"300Mi"}`},
		staticCPUs + "cpuManagerPolicyOptions: {full-pcpus-only: true}":  {`Fix: set cpuManagerPolicyOptions.full-pcpus-only to "true"`},
		"reservedSystemCPUs: 0":                                          {`Fix: set reservedSystemCPUs to "0"`},
		"reservedSystemCPUs: 14-17":                                      {`Fix: set reservedSystemCPUs to "14-15"`},
		"topologyManagerPolicy: single-numa":                             {`Fix: set topologyManagerPolicy to "single-numa-node"`},
		"topologyManagerScope: pods":                                     {`Fix: set topologyManagerScope to "pod"`},
		"cpuManagerPolicy: statik":                                       {`Fix: set cpuManagerPolicy to "static"`},
		staticCPUs + "cpuManagerPolicyOptions: {full-pcpu-only: 'true'}": {"Expected the spelling full-pcpus-only"},
		"kind: kubeletConfiguration":                                     {`Fix: set kind to "KubeletConfiguration"`},
		"maxPods: '200'":                                                 {"Fix: set maxPods to 200 It starts once that is mended"},
		"failSwapOn: 'false'":                                            {"Fix: set failSwapOn to false"},
		"featureGates: {MemoryQoS: 'true'}":                              {"Fix: set featureGates.MemoryQoS to true"},
		"maxPods: many":                                                  {"Expected maxPods to be a number"},
		"featureGates: {NoSuchGate: true}":                               {"Fix: remove featureGates.NoSuchGate"},
		"authentication: {}":                                             {`Fix: set kind to "KubeletConfiguration"`},
	} {
		tryConfig(t, file, "", defaultHost("n1")).expect(t, 1, append(texts, "the kubelet would not start on 1 of 1 node")...)
	}
	// No NUMA node has the whole reservation.
	tryConfig(t, "memoryManagerPolicy: Static\nkubeReserved: {memory: 1949Mi}", "", defaultHost("n1")).
		expect(t, 1, `[{"numaNode":0,"limits":{"memory":"513Mi"}},`, `{"memory":"512Mi"}}]`)
	swapping := defaultHost("n1")
	swapping.Topology.Kernel.SwapIsOn = true
	tryConfig(t, "maxPods: 100", "", swapping).expect(t, 1, "Fix: set failSwapOn to false")
}

func TestTryConfigWorksOutAShareOfMemoryForEachMachine(t *testing.T) {
	larger := synthetic.Lab("n2").AddMemory(0, kubelet.Memory, 4*mi).StartWith(kubelet.Settings{})
	tryConfig(t, allStatic+"evictionHard: {memory.available: 25%}", "", defaultHost("n1"), larger, defaultHost("n3")).
		expect(t, 1, "Does not start: n1, n3", `"1Gi"`, "Does not start: n2", `"1025Mi"`)
}

func TestTryConfigSaysWhatAChangeNeeds(t *testing.T) {
	const restart, drain = "Needs: a restart of the kubelet alone", "Needs: a drain, and a restart of the kubelet. No checkpoint"
	narrow := func() *synthetic.Host { return pinnedHost(kubelet.PolicyBestEffort).Hold("a", "4-5", 64*mi, "1") }
	for file, text := range map[string]string{
		"maxPods: 200": restart,
		"topologyManagerPolicy: single-numa-node":                   restart,
		"reservedSystemCPUs: '0'":                                   restart,
		"reservedSystemCPUs: 0-3":                                   "a drain, and cpu_manager_state deleted",
		"cpuManagerPolicy: none":                                    "No longer pinned: default/a",
		"memoryManagerPolicy: None":                                 "a drain, and memory_manager_state deleted",
		"reservedMemory: [{numaNode: 1, limits: {memory: 100Mi}}]":  "a drain, and memory_manager_state deleted",
		"cpuManagerPolicyOptions: {full-pcpus-only: 'true'}":        drain,
		"cpuManagerPolicyOptions: {strict-cpu-reservation: 'true'}": "a drain, and cpu_manager_state deleted",
	} {
		tryConfig(t, file, "", narrow()).expect(t, 0, text)
	}
	apart := pinnedHost(kubelet.PolicyBestEffort).Hold("a", "7-8", 64*mi, "1")
	tryConfig(t, "topologyManagerPolicy: restricted", "", apart).expect(t, 0, drain)

	// full-pcpus-only spares a pod without CPUs of its own, but the new policy still judges its memory.
	spread := pinnedHost(kubelet.PolicyBestEffort).Hold("a", "", 64*mi, "1-2")
	both := "topologyManagerPolicy: single-numa-node\ncpuManagerPolicyOptions: {full-pcpus-only: 'true'}"
	tryConfig(t, both, "", spread).expect(t, 0, drain)

	// A device without a NUMA node is in no hint, and the device manager gives hints if another device has a NUMA node.
	withDevice := func(numaOfEach ...string) *synthetic.Host {
		h := narrow().Devices("example.test/nic", numaOfEach...)
		h.Topology.Allocations.Pods[0].Containers[0].Devices = map[kubelet.Resource][]string{"example.test/nic": {"dev000"}}
		return h
	}
	tryConfig(t, "topologyManagerPolicy: single-numa-node", "", withDevice("", "1")).expect(t, 0, drain)
	tryConfig(t, "topologyManagerPolicy: single-numa-node", "", withDevice("", "")).expect(t, 0, restart)

	// In pod scope, the kubelet would assign CPUs to a running pod that has spec.resources.
	podLevel := synthetic.Pinning(kubelet.PolicySingleNUMANode, "0-1")
	podLevel.FeatureGates = map[string]bool{"PodLevelResourceManagers": true}
	gated := synthetic.Lab("n1")
	gated.Topology.Config.Version = "v1.37.2"
	tryConfig(t, "topologyManagerScope: pod", "", gated.StartWith(podLevel)).expect(t, 0, drain)
	tryConfig(t, "topologyManagerScope: pod", "", narrow()).expect(t, 0, restart)

	// The init container holds nothing now, and gets memory again by the new policy.
	initialized := narrow()
	initialized.Pods[0].Spec.InitContainers = []corev1.Container{synthetic.App("setup", "cpu=100m memory=64Mi")}
	tryConfig(t, "topologyManagerPolicy: single-numa-node", "", initialized).expect(t, 0, drain)

	atRisk := narrow()
	atRisk.Topology.Findings = []kubelet.Finding{{Kind: kubelet.RestartRisk, Subject: kubelet.MemoryCheckpointName}}
	tryConfig(t, "maxPods: 200", "", atRisk).expect(t, 0, "memory_manager_state deleted")

	withDaemon := defaultHost("n1")
	runGuaranteed(withDaemon, "daemon", "cpu=1 memory=64Mi").OwnerReferences = []metav1.OwnerReference{
		{APIVersion: "apps/v1", Kind: "DaemonSet", Name: "daemon", Controller: new(true)},
	}
	tryConfig(t, singleNUMA, "", withDaemon).expect(t, 0, "cpu_manager_state and memory_manager_state deleted",
		"restart the pinned pods that a drain leaves: default/daemon", "cpu 14 (now 16)")
}

func TestTryConfigPlaysThePodsInEveryOrder(t *testing.T) {
	with := func(pods ...string) *synthetic.Host {
		h := defaultHost("n1")
		for i, amounts := range pods {
			runGuaranteed(h, string(rune('a'+i)), amounts+" memory=64Mi")
		}
		return h
	}
	tryConfig(t, singleNUMA, "", with("cpu=4", "cpu=3", "cpu=500m")).
		expect(t, 0, "Pinned and aligned: default/a, default/b", "Memory pinned, CPUs shared: default/c")
	tryConfig(t, singleNUMA, "", with("cpu=5", "cpu=2")).
		expect(t, 1, "Refused even on the empty node (TopologyAffinityError): default/a", "Pinned and aligned: default/b")
	tryConfig(t, allStatic+"topologyManagerPolicy: restricted", "", with("cpu=5")).expect(t, 1, "Refused even on the empty node")
	// Counting cannot show this one, and every order fits.
	tryConfig(t, singleNUMA, "", with("cpu=4", "cpu=4", "cpu=4", "cpu=2")).expect(t, 0, "Safe")
	// If the pod of 1 CPU comes first, it takes the only place for that of 2, which then splits a NUMA node.
	crowded := with("cpu=4", "cpu=4", "cpu=3", "cpu=2", "cpu=1")
	tryConfig(t, singleNUMA, "", crowded).expect(t, 1, "Refused in some order (TopologyAffinityError)", "is refused after default/")
	tryConfig(t, staticCPUs, "", crowded).expect(t, 0, "Pinned, but not aligned in every order")

	tryConfig(t, "kubeReserved: {cpu: '4'}", "", with("cpu=7", "cpu=7")).
		expect(t, 1, "Refused in some order (OutOfcpu): default/a, default/b", "Needs: a drain")
	tryConfig(t, "maxPods: 1", "", with("cpu=1", "cpu=2")).expect(t, 1, "(OutOfpods)", "pods 1 (now 110)")

	gpus := defaultHost("n1").Devices("example.com/gpu", "1", "2")
	runGuaranteed(gpus, "train", "cpu=1 memory=64Mi example.com/gpu=2")
	tryConfig(t, singleNUMA, "", gpus).expect(t, 1, "Refused even on the empty node")

	// Without a policy the kubelet may choose any GPUs, but it takes two to be apart.
	for amount, fate := range map[string]string{"1": "Not pinned, as now: 1 pod", "2": "Not aligned in every order: default/train"} {
		shared := defaultHost("n1").Devices("example.com/gpu", "1", "1", "2", "2")
		runGuaranteed(shared, "train", "cpu=500m memory=64Mi example.com/gpu="+amount)
		tryConfig(t, staticCPUs, "", shared).expect(t, 0, fate)
	}

	claiming := with("cpu=2")
	claiming.Pods[0].Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimName: new("gpu")}}
	tryConfig(t, singleNUMA, "", claiming).expect(t, 0, "Pinned, with devices that DRA chooses: default/a")
	claiming.Topology.DRA.HasCPUDriver = true
	tryConfig(t, singleNUMA, "", claiming).expect(t, 1, "a DRA driver gives out CPUs too", "--accept cpu-driver")

	tuned := synthetic.Lab("n1").
		StartWith(kubelet.Settings{ResourceSettings: kubelet.ResourceSettings{AllowedUnsafeSysctls: []string{"net.*"}}})
	runGuaranteed(tuned, "a", "cpu=1 memory=64Mi").Spec.SecurityContext = &corev1.PodSecurityContext{
		Sysctls: []corev1.Sysctl{{Name: "net.core.somaxconn", Value: "1024"}},
	}
	tryConfig(t, "allowedUnsafeSysctls: null", "", tuned).expect(t, 1, "(SysctlForbidden): default/a", "Needs: a drain")
}

func TestTryConfigTellsAWholeFileFromAPart(t *testing.T) {
	const header = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"
	h := pinnedHost(kubelet.PolicySingleNUMANode).Hold("a", "4-5", 64*mi, "1")
	tryConfig(t, header+"maxPods: 200", "", h).expect(t, 0, "laid over", "Pinned and aligned: default/a")
	for file, flags := range map[string]string{
		header + "maxPods: 200": "--whole",
		"kind: ClusterConfiguration\n---\n" + header + "authentication: {}": "",
		`{"kubeletconfig": {"maxPods": 200}}`:                               "",
	} {
		tryConfig(t, file, flags, h).expect(t, 0, "in place of each kubelet's own", "No longer pinned: default/a")
	}
	tryConfig(t, header+"authentication: {}\nclusterDomain: example", "--whole=false", h).
		expect(t, 0, "Pinned and aligned: default/a", "Only the types of these fields were checked: clusterDomain")

	tryConfig(t, "kind: Deployment", "", h).expect(t, 2, `its kind is "Deployment"`)
	tryConfig(t, "maxPods: 1\n---\nmaxPods: 2", "", h).expect(t, 2, "it has 2 configurations")
	tryConfig(t, "static", "", h).expect(t, 2, "is not a KubeletConfiguration")
	tryConfig(t, "CPUManagerPolicy: none", "", h).expect(t, 1, `no field "CPUManagerPolicy"`, "write cpuManagerPolicy")
	tryConfig(t, "cpuManagerPolcy: none", "", h).expect(t, 1, "write cpuManagerPolicy")
	for _, file := range []string{staticCPUs, header + staticCPUs} {
		numaWithInput(t, file, "try-config", "-f", "-", "--from", fixture.Path("examples", "unpinned.json")).
			expect(t, 2, "Here -f names a workload")
	}
}

func TestTryConfigReadsAFileHoweverItWasSaved(t *testing.T) {
	const file = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n" + singleNUMA
	inConfigMap := func(data map[string]string) string {
		text, err := yaml.Marshal(corev1.ConfigMap{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}, Data: data})
		fixture.Must(t, err)
		return string(text)
	}
	h := defaultHost("n1")
	runGuaranteed(h, "a", "cpu=2 memory=64Mi")
	clean := tryConfig(t, file, "", h)
	clean.expect(t, 0, "Pinned and aligned: default/a")
	for name, saved := range map[string]string{
		"on Windows":     "\ufeff" + strings.ReplaceAll(file, "\n", "\r\n"),
		"by Helm":        "---\n# Source: kubelet.yaml\n" + file + "---\n",
		"in a ConfigMap": inConfigMap(map[string]string{"kubelet": file, "other": "maxPods: [", "README": "See kubeadm."}),
	} {
		fixture.Expect(t, name, clean.out, tryConfig(t, saved, "", h).out)
	}
	tryConfig(t, inConfigMap(map[string]string{"a": file, "b": file}), "", h).expect(t, 2, "it has 2 configurations")
	tryConfig(t, inConfigMap(map[string]string{"a": singleNUMA}), "", h).expect(t, 2, "no value of the ConfigMap has kind")
	tryConfig(t, inConfigMap(map[string]string{"a": file + "maxPods: ["}), "", h).expect(t, 2, `the key "a" of standard input`)
}

func TestTryConfigShowsAChangeThatRoundingWouldHide(t *testing.T) {
	tryConfig(t, "evictionHard: {memory.available: 200Mi}", "", unpinnedHosts()...).expect(t, 0, "memory 126Gi (100Mi less than now)")
	tryConfig(t, "evictionHard: {memory.available: 50Mi}", "", unpinnedHosts()...).expect(t, 0, "memory 126Gi (50Mi more than now)")
	tryConfig(t, "maxPods: 110", "", unpinnedHosts()...).expect(t, 0, "Allocatable: cpu 32, memory 126Gi.")
}

func TestTryConfigKnowsWhatOverridesTheFile(t *testing.T) {
	const header = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"
	flagged := editSetup(t, pinnedHost(kubelet.PolicyNone), func(setup *kubelet.Setup) {
		setup.FromFlags = []kubelet.Field{{"cpuManagerPolicy"}, {"reservedSystemCPUs"}}
	}).Hold("a", "4-5", 64*mi, "1")
	tryConfig(t, "cpuManagerPolicy: static\nmaxPods: 200", "", flagged).expect(t, 0)
	tryConfig(t, "cpuManagerPolicy: none", "", flagged).expect(t, 1, "does not take cpuManagerPolicy from its file", "--accept flags")
	tryConfig(t, "cpuManagerPolicy: none", "--accept flags", flagged).expect(t, 0, "No longer pinned")
	tryConfig(t, header, "--whole", flagged).expect(t, 0, "CPUs pinned, memory no longer: default/a")

	unasked := func() *synthetic.Host {
		return editSetup(t, defaultHost("n1"), func(setup *kubelet.Setup) { setup.FilesOnly, setup.FlagsUnknown = true, true })
	}
	tryConfig(t, singleNUMA, "", unasked()).expect(t, 1, "a flag may override the file", "kubeletFlags.complete")
	reservesByFlag := unasked()
	reservesByFlag.Node.Status.Allocatable[corev1.ResourceCPU] = kubelet.CPU.Quantity(15)
	tryConfig(t, singleNUMA, "--accept flags", reservesByFlag).expect(t, 1, "do not give the Node's allocatable cpu")

	distribution := editSetup(
		t,
		defaultHost("n1"),
		func(setup *kubelet.Setup) { setup.Settings.FeatureGates = map[string]bool{"Own": true} },
	)
	tryConfig(t, singleNUMA, "", distribution).expect(t, 0)
	tryConfig(t, "featureGates: {Another: true}", "", distribution).expect(t, 1, "Not known to start: n1")
}

func TestTryConfigDoesNotVouchForWhatOnlyTheHostCanShow(t *testing.T) {
	const present = `{"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration", "cgroupDriver": "systemd",
		"authentication": {"x509": {"clientCAFile": "/etc/kubernetes/pki/ca.crt"}}}`
	h := editSetup(t, defaultHost("n1"), func(setup *kubelet.Setup) {
		setup.Digests = setup.Digests.With(kubelet.DigestsOf([]byte(present)))
	})
	for _, unchanged := range []string{present, "cgroupDriver: systemd", "port: 10250\nauthorization: {mode: Webhook}"} {
		tryConfig(t, unchanged, "", h).expect(t, 0, "Safe")
	}
	for file, text := range map[string]string{
		strings.Replace(present, "ca.crt", "other.crt", 1):                         "the file changes authentication.x509.clientCAFile,",
		strings.Replace(present, `"cgroupDriver": "systemd",`, "", 1):              "Because cgroupDriver changes",
		"enforceNodeAllocatable: [pods, kube-reserved]\nkubeReservedCgroup: /kube": "enforceNodeAllocatable and kubeReservedCgroup",
	} {
		tryConfig(t, file, "", h).expect(t, 1, text, "--accept host")
		tryConfig(t, file, "--accept host", h).expect(t, 0)
	}
}

func TestTryConfigNamesWhyItDoesNotKnow(t *testing.T) {
	stale, damaged := defaultHost("stale"), defaultHost("damaged")
	stale.Topology.Taints = []kubelet.TaintKey{kubelet.TaintStale}
	damaged.Topology.Setup = `{"settings": 1}`
	hosts := []*synthetic.Host{defaultHost("sound"), stale, damaged, synthetic.Lab("older")}
	causes := []string{"its allocations are stale", "configuration is damaged", "upgrade it to v0.3.0"}
	tryConfig(t, singleNUMA, "", hosts...).expect(t, 1, append(causes, "admits every pod: sound", "not known on 3 of 4 nodes")...)
	tryConfig(t, "", "", hosts...).expect(t, 1, append(causes, "For sound, set these fields")...)
	tryConfig(t, singleNUMA, "-l kubernetes.io/hostname=sound", hosts...).expect(t, 0)
	tryConfig(t, "", "", stale).expect(t, 1, causes[0])

	tooMuch := staticCPUs + "memoryManagerPolicy: Static\nevictionHard: {memory.available: 2Gi}\n" +
		"reservedMemory: [{numaNode: 0, limits: {memory: 2Gi}}]"
	tryConfig(t, tooMuch, "", defaultHost("n1")).expect(t, 1, "reservedMemory has more memory on NUMA 0 than is there")
}

func TestTryConfigCountsAWorkloadNowAndThen(t *testing.T) {
	h := defaultHost("n1")
	runGuaranteed(h, "a", "cpu=4 memory=64Mi")
	tryConfig(t, singleNUMA, "--cpu 3 --memory 64Mi", h).expect(t, 0, "4 now, 2 then")
	tryConfig(t, "cpuManagerPolicy: static", "--cpu 3 --memory 64Mi", h).expect(t, 1, "4 now, 0 then")
	tryConfig(t, singleNUMA+"maxPods: 1", "--cpu 3 --memory 64Mi", h).expect(t, 0, "4 now, 0 then")
	wide := defaultHost("n1")
	runGuaranteed(wide, "a", "cpu=12 memory=64Mi")
	tryConfig(t, singleNUMA, "--cpu 4 --memory 64Mi", wide).expect(t, 1, "1 now, 3 then. Where a pod is refused, its room counts as free")
	// After a restart alone the pods are where they were, and leave no NUMA node with 4 free CPUs.
	spread := pinnedHost(kubelet.PolicyBestEffort).Hold("a", "4", mi, "1").Hold("b", "8", mi, "2").Hold("c", "12", mi, "3")
	tryConfig(t, "topologyManagerPolicy: single-numa-node", "--cpu 4 --memory 64Mi", spread).expect(t, 0, "now, 0 then")
}

func TestTheComparisonTellsTheScopesApart(t *testing.T) {
	single, double := defaultHost("n1"), defaultHost("n2")
	runGuaranteed(single, "a", "cpu=3 memory=64Mi")
	// Each container fits a NUMA node, and the pod does not.
	runGuaranteed(double, "b", "cpu=3 memory=64Mi", synthetic.App("second", "cpu=3 memory=64Mi"))
	tryConfig(t, "", "", single, double).
		expect(t, 0, "single-numa-node container Static 0 0 2 2 single-numa-node pod Static 1 0 1 1")
}

func TestTheComparisonMendsWhatOnlyAPolicyNeeds(t *testing.T) {
	hardware := synthetic.Hardware{Sockets: 2, NUMAPerSocket: 5, CoresPerNUMA: 2, Threads: 2, MemoryPerNUMA: synthetic.Gi}
	tryConfig(t, "", "", synthetic.New("n1", hardware).StartWith(kubelet.Settings{})).
		expect(t, 0, "topologyManagerPolicy: single-numa-node", `max-allowable-numa-nodes: "10"`)
}

func TestTheBestConfigurationPasses(t *testing.T) {
	shareOfMemory := kubelet.Settings{ResourceSettings: kubelet.ResourceSettings{EvictionHard: map[string]string{"memory.available": "5%"}}}
	largeReservation := kubelet.Settings{
		ResourceSettings: kubelet.ResourceSettings{KubeReserved: map[kubelet.Resource]string{"memory": "2Gi"}},
	}
	fractional := defaultHost("n1")
	spanning := synthetic.Lab("n1").StartWith(largeReservation)
	runGuaranteed(spanning, "a", "cpu=5 memory=64Mi")
	runGuaranteed(fractional, "a", "cpu=2 memory=0.1Gi")
	for best, hosts := range map[string][]*synthetic.Host{
		"restricted true":        unpinnedHosts(),
		"best-effort true":       {spanning},
		"single-numa-node false": {fractional},
		"single-numa-node true": {
			synthetic.Lab("n1").StartWith(shareOfMemory),
			synthetic.Lab("n2").AddMemory(0, kubelet.Memory, 4096).StartWith(shareOfMemory),
		},
	} {
		r := tryConfig(t, "", "-o json", hosts...)
		r.expect(t, 0)
		var comparison tryconfig.Comparison
		fixture.Must(t, json.Unmarshal([]byte(r.out), &comparison))
		if comparison.Best == nil || len(comparison.Configurations) != 1 {
			t.Fatalf("want one configuration, for %s: %s", best, r.out)
		}
		fixture.Expect(t, "the best", best, fmt.Sprint(comparison.Best.Policy, " ", comparison.Best.PinsMemory))
		tryConfig(t, comparison.Configurations[0].File, "", hosts...).expect(t, 0, "Safe")
	}

	tryConfig(t, "", "", unpinnedHosts()...).expect(t, 0, "Under single-numa-node in container scope, the kubelet can refuse default/db.")
	tryConfig(t, "", "", pinnedHost(kubelet.PolicySingleNUMANode)).
		expect(t, 0, "runs with that already", "No pod that runs there would get CPUs of its own")

	// A policy that does no better than the present one is not advised.
	tryConfig(t, "", "", pinnedHost(kubelet.PolicyRestricted)).expect(t, 0, "is restricted in container scope", "runs with that already")
	// No NUMA node has five CPUs, and the memory needs only one.
	tryConfig(t, "", "--cpu 5 --memory 64Mi", defaultHost("n1")).expect(t, 0, "is best-effort in container scope")
	// Whoever pastes the fields over those of the kubelet's file must not lose its reserved memory.
	tryConfig(t, "", "", unpinnedHosts()...).expect(t, 0, `kubeReserved: cpu: "1" memory: 2Gi`)

	full := defaultHost("n1")
	runGuaranteed(full, "a", "cpu=16 memory=64Mi")
	tryConfig(t, "", "", full).expect(t, 1, "No policy is known to be safe")
}
