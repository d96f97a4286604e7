package reporter

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/kubelet"
)

func TestAPodThatIsHurtGetsOneEvent(t *testing.T) {
	pod := func(name, kubeletUID string) kubelet.Pod {
		ref := kubelet.PodRef{PodName: kubelet.PodName{Namespace: "ns", Name: name}, UID: name + "-uid"}
		return kubelet.Pod{Ref: ref, KubeletUID: kubeletUID}
	}
	a, b, db, static := pod("a", "a-uid"), pod("b", "b-uid"), pod("db", "db-uid"), pod("static", "hash")
	finding := func(severity kubelet.Severity, of kubelet.Pod, hurts ...kubelet.Pod) kubelet.Finding {
		found := kubelet.Finding{Kind: kubelet.Intrusion, Severity: severity, Pod: of.Ref}
		for _, hurt := range hurts {
			found.Hurts = append(found.Hurts, hurt.Ref.PodName)
		}
		return found
	}
	const severe = kubelet.SeverityError

	events := &Events{queue: make(chan *corev1.Event, eventQueue), node: corev1.ObjectReference{UID: "node"}}
	var before []kubelet.Finding
	for _, step := range []struct {
		name     string
		findings []kubelet.Finding
		wantUIDs []string
	}{
		{"a note", []kubelet.Finding{finding(kubelet.SeverityNote, a, db)}, nil},
		{
			"two findings that hurt one pod",
			[]kubelet.Finding{finding(severe, a, db), finding(severe, b, db)},
			[]string{"a-uid", "b-uid", "db-uid"},
		},
		{"one of them again", []kubelet.Finding{finding(severe, b, db)}, nil},
		{"a static pod that is hurt later", []kubelet.Finding{finding(severe, b, db, static)}, []string{"hash"}},
		{"a finding about the node", []kubelet.Finding{finding(severe, kubelet.Pod{}, a)}, []string{"node", "a-uid"}},
	} {
		events.Findings(before, step.findings, []kubelet.Pod{a, b, db, static})
		before = step.findings
		var got []string
		for len(events.queue) > 0 {
			got = append(got, string((<-events.queue).InvolvedObject.UID))
		}
		if diff := cmp.Diff(step.wantUIDs, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", step.name, diff)
		}
	}
}
