//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/numascout/numascout/api/cnr"
)

const (
	planted   = "planted-secret-of-another-pod"
	tokenPath = "/var/run/secrets/kubernetes.io/serviceaccount/token"
)

// Every "cannot" below comes with a "can", which shows that the check is able to fail.
func TestLeastPrivilege(t *testing.T) {
	l := start(t)
	l.kubectl("create", "secret", "generic", "planted", "--from-literal", "password="+planted)
	t.Cleanup(func() { l.kubectl("delete", "secret", "planted") })

	// A volume that is older than the mirror is copied into its mount; a newer one arrives by propagation.
	older, newer := podWithSecret("older"), podWithSecret("newer")
	older.Spec.InitContainers = []corev1.Container{container("init", "cpu=4 memory=64Mi", "true")}
	l.run(older)
	checkRollingUpdateKeepsTheZones(l)
	l.run(newer)

	lendShell(l)
	checkSecretsAreOutOfReach(l)
	checkNothingIsWritable(l, l.cgroup(*newer, "app"))
	checkProcessesAreHidden(l)
	checkPodsAPIIsOutOfReach(l)
	checkTokenWritesOnlyItsOwnNode(l)
	checkTokenReadsOnlyItsOwnNode(l)
	checkPodsDeleteCleanly(l, older, newer)
}

// The image has no shell, so one is lent through the volume that both containers mount.
func lendShell(l *lab) {
	shell := l.volume("mirror") + "/busybox"
	l.guest("cp /bin/busybox " + shell)
	l.Cleanup(func() { l.guest("rm -f " + shell) })
}

// These are the two mounts for a runtime that has no recursive read-only mounts.
func TestCgroupsAreReadOnlyOnAnyRuntime(t *testing.T) {
	l := start(t)
	suits, other := "v2", "v1"
	if l.guest("ls /sys/fs/cgroup/cgroup.controllers 2>/dev/null || :") == "" {
		suits, other = other, suits
	}
	l.ok(l.tryInstall("--set", "cgroupMount="+other))
	l.await("the pod does not start with cgroupMount="+other, func() error {
		messages, err := tryKubectl("get", "events", "-n", namespace, "--field-selector", "reason=FailedMount",
			"-o", "jsonpath={.items[*].message}")
		if err == nil && !strings.Contains(messages, "cgroup-v1") {
			return fmt.Errorf("its events are %q", messages)
		}
		return err
	})
	l.must(differ("the pod's phase", corev1.PodPending, l.agentPod().Status.Phase))

	l.install("--set", "cgroupMount="+suits)
	pod := newPod("pinned", "cpu=1 memory=64Mi")
	l.run(pod)
	l.awaitExact()
	l.kubectl("wait", "kcnr", nodeName, "--for", "condition=PinningEnforced", "--timeout", patience.String())
	lendShell(l)
	checkNothingIsWritable(l, l.cgroup(*pod, "app"))
}

func podWithSecret(name string) *corev1.Pod {
	pod := newPod(name, "cpu=1 memory=64Mi")
	pod.Spec.Volumes = []corev1.Volume{
		{Name: "secret", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "planted"}}},
	}
	pod.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "secret", MountPath: "/secret"}}
	return pod
}

// What an init container left behind is lost if the new agent publishes before its mirror has.
func checkRollingUpdateKeepsTheZones(l *lab) {
	free, old := l.awaitExact(), l.agentPod().UID
	since := l.watchObjects()
	l.kubectl("-n", namespace, "rollout", "restart", daemonSet)
	l.awaitRollout()
	if l.awaitExact(); l.agentPod().UID == old {
		l.Fatal("the agent's pod was not replaced")
	}
	checkEveryVersionHas(l, since, free)
}

// inside runs a script in one of our containers, with that container's own privileges.
func inside(l *lab, container, script string) string {
	l.Helper()
	return strings.TrimSpace(l.ok(tryExec(container, "/mirror/busybox", "sh", "-c", script)))
}

