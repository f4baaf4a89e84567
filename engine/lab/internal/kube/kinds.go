package kube

import (
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/kubernetes/scheme"
)

// kind is a resource that the built-in API serves at one version.
type kind struct {
	schema.GroupVersionKind
	plural, short         string
	namespaced, hasStatus bool
	fields                []string // selectable, beside name and namespace
}

func (k kind) resource() schema.GroupResource {
	return schema.GroupResource{Group: k.Group, Resource: k.plural}
}

// builtInTypes is a copy of client-go's scheme, which Helm adds to when it runs
// in the same process.
var builtInTypes = sync.OnceValue(func() *runtime.Scheme {
	types := runtime.NewScheme()
	metav1.AddToGroupVersion(types, schema.GroupVersion{Version: "v1"})
	utilruntime.Must(scheme.AddToScheme(types))
	return types
})

// typed reports whether client-go has a Go type, and so a schema, for the kind.
func (k kind) typed() bool { return builtInTypes().Recognizes(k.GroupVersionKind) }

const (
	podResource    = "pods"
	namespaces     = "namespaces"
	budgetResource = "poddisruptionbudgets.policy"
	definitions    = "customresourcedefinitions.apiextensions.k8s.io"
)

// The table's columns are API version, kind, plural, short name, scope,
// whether it has a status, and selectable fields.
const kindTable = `
v1 Node nodes no cluster status spec.unschedulable
v1 Namespace namespaces ns cluster status status.phase
v1 PersistentVolume persistentvolumes pv cluster status
v1 Pod pods po namespace status spec.nodeName status.phase
v1 ConfigMap configmaps cm namespace -
v1 Secret secrets - namespace - type
v1 Service services svc namespace status
v1 ServiceAccount serviceaccounts sa namespace -
v1 Endpoints endpoints ep namespace -
v1 PersistentVolumeClaim persistentvolumeclaims pvc namespace status
v1 ResourceQuota resourcequotas quota namespace status
v1 Event events ev namespace - involvedObject.name involvedObject.namespace involvedObject.kind involvedObject.uid
apps/v1 DaemonSet daemonsets ds namespace status
apps/v1 Deployment deployments deploy namespace status
apps/v1 ReplicaSet replicasets rs namespace status
apps/v1 StatefulSet statefulsets sts namespace status
batch/v1 Job jobs - namespace status
batch/v1 CronJob cronjobs cj namespace status
autoscaling/v2 HorizontalPodAutoscaler horizontalpodautoscalers hpa namespace status
policy/v1 PodDisruptionBudget poddisruptionbudgets pdb namespace status
coordination.k8s.io/v1 Lease leases - namespace -
networking.k8s.io/v1 Ingress ingresses ing namespace status
networking.k8s.io/v1 IngressClass ingressclasses - cluster -
networking.k8s.io/v1 NetworkPolicy networkpolicies netpol namespace -
node.k8s.io/v1 RuntimeClass runtimeclasses - cluster -
rbac.authorization.k8s.io/v1 Role roles - namespace -
rbac.authorization.k8s.io/v1 RoleBinding rolebindings - namespace -
rbac.authorization.k8s.io/v1 ClusterRole clusterroles - cluster -
rbac.authorization.k8s.io/v1 ClusterRoleBinding clusterrolebindings - cluster -
scheduling.k8s.io/v1 PriorityClass priorityclasses pc cluster -
storage.k8s.io/v1 CSIDriver csidrivers - cluster -
storage.k8s.io/v1 StorageClass storageclasses sc cluster -
admissionregistration.k8s.io/v1 MutatingWebhookConfiguration mutatingwebhookconfigurations - cluster -
admissionregistration.k8s.io/v1 ValidatingWebhookConfiguration validatingwebhookconfigurations - cluster -
admissionregistration.k8s.io/v1 ValidatingAdmissionPolicy validatingadmissionpolicies - cluster status
admissionregistration.k8s.io/v1 ValidatingAdmissionPolicyBinding validatingadmissionpolicybindings - cluster -
apiregistration.k8s.io/v1 APIService apiservices - cluster status
apiextensions.k8s.io/v1 CustomResourceDefinition customresourcedefinitions crd cluster status`

func builtInKinds() []kind {
	var all []kind
	for line := range strings.Lines(strings.TrimSpace(kindTable)) {
		c := strings.Fields(line)
		all = append(all, kind{
			GroupVersionKind: schema.FromAPIVersionAndKind(c[0], c[1]), plural: c[2], short: strings.Trim(c[3], "-"),
			namespaced: c[4] == "namespace", hasStatus: c[5] == "status", fields: c[6:],
		})
	}
	return all
}

// definition is what the lab reads of a CustomResourceDefinition.
type definition struct {
	Spec struct {
		Group string `json:"group"`
		Scope string `json:"scope"`
		Names struct {
			Kind   string `json:"kind"`
			Plural string `json:"plural"`
		} `json:"names"`
		Versions []struct {
			Name         string         `json:"name"`
			Served       bool           `json:"served"`
			Subresources map[string]any `json:"subresources"`
		} `json:"versions"`
	} `json:"spec"`
}

// definedBy returns the kinds that a CustomResourceDefinition serves.
func definedBy(o *unstructured.Unstructured) ([]kind, error) {
	var d definition
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, &d); err != nil {
		return nil, err
	}
	var all []kind
	for _, v := range d.Spec.Versions {
		if _, hasStatus := v.Subresources["status"]; v.Served {
			all = append(all, kind{
				GroupVersionKind: schema.GroupVersionKind{Group: d.Spec.Group, Version: v.Name, Kind: d.Spec.Names.Kind},
				plural:           d.Spec.Names.Plural, namespaced: d.Spec.Scope == "Namespaced", hasStatus: hasStatus,
			})
		}
	}
	return all, nil
}

// refreshKinds follows a change of the definitions. Like objects, the list is
// replaced and never changed.
func (s *store) refreshKinds() {
	s.kinds = builtInKinds()
	for _, o := range s.all(definitions, "") {
		custom, _ := definedBy(o) // it was checked when it was stored
		s.kinds = append(s.kinds, custom...)
	}
}

func (s *store) served() []kind {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.kinds
}

func findKind(kinds []kind, gv schema.GroupVersion, plural string) (kind, bool) {
	if i := slices.IndexFunc(kinds, func(k kind) bool { return k.GroupVersion() == gv && k.plural == plural }); i >= 0 {
		return kinds[i], true
	}
	return kind{}, false
}
