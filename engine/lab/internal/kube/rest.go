package kube

import (
	"fmt"
	"io"
	"mime"
	"net/http"
	"slices"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	core "k8s.io/api/core/v1"
	policy "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"
)

// request is a call to the built-in API.
type request struct {
	key
	kind        kind
	subresource string
	body        []byte
	dryRun      bool
}

func refusal(code int, format string, args ...any) error {
	status := apierrors.NewGenericServerResponse(code, "", schema.GroupResource{}, "", "", 0, false)
	status.ErrStatus.Message = fmt.Sprintf(format, args...)
	return status
}

func errNoRoute() error {
	return refusal(http.StatusNotFound, "the server could not find the requested resource")
}

func parse(r *http.Request) (q request, err error) {
	parts, group := strings.Split(strings.Trim(r.URL.Path, "/"), "/"), ""
	switch {
	case len(parts) > 2 && parts[0] == "api" && parts[1] == "v1":
		parts = parts[2:]
	case len(parts) > 3 && parts[0] == "apis" && parts[2] == "v1":
		group, parts = parts[1], parts[3:]
	default:
		return q, errNoRoute()
	}
	if len(parts) > 2 && parts[0] == "namespaces" && parts[2] != "status" {
		q.namespace, parts = parts[1], parts[2:]
	}
	var known bool
	if q.kind, known = kindOf(group, parts[0]); !known || len(parts) > 3 || q.namespace != "" && !q.kind.namespaced {
		return q, errNoRoute()
	}
	parts = append(parts, "", "")
	q.plural, q.name, q.subresource, q.dryRun = parts[0], parts[1], parts[2], r.URL.Query().Has("dryRun")
	q.body, err = io.ReadAll(r.Body)
	return q, err
}

func (s *store) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if document := discovery(strings.TrimSuffix(r.URL.Path, "/")); document != nil {
		writeJSON(w, http.StatusOK, document)
		return
	}
	q, err := parse(r)
	if err == nil && !slices.Contains(r.Header[groupHeader], administrators) {
		err = apierrors.NewForbidden(q.kind.resource(), q.name, fmt.Errorf("user %q is not in %s", r.Header.Get(userHeader), administrators))
	}
	var reply any
	if err == nil {
		reply, err = s.serve(r, q)
	}
	switch {
	case err != nil:
		writeError(w, err)
	case r.Method == http.MethodPost:
		writeJSON(w, http.StatusCreated, reply)
	default:
		writeJSON(w, http.StatusOK, reply)
	}
}

func (s *store) serve(r *http.Request, q request) (any, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	query := r.URL.Query()
	success := metav1.Status{TypeMeta: metav1.TypeMeta{Kind: "Status", APIVersion: "v1"}, Status: metav1.StatusSuccess, Code: http.StatusCreated}
	action := r.Method
	switch {
	case q.name == "":
		action += " all"
	case q.subresource == "status" && q.kind.hasStatus && r.Method != http.MethodDelete:
	case q.subresource != "":
		action += " " + q.plural + "/" + q.subresource
	}
	switch action {
	case "GET all":
		if watch := query.Get("watch"); watch == "true" || watch == "1" {
			return nil, apierrors.NewMethodNotSupported(q.kind.resource(), "watch")
		}
		return s.list(q, query.Get("labelSelector"), query.Get("fieldSelector"))
	case "GET":
		return s.get(q)
	case "POST all":
		return s.create(q)
	case "PUT":
		return s.update(q)
	case "PATCH":
		mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")) // an unreadable one is unsupported
		return s.patch(q, types.PatchType(mediaType))
	case "DELETE":
		var options metav1.DeleteOptions
		if len(q.body) > 0 {
			if err := decodeInto(q.body, &options); err != nil {
				return nil, err
			}
		}
		return s.delete(q, options)
	case "POST pods/eviction":
		var eviction policy.Eviction
		if err := decodeInto(q.body, &eviction); err != nil {
			return nil, err
		}
		return success, s.evict(q, eviction)
	case "POST pods/binding":
		var binding core.Binding
		if err := decodeInto(q.body, &binding); err != nil {
			return nil, err
		}
		return success, s.bind(q, binding.Target.Name)
	}
	return nil, errNoRoute()
}

// decodeInto reads JSON or protobuf.
func decodeInto(body []byte, into runtime.Object) error {
	got, _, err := scheme.Codecs.UniversalDeserializer().Decode(body, nil, into)
	if err != nil {
		return apierrors.NewBadRequest(err.Error())
	}
	if got != into {
		return apierrors.NewBadRequest("the object provided is of another kind")
	}
	return nil
}

// object reads the request's body through its Go type, which rejects values of
// the wrong type and drops unknown fields.
func (q request) object() (*unstructured.Unstructured, error) {
	typed, err := scheme.Scheme.New(q.kind.gvk())
	if err != nil {
		return nil, err
	}
	if err := decodeInto(q.body, typed); err != nil {
		return nil, err
	}
	if secret, ok := typed.(*core.Secret); ok {
		if secret.Data == nil {
			secret.Data = map[string][]byte{}
		}
		for name, text := range secret.StringData {
			secret.Data[name] = []byte(text)
		}
		if secret.StringData = nil; secret.Type == "" {
			secret.Type = core.SecretTypeOpaque
		}
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	if err != nil {
		return nil, err
	}
	o := &unstructured.Unstructured{Object: fields}
	if ns := o.GetNamespace(); q.kind.namespaced && ns != "" && ns != q.namespace {
		return nil, apierrors.NewBadRequest("the namespace of the provided object does not match the namespace sent on the request")
	}
	o.SetGroupVersionKind(q.kind.gvk())
	o.SetNamespace(q.namespace)
	return o, nil
}

func (s *store) patch(q request, how types.PatchType) (*unstructured.Unstructured, error) {
	old, err := s.get(q)
	if err != nil {
		return nil, err
	}
	original, err := old.MarshalJSON()
	if err != nil {
		return nil, err
	}
	switch how {
	case types.MergePatchType:
		q.body, err = jsonpatch.MergePatch(original, q.body)
	case types.JSONPatchType:
		var operations jsonpatch.Patch
		if operations, err = jsonpatch.DecodePatch(q.body); err == nil {
			q.body, err = operations.Apply(original)
		}
	case types.StrategicMergePatchType:
		var typed runtime.Object
		if typed, err = scheme.Scheme.New(q.kind.gvk()); err == nil {
			q.body, err = strategicpatch.StrategicMergePatch(original, q.body, typed)
		}
	default:
		return nil, refusal(http.StatusUnsupportedMediaType, "the built-in API does not support patches of type %q", how)
	}
	if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	return s.update(q)
}
