package load

import (
	"cmp"
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"

	"github.com/numascout/numascout/internal/fleet"
)

// listing is one list request, and what is done with its pages.
type listing struct {
	// part is empty for a list that covers only some of a resource's objects.
	part    fleet.Part
	options metav1.ListOptions
	// readPage fetches one page, adds its objects to the builder, and counts them.
	readPage func(context.Context, metav1.ListOptions, *fleet.Builder) (metav1.ListInterface, int, error)
	// flush, if set, waits for the objects that readPage adds in the background.
	flush func() error
}

type typedList interface {
	apiruntime.Object
	metav1.ListInterface
}

// listingOf adapts the List method of a typed client.
func listingOf[L typedList, T apiruntime.Object](
	part fleet.Part,
	options metav1.ListOptions,
	list func(context.Context, metav1.ListOptions) (L, error),
	add func(*fleet.Builder, T),
) listing {
	readPage := func(
		ctx context.Context,
		options metav1.ListOptions,
		to *fleet.Builder,
	) (metav1.ListInterface, int, error) {
		page, err := list(ctx, options)
		if err != nil {
			return nil, 0, err
		}
		err = meta.EachListItem(page, func(item apiruntime.Object) error {
			add(to, item.(T))
			return nil
		})
		return page, meta.LenList(page), err
	}
	return listing{part: part, options: options, readPage: readPage}
}

// list reads all pages of a listing into the builder.
//
// The pager starts again when its continue token expires, but only in List, which would keep every
// full object in memory. So each page is trimmed as it arrives, and the pager sees only its metadata.
func (c *Cluster) list(ctx context.Context, l listing, builder *fleet.Builder) error {
	var listed *fleet.Builder
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (apiruntime.Object, error) {
		if options.Continue == "" {
			listed = builder.Fork() // an abandoned attempt may hold objects that have been deleted since
		}
		page, objects, err := l.readPage(ctx, options, listed)
		if err != nil {
			return nil, err
		}
		c.recordPage(l.part, page.GetResourceVersion(), objects)
		return &metav1.List{ListMeta: metav1.ListMeta{Continue: page.GetContinue()}}, nil
	})
	_, _, err := pages.List(ctx, l.options)
	if l.flush != nil {
		err = cmp.Or(err, l.flush())
	}
	if err != nil {
		c.forgetVersion(l.part)
		return err
	}
	builder.Merge(listed)
	return nil
}

func (c *Cluster) recordPage(part fleet.Part, version string, objects int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.versions[string(part)] = version
	c.objects += objects
	if c.Progress != nil {
		c.Progress(c.objects)
	}
}

func (c *Cluster) forgetVersion(part fleet.Part) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.versions, string(part))
}
