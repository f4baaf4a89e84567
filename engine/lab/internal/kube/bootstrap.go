package kube

import (
	"cmp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// applyManifests creates the objects of Talos's manifests that are missing,
// after each boot and change of config. Like Talos, it never updates or deletes one.
func (r *round) applyManifests() {
	if r.applied == r.view.ManifestsVersion {
		return
	}
	var objects []*unstructured.Unstructured
	for _, m := range r.view.Manifests {
		objects = append(objects, m.Objects...)
	}
	rank := map[string]int{"Namespace": -2, "CustomResourceDefinition": -1}
	slices.SortStableFunc(objects, func(a, b *unstructured.Unstructured) int { return rank[a.GetKind()] - rank[b.GetKind()] })
	done := true
	for _, o := range objects {
		// What is not found may be a kind or namespace that someone adds later.
		err := r.createAny(o)
		if done = done && !apierrors.IsNotFound(err); !apierrors.IsNotFound(err) && !apierrors.IsBadRequest(err) {
			r.ok(err)
		}
	}
	if done && !r.failed {
		r.applied = r.view.ManifestsVersion
	}
}

func (r *round) createAny(o *unstructured.Unstructured) error {
	client, path := r.core.RESTClient(), pathOf(o.GroupVersionKind().GroupVersion())
	var served metav1.APIResourceList
	if err := client.Get().AbsPath(path).Do(r.ctx).Into(&served); err != nil {
		return err
	}
	i := slices.IndexFunc(served.APIResources, func(a metav1.APIResource) bool { return a.Kind == o.GetKind() && !strings.Contains(a.Name, "/") })
	if i < 0 {
		return errNoRoute()
	}
	if served.APIResources[i].Namespaced {
		path += "/namespaces/" + cmp.Or(o.GetNamespace(), metav1.NamespaceDefault)
	}
	body, err := o.MarshalJSON()
	if err != nil {
		return err
	}
	return client.Post().AbsPath(path, served.APIResources[i].Name).Param("fieldManager", "talos").
		SetHeader("Content-Type", "application/json").Body(body).Do(r.ctx).Error()
}
