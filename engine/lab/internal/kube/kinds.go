package kube

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// kind is a resource that the built-in API serves. All are at version v1.
type kind struct {
	group, plural, name, short string
	namespaced, hasStatus      bool
	fields                     []string // selectable, beside name and namespace
}

func kinds() []kind {
	return []kind{
		{plural: "nodes", name: "Node", short: "no", hasStatus: true, fields: []string{"spec.unschedulable"}},
		{plural: "namespaces", name: "Namespace", short: "ns", hasStatus: true, fields: []string{"status.phase"}},
		{plural: "pods", name: "Pod", short: "po", namespaced: true, hasStatus: true, fields: []string{"spec.nodeName", "status.phase"}},
		{plural: "configmaps", name: "ConfigMap", short: "cm", namespaced: true},
		{plural: "secrets", name: "Secret", namespaced: true, fields: []string{"type"}},
		{group: "apps", plural: "daemonsets", name: "DaemonSet", short: "ds", namespaced: true, hasStatus: true},
		{group: "apps", plural: "deployments", name: "Deployment", short: "deploy", namespaced: true, hasStatus: true},
		{group: "policy", plural: "poddisruptionbudgets", name: "PodDisruptionBudget", short: "pdb", namespaced: true, hasStatus: true},
	}
}

func kindOf(group, plural string) (kind, bool) {
	all := kinds()
	if i := slices.IndexFunc(all, func(k kind) bool { return k.group == group && k.plural == plural }); i >= 0 {
		return all[i], true
	}
	return kind{}, false
}

func (k kind) gvk() schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: k.group, Version: "v1", Kind: k.name}
}

func (k kind) resource() schema.GroupResource {
	return schema.GroupResource{Group: k.group, Resource: k.plural}
}

// discovery returns the discovery document at a path, or nil.
func discovery(path string) any {
	switch path {
	case "/api":
		return metav1.APIVersions{TypeMeta: metav1.TypeMeta{Kind: "APIVersions"}, Versions: []string{"v1"}}
	case "/apis":
		list := metav1.APIGroupList{TypeMeta: metav1.TypeMeta{Kind: "APIGroupList", APIVersion: "v1"}}
		for _, name := range []string{"apps", "policy"} {
			v1 := metav1.GroupVersionForDiscovery{GroupVersion: name + "/v1", Version: "v1"}
			list.Groups = append(list.Groups, metav1.APIGroup{Name: name, Versions: []metav1.GroupVersionForDiscovery{v1}, PreferredVersion: v1})
		}
		return list
	case "/api/v1":
		list := resourceList("")
		list.APIResources = append(list.APIResources, metav1.APIResource{
			Name: "pods/eviction", Namespaced: true, Group: "policy", Version: "v1", Kind: "Eviction", Verbs: metav1.Verbs{"create"},
		})
		return list
	case "/apis/apps/v1":
		return resourceList("apps")
	case "/apis/policy/v1":
		return resourceList("policy")
	}
	return nil
}

func resourceList(group string) metav1.APIResourceList {
	list := metav1.APIResourceList{
		TypeMeta:     metav1.TypeMeta{Kind: "APIResourceList", APIVersion: "v1"},
		GroupVersion: schema.GroupVersion{Group: group, Version: "v1"}.String(),
	}
	for _, k := range kinds() {
		if k.group != group {
			continue
		}
		r := metav1.APIResource{Name: k.plural, Kind: k.name, Namespaced: k.namespaced, Verbs: metav1.Verbs{"create", "delete", "get", "list", "patch", "update"}}
		if k.short != "" {
			r.ShortNames = []string{k.short}
		}
		list.APIResources = append(list.APIResources, r)
	}
	return list
}
