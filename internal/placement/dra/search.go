package dra

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/structured"
)

// This file calls the structured allocator. That tries every combination before it fails, so a search in a home can be
// far longer than the stock scheduler's, which succeeds at once among all devices.

// allocateWithin returns an allocation for each claim, or none.
func (a *Allocator) allocateWithin(
	ctx context.Context, d *Devices, within reach, view View, claims []*resourcev1.ResourceClaim,
) ([]resourcev1.AllocationResult, error) {
	if within.home.IsEmpty() {
		return a.allocate(ctx, a.Timeout, d, view, claims)
	}
	allocations, err := a.allocateInHome(ctx, d, view, claims)
	// A pod must not be worse off than under the stock scheduler, so a search that takes too long has found nothing.
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		return nil, nil
	}
	return allocations, err
}

// allocateInHome first tries each request by itself. Otherwise a home without a GPU would be found out only after every
// way to choose the pod's eight network interfaces.
func (a *Allocator) allocateInHome(
	ctx context.Context, d *Devices, view View, claims []*resourcev1.ResourceClaim,
) ([]resourcev1.AllocationResult, error) {
	timeout := a.Timeout / 10
	var requests []resourcev1.DeviceRequest
	for _, claim := range claims {
		requests = append(requests, claim.Spec.Devices.Requests...)
	}
	// The allocator itself fails at once for the first request.
	for i := 1; i < len(requests); i++ {
		alone := &resourcev1.ResourceClaim{Spec: resourcev1.ResourceClaimSpec{Devices: resourcev1.DeviceClaim{Requests: requests[i : i+1]}}}
		allocations, err := a.allocate(ctx, timeout, d, view, []*resourcev1.ResourceClaim{alone})
		if len(allocations) == 0 {
			return nil, err
		}
	}
	return a.allocate(ctx, timeout, d, view, claims)
}

func (a *Allocator) allocate(
	ctx context.Context, timeout time.Duration, d *Devices, view View, claims []*resourcev1.ResourceClaim,
) ([]resourcev1.AllocationResult, error) {
	if len(claims) == 0 {
		return nil, nil
	}
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	slices, err := forAllocator(view.Slices)
	if err != nil {
		return nil, err
	}
	allocator, err := structured.NewAllocator(ctx, a.features, view.InUse, a.classes, slices, a.expressions)
	if err != nil {
		return nil, fmt.Errorf("making a DRA allocator: %w", err)
	}
	allocations, err := allocator.Allocate(ctx, d.node, claims)
	switch {
	case err == nil:
		return allocations, nil
	case errors.Is(err, structured.ErrFailedAllocationOnNode):
		return nil, nil
	default:
		// A selector that is interrupted gives an error of its own, which does not say why.
		return nil, fmt.Errorf("allocating DRA devices: %w", cmp.Or(timeoutOf(ctx), err))
	}
}

// timeoutOf returns nil unless the context's deadline has passed.
func timeoutOf(ctx context.Context) error {
	if err := ctx.Err(); errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("the search on one node took longer than filterTimeout: narrow the pod's claims, or raise that limit: %w", err)
	}
	return nil
}
