package load

import (
	"context"
	"errors"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/kubelet"
)

// costOfReadingAlone is about how many times as long it takes to read a node by requests of its own as in the lists of
// the whole cluster. BenchmarkPodsOnAServer measures it.
const costOfReadingAlone = 8

// errManyNodes ends a list of pods early.
var errManyNodes = errors.New("the pods are on too many nodes to read those one by one")

// narrowToPods adds the selected pods to the builder, and splits the query into one for each of their nodes. If it is
// cheaper to read the whole cluster, it adds nothing and returns the query as it is.
func (s *Server) narrowToPods(ctx context.Context, q Query, builder *cluster.Builder) ([]Query, error) {
	if q.Pods.IsEverything() {
		return []Query{q}, nil
	}
	nodes := sets.New[string]()
	addSelected := func(to *cluster.Builder, object cluster.Object) {
		if pod := object.(*corev1.Pod); q.selects(pod) {
			to.AddPod(pod)
			nodes.Insert(pod.Spec.NodeName)
		}
	}
	clusterSize := sync.OnceValue(func() int { return s.countCNRs(ctx) })
	pods := s.listingOf("", q.Pods.ListOptions(), addSelected, pathOf(corev1.SchemeGroupVersion, q.Pods.Namespace, cluster.PartPods))
	readPage := pods.readPage
	pods.readPage = func(ctx context.Context, options metav1.ListOptions, to *cluster.Builder) (metav1.ListInterface, int, error) {
		page, objects, err := readPage(ctx, options, to)
		nodes.Delete("")
		if nodes.Len() > fewNodes && nodes.Len()*costOfReadingAlone > clusterSize() {
			return nil, 0, errManyNodes
		}
		return page, objects, err
	}
	switch err := s.list(ctx, pods, builder); {
	case errors.Is(err, errManyNodes), apierrors.IsForbidden(err):
		// The full read marks the pods as missing if they are forbidden.
		return []Query{q}, nil
	case err != nil:
		return nil, s.explain("listing pods", err)
	}
	builder.PodsListed(q.Pods.Namespace)
	q.hasSelectedPods = true
	var queries []Query
	for _, node := range sets.List(nodes) {
		q.Node = node
		queries = append(queries, q)
	}
	return queries, nil
}

func (q Query) selects(pod *corev1.Pod) bool { return q.Pods.Selects(pod, kubelet.OwnersOf(pod)) }

// countCNRs returns 0 if the server does not say. The full read then reports any error.
func (s *Server) countCNRs(ctx context.Context) int {
	page, err := s.fetchCNRs(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return 0
	}
	return len(page.Items) + int(ptr.Deref(page.RemainingItemCount, 0))
}