func checkSecretsAreOutOfReach(l *lab) {
	if copies := strings.Fields(
		l.guest("grep -l " + planted + " /var/lib/kubelet/pods/*/volumes/*secret/secret/password"),
	); len(
		copies,
	) != 2 {
		l.Fatalf("the secret is in %v on the node, want two pods", copies)
	}
	key, token := l.guest("sed -n 2p /var/lib/kubelet/pki/kubelet.key"), l.guest("cat "+l.proc("agent")+"/root"+tokenPath)
	for container, want := range map[string]map[string]bool{
		"agent":  {"secret": false, "key": false, "token": true},
		"mirror": {"secret": false, "key": true, "token": false},
	} {
		// Only the two programs are over 1 MiB.
		content := inside(
			l,
			container,
			`find / \( -path /proc -o -path /sys -o -path /dev \) -prune -o -type f -size -1024k -exec cat {} +`,
		)
		got := map[string]bool{
			"secret": strings.Contains(content, planted),
			"key":    strings.Contains(content, key),
			"token":  strings.Contains(content, token),
		}
		l.must(differ("what the "+container+" can read", want, got))
	}
	sockets := inside(l, "agent", `find / \( -path /proc -o -path /sys \) -prune -o -type s -print | sort`)
	l.must(differ("the agent's sockets", []string{"/pod-resources/kubelet.sock", "/run/numascout/debug.sock"}, strings.Fields(sockets)))
}

func checkNothingIsWritable(l *lab, cgroup string) {
	rewrite := fmt.Sprintf(`cpus=$(cat %[1]s/cpuset.cpus) && echo "$cpus" >%[1]s/cpuset.cpus && echo written`, cgroup)
	l.must(differ("a write by the node's root", "written", l.guest(rewrite)))
	if out := inside(l, "agent", "("+rewrite+") 2>&1 || :"); !strings.Contains(out, "Read-only file system") {
		l.Errorf("the agent's write to a cgroup gave %q", out)
	}
	for container, want := range map[string]string{"agent": "/run/numascout", "mirror": "/mirror"} {
		// Every container has /proc, /dev and its pod's own hosts file. What is under pods/ is masked.
		// Under cgroup v1 runc also gives each container an empty tmpfs, on which it mounts the controllers.
		writable := inside(l, container, `awk '$6 ~ /^rw/ && $5 !~ "^/(proc|dev|etc/hosts$|var/lib/kubelet/pods/)" &&
			!($5 == "/sys/fs/cgroup" && / - tmpfs /) { print $5 }' /proc/self/mountinfo`)
		l.must(differ("the "+container+"'s writable mounts", want, writable))
		status := strings.Fields(l.guest("grep -E '^(CapBnd|NoNewPrivs|Seccomp):' " + l.proc(container) + "/status"))
		l.must(differ("the "+container+"'s privileges", "CapBnd: 0000000000000000 NoNewPrivs: 1 Seccomp: 2", strings.Join(status, " ")))
	}
}

func checkProcessesAreHidden(l *lab) {
	const names = "grep -shxE 'kubelet|sleep|numascout' /proc/[0-9]*/comm | sort"
	if all := l.guest(names); !strings.Contains(all, "kubelet") || !strings.Contains(all, "numascout\nnumascout\nsleep") {
		l.Fatalf("the node runs only %q", all)
	}
	for _, container := range []string{"agent", "mirror"} {
		l.must(differ("the processes that the "+container+" sees", "numascout", inside(l, container, names)))
	}
}

// hasMinor reports whether the lab's Kubernetes is at least 1.minor.
func (l *lab) hasMinor(minor uint) bool {
	l.Helper()
	info, err := l.client().Discovery().ServerVersion()
	l.must(err)
	return version.MustParse(info.GitVersion).Minor() >= minor
}

func checkPodsAPIIsOutOfReach(l *lab) {
	const find = "find /var/lib/kubelet/ -name pods-api.sock"
	l.must(differ("the kubelet has a pods API", l.hasMinor(37), l.guest(find) != ""))
	l.must(differ("the pods API's sockets in the mirror", "", inside(l, "mirror", find)))
}

