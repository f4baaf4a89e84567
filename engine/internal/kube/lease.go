package kube

import (
	"cmp"
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// LeaseDuration is how long a Lease that is not renewed keeps others out.
const LeaseDuration = 15 * time.Second

// HeldError is a Lease that someone else holds.
type HeldError struct {
	Holder string
	// Version changes at each renewal.
	Version string
}

func (e *HeldError) Error() string { return "another talwiz is changing the cluster: " + e.Holder }

// HoldLease takes the Lease, or renews it. It takes another's only at the version given as expired.
// So expiry is judged by watching, and no two clocks need agree.
func (c *Client) HoldLease(ctx context.Context, holder, expired string) error {
	leases := c.set.CoordinationV1().Leases(metav1.NamespaceSystem)
	ours := coordinationv1.LeaseSpec{
		HolderIdentity: &holder, LeaseDurationSeconds: new(int32(LeaseDuration / time.Second)), RenewTime: new(metav1.NowMicro()),
	}
	lease, err := leases.Get(ctx, ownName, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		_, err = leases.Create(ctx, &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: ownName}, Spec: ours}, metav1.CreateOptions{})
	case err != nil:
	case holderOf(lease) != "" && holderOf(lease) != holder && lease.ResourceVersion != expired:
		return &HeldError{holderOf(lease), lease.ResourceVersion}
	default:
		lease.Spec = ours
		_, err = leases.Update(ctx, lease, metav1.UpdateOptions{})
	}
	return err
}

// ReleaseLease lets go of the Lease, if it is still ours.
func (c *Client) ReleaseLease(ctx context.Context, holder string) error {
	leases := c.set.CoordinationV1().Leases(metav1.NamespaceSystem)
	lease, err := leases.Get(ctx, ownName, metav1.GetOptions{})
	if err == nil && holderOf(lease) == holder {
		lease.Spec.HolderIdentity = nil
		_, err = leases.Update(ctx, lease, metav1.UpdateOptions{})
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func holderOf(lease *coordinationv1.Lease) string { return *cmp.Or(lease.Spec.HolderIdentity, new("")) }
