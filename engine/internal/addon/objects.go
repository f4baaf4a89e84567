package addon

import (
	"cmp"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// reference names an object, whatever its API version.
type reference struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

func (r reference) String() string { return r.Kind + " " + r.Name }

func referenceTo(object Values) reference {
	o := unstructured.Unstructured{Object: object}
	return reference{o.GroupVersionKind().Group, o.GetKind(), o.GetNamespace(), o.GetName()}
}

// locate says where the API has an object. The namespace is empty for one of the whole cluster.
func (s *session) locate(r reference, versions ...string) (resource schema.GroupVersionResource, namespace string, err error) {
	mapping, err := s.mapper.RESTMapping(schema.GroupKind{Group: r.Group, Kind: r.Kind}, versions...)
	if err != nil {
		return resource, "", err
	}
	if mapping.Scope.Name() == meta.RESTScopeNameNamespace {
		namespace = cmp.Or(r.Namespace, metav1.NamespaceDefault)
	}
	return mapping.Resource, namespace, nil
}

// apply writes objects by server-side apply. Each add-on is a manager of its
// own, so that two in one namespace keep each other's labels on it.
func (s *session) apply(addon string, objects ...Values) error {
	for _, object := range objects {
		o, r := &unstructured.Unstructured{Object: object}, referenceTo(object)
		resource, namespace, err := s.locate(r, o.GroupVersionKind().Version)
		if err == nil {
			options := metav1.ApplyOptions{FieldManager: "talwiz-" + addon, Force: true}
			_, err = s.dynamic.Resource(resource).Namespace(namespace).Apply(s.ctx, r.Name, o, options)
		}
		if absent(err) { // its definition has only just been made
			err = notYet{err}
		}
		if err != nil {
			return fmt.Errorf("apply %s: %w", r, err)
		}
	}
	return nil
}

func absent(err error) bool { return meta.IsNoMatchError(err) || apierrors.IsNotFound(err) }

func (s *session) exists(r reference) (bool, error) {
	resource, namespace, err := s.locate(r)
	if err == nil {
		_, err = s.metadata.Resource(resource).Namespace(namespace).Get(s.ctx, r.Name, metav1.GetOptions{}) // a definition can be a megabyte
	}
	if absent(err) {
		return false, nil
	}
	return err == nil, err
}

// delete removes objects, last first.
func (s *session) delete(objects []reference) error {
	for _, r := range slices.Backward(objects) {
		resource, namespace, err := s.locate(r)
		if err == nil {
			err = s.dynamic.Resource(resource).Namespace(namespace).Delete(s.ctx, r.Name, metav1.DeleteOptions{})
		}
		if err != nil && !absent(err) {
			return fmt.Errorf("delete %s: %w", r, err)
		}
	}
	return nil
}

// namespace lifts Pod Security if the add-on needs that; Talos enforces "baseline" by default.
func (i Installation) namespace() []Values {
	if i.Namespace == "" || i.Namespace == systemNamespace {
		return nil
	}
	metadata := Values{"name": i.Namespace}
	if i.Privileged {
		const prefix = "pod-security.kubernetes.io/"
		metadata["labels"] = Values{prefix + "enforce": "privileged", prefix + "audit": "privileged", prefix + "warn": "privileged"}
	}
	return []Values{{"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}}
}
