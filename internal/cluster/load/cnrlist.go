package load

import (
	"context"
	"encoding/json"
	"fmt"
	"runtime"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiruntime "k8s.io/apimachinery/pkg/runtime"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/internal/cluster"
)

// rawList leaves its items undecoded, so that a damaged item spoils no other.
type rawList struct {
	metav1.ListMeta `json:"metadata"`
	Items           []json.RawMessage `json:"items"`
}

func (s *Server) fetchCNRs(ctx context.Context, options metav1.ListOptions) (*rawList, error) {
	return s.fetchRaw(ctx, options, "/apis", cnr.APIVersion, cnr.Plural)
}

func (s *Server) fetchRaw(ctx context.Context, options metav1.ListOptions, path ...string) (*rawList, error) {
	result := s.get(path, options).SetHeader("Accept", apiruntime.ContentTypeJSON).Do(ctx)
	// Only Error decodes the server's Status, by which the pager knows an expired continue token.
	if err := result.Error(); err != nil {
		return nil, err
	}
	body, _ := result.Raw()
	page := &rawList{}
	return page, json.Unmarshal(body, page)
}

// readCNRs decodes one page's objects while it fetches the next page.
func (s *Server) readCNRs(ctx context.Context, q Query, builder *cluster.Builder) error {
	var decoders errgroup.Group
	decoders.SetLimit(runtime.GOMAXPROCS(0))
	readPage := func(
		ctx context.Context,
		options metav1.ListOptions,
		to *cluster.Builder,
	) (metav1.ListInterface, int, error) {
		page, err := s.fetchCNRs(ctx, options)
		if err != nil {
			return nil, 0, err
		}
		for _, raw := range page.Items {
			decoders.Go(func() error { return addCNR(to, raw) })
		}
		return page, len(page.Items), nil
	}
	err := s.list(ctx, listing{cnr.Plural, q.onNode(metav1.ObjectNameField), readPage, decoders.Wait}, builder)
	switch {
	case apierrors.IsNotFound(err):
		return fmt.Errorf("this cluster has no %s: check --context, or install numascout first", cnr.Plural)
	case apierrors.IsForbidden(err) && q.Pods != nil:
		builder.AddMissing(cluster.PartCNRs)
	case apierrors.IsForbidden(err):
		return fmt.Errorf("listing %s is forbidden: ask for the ClusterRole numascout-viewer", cnr.Plural)
	case err != nil:
		return s.explain("listing "+cnr.Plural, err)
	}
	return nil
}