func agentConfig(l *lab) *rest.Config {
	config := rest.AnonymousClientConfig(l.adminConfig())
	config.BearerToken = inside(l, "agent", "cat "+tokenPath)
	return config
}

func checkTokenReadsOnlyItsOwnNode(l *lab) {
	elsewhere := newPod("elsewhere", "")
	elsewhere.Spec.NodeName = "other"
	l.submit(elsewhere)
	defer l.kubectl("delete", "pod", elsewhere.Name, "--force", "--ignore-not-found")
	token := agentConfig(l)
	podsAs := func(user string) typedcorev1.PodInterface {
		config := rest.CopyConfig(token)
		config.Impersonate.UserName = user
		return kubernetes.NewForConfigOrDie(config).CoreV1().Pods(metav1.NamespaceDefault)
	}
	on := func(node string) metav1.ListOptions {
		return metav1.ListOptions{FieldSelector: "spec.nodeName=" + node}
	}
	if !l.hasMinor(36) {
		pods, err := podsAs("").List(l.Context(), on("other"))
		l.must(err)
		l.must(differ("the other node's pods that the wider role can list", 1, len(pods.Items)))
		return
	}

	const ownNode = "system:node:" + nodeName
	pods, err := podsAs(ownNode).List(l.Context(), on(nodeName))
	l.must(err)
	l.must(differ("the pods of its own node", 2, len(pods.Items)))
	for _, user := range []string{"", ownNode, "system:node:other"} {
		client := podsAs(user)
		_, listAll := client.List(l.Context(), metav1.ListOptions{})
		_, listOther := client.List(l.Context(), on("other"))
		_, watchOther := client.Watch(l.Context(), on("other"))
		_, listByName := client.List(l.Context(), metav1.ListOptions{FieldSelector: "metadata.name=" + elsewhere.Name})
		_, getOther := client.Get(l.Context(), elsewhere.Name, metav1.GetOptions{})
		// The kubelet itself may do this.
		deleteOwn := client.Delete(l.Context(), pods.Items[0].Name, metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}})
		for request, err := range map[string]error{
			"listing all pods": listAll, "listing another node's pods": listOther, "watching them": watchOther,
			"listing one by name": listByName, "getting it": getOther, "deleting a pod of its own node": deleteOwn,
		} {
			if !apierrors.IsForbidden(err) {
				l.Errorf("as %q, %s gave %v", user, request, err)
			}
		}
	}
}

func checkTokenWritesOnlyItsOwnNode(l *lab) {
	l.create(fmt.Sprintf(`{"apiVersion": %q, "kind": %q, "metadata": {"name": "other"}}`, cnr.APIVersion, cnr.Kind))
	defer l.kubectl("delete", "kcnr", "other")
	objects := dynamic.NewForConfigOrDie(agentConfig(l)).Resource(cnrResource)
	patch := func(name string) error {
		_, err := objects.Patch(l.Context(), name, types.MergePatchType, []byte(`{"status": {"topologyPolicy": "None"}}`),
			metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}}, "status")
		return err
	}
	l.must(patch(nodeName))
	if err := patch("other"); !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), "only its own node's objects") {
		l.Errorf("a write to another node's object gave %v", err)
	}
}

func checkPodsDeleteCleanly(l *lab, pods ...*corev1.Pod) {
	traces := "cat " + l.proc("mirror") + "/mountinfo; ls /var/lib/kubelet/pods"
	for _, pod := range pods {
		if !strings.Contains(l.guest(traces), string(pod.UID)+"/volumes") {
			l.Errorf("the volume of pod %s never reached the mirror's mount, so its removal proves nothing", pod.Name)
		}
	}
	l.deleteAllPods()
	l.await("the pods' mounts and directories are gone", func() (err error) {
		left := l.guest(traces)
		for _, pod := range pods {
			if strings.Contains(left, string(pod.UID)) {
				err = errors.Join(err, fmt.Errorf("pod %s is in:\n%s", pod.Name, left))
			}
		}
		return err
	})
}
