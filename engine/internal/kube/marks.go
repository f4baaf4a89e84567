package kube

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/talwiz/talwiz/engine/spec"
)

// Marks are the labels and taints that a worker may not set on itself.
type Marks struct {
	Labels map[string]string
	Taints []spec.Taint
}

// These annotations list the marks that we set, so that we remove no others.
const (
	ownedLabels = "talwiz.dev/owned-labels"
	ownedTaints = "talwiz.dev/owned-taints"
)

// Has reports whether Mark would change nothing.
func (n Node) Has(m Marks) bool { return !m.set(cmp.Or(n.object.DeepCopy(), &corev1.Node{})) }

// Mark sets a node's marks, and removes those that we set before and no longer want.
func (c *Client) Mark(ctx context.Context, name string, m Marks) error {
	return c.update(ctx, name, m.set)
}

func (m Marks) set(object *corev1.Node) (changed bool) {
	before := object.DeepCopy()
	own := func(annotation string, keys []string) (old []string) {
		old = strings.Fields(object.Annotations[annotation])
		if delete(object.Annotations, annotation); len(keys) > 0 {
			metav1.SetMetaDataAnnotation(&object.ObjectMeta, annotation, strings.Join(slices.Sorted(slices.Values(keys)), " "))
		}
		return old
	}
	for _, key := range own(ownedLabels, slices.Collect(maps.Keys(m.Labels))) {
		delete(object.Labels, key)
	}
	for key, value := range m.Labels {
		metav1.SetMetaDataLabel(&object.ObjectMeta, key, value)
	}

	var keys []string
	for _, t := range m.Taints {
		keys = append(keys, t.Key+":"+t.Effect)
	}
	ours := append(own(ownedTaints, keys), keys...)
	object.Spec.Taints = slices.DeleteFunc(object.Spec.Taints, func(t corev1.Taint) bool { return slices.Contains(ours, t.Key+":"+string(t.Effect)) })
	for _, t := range m.Taints {
		object.Spec.Taints = append(object.Spec.Taints, corev1.Taint{Key: t.Key, Value: t.Value, Effect: corev1.TaintEffect(t.Effect)})
	}
	return !maps.Equal(before.Labels, object.Labels) || !maps.Equal(before.Annotations, object.Annotations) || !slices.Equal(taints(before), taints(object))
}

func taints(object *corev1.Node) (list []string) {
	for _, t := range object.Spec.Taints {
		list = append(list, t.ToString())
	}
	slices.Sort(list)
	return list
}
