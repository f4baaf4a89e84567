package kube

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The Lease and the ConfigMap in kube-system by which the cluster remembers.
const (
	ownName   = "talwiz"
	recordKey = "last-apply.yaml"
)

// Record returns what the last apply wrote, or nothing.
func (c *Client) Record(ctx context.Context) ([]byte, error) {
	found, err := c.set.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, ownName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("read the record of the last apply: %w", err)
	}
	return []byte(found.Data[recordKey]), nil
}

// SetRecord replaces it.
func (c *Client) SetRecord(ctx context.Context, text []byte) error {
	configMaps := c.set.CoreV1().ConfigMaps(metav1.NamespaceSystem)
	object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: ownName}, Data: map[string]string{recordKey: string(text)}}
	_, err := configMaps.Update(ctx, object, metav1.UpdateOptions{})
	if apierrors.IsNotFound(err) {
		_, err = configMaps.Create(ctx, object, metav1.CreateOptions{})
	}
	if err != nil {
		return fmt.Errorf("write the record of this apply: %w", err)
	}
	return nil
}
