package agreement

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	quota "k8s.io/apiserver/pkg/quota/v1"
	"k8s.io/apiserver/pkg/quota/v1/generic"
	evaluators "k8s.io/kubernetes/pkg/quota/v1/evaluator/core"

	judge "github.com/numascout/numascout/test/agreement"
	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/synthetic"
)

// The API server's own evaluators say what an object takes. A quota with just that much left lets the manifest fit,
// and one with less does not.
func TestThePluginCountsObjectsAsTheAPIServerDoes(t *testing.T) {
	plugin := startPlugin(t)
	counter := func(group, plural string, alias corev1.ResourceName) quota.Evaluator {
		return generic.NewObjectCountEvaluator(schema.GroupResource{Group: group, Resource: plural}, nil, alias)
	}
	named := metav1.ObjectMeta{Name: "extra"}
	service := func(kind corev1.ServiceType, allocates *bool) *corev1.Service {
		ports := []corev1.ServicePort{{Port: 80}, {Port: 443, NodePort: 30443}}
		return &corev1.Service{
			TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Service"},
			ObjectMeta: named,
			Spec:       corev1.ServiceSpec{Type: kind, Ports: ports, AllocateLoadBalancerNodePorts: allocates},
		}
	}
	secret := &corev1.Secret{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}, ObjectMeta: named}
	revision := &appsv1.ControllerRevision{TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1", Kind: "ControllerRevision"}, ObjectMeta: named}
	for object, evaluator := range map[runtime.Object]quota.Evaluator{
		service(corev1.ServiceTypeClusterIP, nil):           evaluators.NewServiceEvaluator(nil),
		service(corev1.ServiceTypeNodePort, nil):            evaluators.NewServiceEvaluator(nil),
		service(corev1.ServiceTypeLoadBalancer, nil):        evaluators.NewServiceEvaluator(nil),
		service(corev1.ServiceTypeLoadBalancer, new(false)): evaluators.NewServiceEvaluator(nil),
		secret:   counter("", "secrets", corev1.ResourceSecrets),
		revision: counter("apps", "controllerrevisions", ""),
	} {
		usage, err := evaluator.Usage(object)
		fixture.Must(t, err)
		for name, amount := range usage {
			const hard = 10
			for left, want := range map[int64]string{amount.Value(): judge.Placed, amount.Value() - 1: judge.Unknown} {
				if left < 0 {
					continue
				}
				stream := (&cluster{hosts: synthetic.Labs("a")}).stream(t)
				judge.Add(t, &stream, countingQuota(name, hard, hard-left))
				question := judge.NewQuestion(t, stream, synthetic.Pod(synthetic.App("app", "cpu=10m")))
				judge.Add(t, &question.Manifest, object)
				if got := plugin.Fit(question).Verdict; got != want {
					t.Errorf("with %d of %s left, fit says %s, and not %s:\n%s", left, name, got, want, question.Manifest)
				}
			}
		}
	}
}

func countingQuota(name corev1.ResourceName, hard, used int64) *corev1.ResourceQuota {
	count := func(n int64) corev1.ResourceList {
		return corev1.ResourceList{name: *resource.NewQuantity(n, resource.DecimalSI)}
	}
	return &corev1.ResourceQuota{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "ResourceQuota"},
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "counts"},
		Spec:       corev1.ResourceQuotaSpec{Hard: count(hard)},
		Status:     corev1.ResourceQuotaStatus{Hard: count(hard), Used: count(used)},
	}
}
