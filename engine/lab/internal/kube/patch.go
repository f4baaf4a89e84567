package kube

import (
	"errors"
	"net/http"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/applyconfigurations"
)

func (s *store) patch(q request, how types.PatchType) (*unstructured.Unstructured, error) {
	if how == types.ApplyPatchType {
		return s.apply(q)
	}
	old, err := s.get(q)
	if err != nil {
		return nil, err
	}
	original, err := old.MarshalJSON()
	if err != nil {
		return nil, err
	}
	switch {
	case how == types.MergePatchType:
		q.body, err = jsonpatch.MergePatch(original, q.body)
	case how == types.JSONPatchType:
		var operations jsonpatch.Patch
		if operations, err = jsonpatch.DecodePatch(q.body); err == nil {
			q.body, err = operations.Apply(original)
		}
	case how == types.StrategicMergePatchType && q.kind.typed():
		var typed runtime.Object
		if typed, err = builtInTypes().New(q.kind.GroupVersionKind); err == nil {
			q.body, err = strategicpatch.StrategicMergePatch(original, q.body, typed)
		}
	default:
		return nil, refusal(http.StatusUnsupportedMediaType, "%s cannot take a patch of type %q", q.kind.plural, how)
	}
	if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	return s.update(q)
}

// apply is server-side apply, by the same field manager as the real API
// server's. Only objects that were once applied keep track of their managers;
// the fields of any other belong to "before-first-apply".
func (s *store) apply(q request) (*unstructured.Unstructured, error) {
	applied := &unstructured.Unstructured{}
	if err := yaml.Unmarshal(q.body, &applied.Object); err != nil {
		return nil, apierrors.NewBadRequest("error decoding YAML: " + err.Error())
	}
	switch {
	case q.query.Get("fieldManager") == "":
		return nil, refusal(http.StatusUnprocessableEntity, "fieldManager: Required value: is required for apply patch")
	case applied.GroupVersionKind() != q.kind.GroupVersionKind || applied.GetName() != q.name:
		return nil, apierrors.NewBadRequest("the kind or name of the object does not match the URL")
	case q.kind.hasStatus && q.subresource == "":
		delete(applied.Object, "status")
	}
	write := s.update
	live, err := s.get(q)
	if err != nil {
		write, live = s.create, blank(q.kind.GroupVersionKind)
	}
	manager, err := fieldManager(q.kind)
	if err != nil {
		return nil, err
	}
	merged, err := manager.Apply(live.DeepCopy(), applied, q.query.Get("fieldManager"), q.query.Get("force") == "true")
	if err != nil {
		return nil, err
	}
	if q.body, err = runtime.Encode(unstructured.UnstructuredJSONScheme, merged); err != nil {
		return nil, err
	}
	q.applied = true
	return write(q)
}

// track records who changed which fields in an ordinary update.
func (q request) track(old, o *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if q.applied || q.subresource != "" || len(old.GetManagedFields()) == 0 {
		return o, nil
	}
	manager, err := fieldManager(q.kind)
	if err != nil {
		return nil, err
	}
	tracked, ok := manager.UpdateNoErrors(old.DeepCopy(), o, q.manager).(*unstructured.Unstructured)
	if !ok {
		return nil, errors.New("the field manager changed the object's type")
	}
	return tracked, nil
}

func fieldManager(k kind) (*managedfields.FieldManager, error) {
	converter := managedfields.NewDeducedTypeConverter()
	if k.typed() {
		converter = applyconfigurations.NewTypeConverter(builtInTypes())
	}
	return managedfields.NewDefaultCRDFieldManager(converter, untyped{}, untyped{}, untyped{}, k.GroupVersionKind, k.GroupVersion(), "", nil)
}

func blank(gvk schema.GroupVersionKind) *unstructured.Unstructured {
	o := &unstructured.Unstructured{}
	o.SetGroupVersionKind(gvk)
	return o
}

// untyped is the scheme of objects whose versions differ only in name.
type untyped struct{}

func (untyped) New(gvk schema.GroupVersionKind) (runtime.Object, error) { return blank(gvk), nil }

func (untyped) Default(runtime.Object) {}

func (untyped) ConvertToVersion(in runtime.Object, to runtime.GroupVersioner) (runtime.Object, error) {
	from := in.GetObjectKind().GroupVersionKind()
	if gvk, ok := to.KindForGroupVersionKinds([]schema.GroupVersionKind{from}); ok && gvk != from {
		in = in.DeepCopyObject()
		in.GetObjectKind().SetGroupVersionKind(gvk)
	}
	return in, nil
}

func (untyped) Convert(_, _, _ any) error { return errors.ErrUnsupported }

func (untyped) ConvertFieldLabel(_ schema.GroupVersionKind, label, value string) (string, string, error) {
	return label, value, nil
}
