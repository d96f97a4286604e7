package load

import (
	"bytes"
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/documents"
)

// Workload reads a Deployment, StatefulSet or DaemonSet from the cluster. The kind is in lower case.
func (s *Server) Workload(ctx context.Context, namespace, kind, name string) (documents.Input, error) {
	raw, err := s.client.AppsV1().RESTClient().Get().
		Namespace(namespace).
		Resource(kind+"s").
		Name(name).
		SetHeader("Accept", "application/json").
		DoRaw(ctx)
	switch {
	case apierrors.IsNotFound(err):
		return documents.Input{}, fmt.Errorf("found no %s %q in namespace %s: name its namespace with -n", kind, name, namespace)
	case apierrors.IsForbidden(err):
		return documents.Input{}, fmt.Errorf("reading %s/%s is forbidden: ask for the ClusterRole numascout-viewer", kind, name)
	case err != nil:
		return documents.Input{}, s.explain("reading "+kind+"/"+name, err)
	}
	return documents.Input{Name: kind + "/" + name, Reader: bytes.NewReader(raw)}, nil
}

// Namespaces returns the names of the cluster's namespaces, or nil if they cannot be read.
func (s *Server) Namespaces(ctx context.Context) (names []string) {
	list, err := s.client.CoreV1().Namespaces().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil
	}
	for _, namespace := range list.Items {
		names = append(names, namespace.Name)
	}
	return names
}

// fewNodes is how many nodes are read one by one in a cluster of any size. Each may cost the API server a pass over all pods.
const fewNodes = 8

// narrow splits a query into one for each node, if it is about only a few.
func (s *Server) narrow(ctx context.Context, q Query, builder *cluster.Builder) ([]Query, error) {
	if q.Pods != nil {
		return s.narrowToPods(ctx, q, builder)
	}
	return s.narrowToNodes(ctx, q), nil
}

func (s *Server) narrowToNodes(ctx context.Context, q Query) []Query {
	if q.NodeSelector == "" || q.Templates != OfPodsInFlight {
		return []Query{q}
	}
	options := metav1.ListOptions{LabelSelector: q.NodeSelector, Limit: fewNodes + 1}
	nodes, err := s.client.CoreV1().Nodes().List(ctx, options)
	// The full read reports any error, and tells an empty cluster from a selector that matches nothing.
	if err != nil || len(nodes.Items) == 0 || len(nodes.Items) > fewNodes || nodes.Continue != "" {
		return []Query{q}
	}
	var queries []Query
	for _, node := range nodes.Items {
		q.Node = node.Name
		queries = append(queries, q)
		// What belongs to no node is read once.
		q = Query{Namespace: q.Namespace}
	}
	return queries
}
