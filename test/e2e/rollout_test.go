//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/numascout/numascout/internal/planner"
	"github.com/numascout/numascout/internal/query/why"
)

// TestARolloutStallsAsFitSaysAndCompletesWithItsAdvice fills the three large NUMA nodes with replicas of 4 CPUs.
// That leaves 2 CPUs, so even the stock scheduler keeps the surge pod Pending, and no pod is refused.
func TestARolloutStallsAsFitSaysAndCompletesWithItsAdvice(t *testing.T) {
	l := start(t)
	pod := newPod("", "cpu=4 memory=64Mi")
	pod.Spec.NodeName = ""
	app := map[string]string{"app": "rollout"}
	manifest, err := json.Marshal(appsv1.Deployment{
		TypeMeta:   metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"},
		ObjectMeta: metav1.ObjectMeta{Name: "rollout"},
		Spec: appsv1.DeploymentSpec{
			Replicas: new(int32(3)),
			Selector: &metav1.LabelSelector{MatchLabels: app},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: app}, Spec: pod.Spec},
		},
	})
	l.must(err)
	l.create(string(manifest))
	t.Cleanup(func() { l.kubectl("delete", "deployment", "rollout") })
	l.kubectl("rollout", "status", "deployment/rollout", "--timeout", patience.String())
	l.awaitExact()

	fit := func() (answer planner.Result) {
		l.must(json.Unmarshal([]byte(l.numa("fit", "deploy/rollout", "-o", "json")), &answer))
		return answer
	}
	answer := fit()
	stall := answer.Workloads[0].Stall
	if answer.Outcome != planner.Impossible || stall == nil || stall.Updated != 0 {
		t.Fatalf("fit does not foresee the stall: %+v", answer)
	}
	l.save("fit-rollout.txt", l.numa("fit", "deploy/rollout"))

	l.kubectl("patch", "deployment", "rollout", "-p", `{"spec": {"progressDeadlineSeconds": 20}}`)
	l.kubectl("rollout", "restart", "deployment/rollout")
	l.await("the controller finds that the rollout has stalled", func() error {
		deployment, err := get[appsv1.Deployment]("deployment", "rollout")
		timedOut := slices.ContainsFunc(deployment.Status.Conditions, func(c appsv1.DeploymentCondition) bool {
			return c.Reason == "ProgressDeadlineExceeded"
		})
		if err == nil && (!timedOut || deployment.Status.Replicas != 4 || deployment.Status.AvailableReplicas != 3) {
			return fmt.Errorf("its status is %+v", deployment.Status)
		}
		return err
	})

	var explained why.Answer
	out := l.numa("why", "deploy/rollout", "-o", "json")
	l.must(json.Unmarshal([]byte(out), &explained))
	hasRemedyOfFit := func(e why.Explanation) bool {
		return e.Scale == nil && e.Rollout != nil && e.Rollout.Stall != nil && e.Rollout.Stall.MaxUnavailable == stall.MaxUnavailable
	}
	if !slices.ContainsFunc(explained.Explanations, hasRemedyOfFit) {
		t.Errorf("why does not give the remedy that fit gave: %s", out)
	}

	const advised = `{"spec": {"progressDeadlineSeconds": 600, "strategy": {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": %d}}}}`
	l.kubectl("patch", "deployment", "rollout", "-p", fmt.Sprintf(advised, stall.MaxUnavailable))
	for updated := int32(2); updated <= 3; updated++ {
		l.await(fmt.Sprint(updated, " pods are updated"), func() error {
			deployment, err := get[appsv1.Deployment]("deployment", "rollout")
			status := deployment.Status
			isDone := status.Replicas == 3 && status.AvailableReplicas == 3
			if err == nil && (status.UpdatedReplicas < updated || updated == 3 && !isDone) {
				return fmt.Errorf("its status is %+v", status)
			}
			return err
		})
	}
	l.awaitExact()
	if answer := fit(); answer.Outcome != planner.Placed {
		t.Errorf("fit does not accept its own advice: %+v", answer)
	}
}
