package kube

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const openAPIRoot = "/openapi/v3"

func pathOf(gv schema.GroupVersion) string {
	if gv.Group == "" {
		return "/api/" + gv.Version
	}
	return "/apis/" + gv.String()
}

// discovery returns the discovery or OpenAPI document at a path, or nil.
func discovery(kinds []kind, path string) any {
	switch path {
	case "/api":
		return metav1.APIVersions{TypeMeta: metav1.TypeMeta{Kind: "APIVersions"}, Versions: []string{"v1"}}
	case "/apis":
		return groupList(kinds)
	case openAPIRoot:
		paths := object{}
		for _, k := range kinds {
			at := pathOf(k.GroupVersion())
			paths[at[1:]] = object{"serverRelativeURL": openAPIRoot + at}
		}
		return object{"paths": paths}
	}
	path, openAPI := strings.CutPrefix(path, openAPIRoot)
	var here []kind
	for _, k := range kinds {
		if pathOf(k.GroupVersion()) == path {
			here = append(here, k)
		}
	}
	switch {
	case len(here) == 0:
		return nil
	case openAPI:
		return openAPIDocument(here)
	}
	return resourceList(here)
}

func groupList(kinds []kind) metav1.APIGroupList {
	list := metav1.APIGroupList{TypeMeta: metav1.TypeMeta{Kind: "APIGroupList", APIVersion: "v1"}}
	for _, k := range kinds {
		version := metav1.GroupVersionForDiscovery{GroupVersion: k.GroupVersion().String(), Version: k.Version}
		switch i := slices.IndexFunc(list.Groups, func(g metav1.APIGroup) bool { return g.Name == k.Group }); {
		case k.Group == "":
		case i < 0:
			list.Groups = append(list.Groups, metav1.APIGroup{Name: k.Group, Versions: []metav1.GroupVersionForDiscovery{version}, PreferredVersion: version})
		case !slices.Contains(list.Groups[i].Versions, version):
			list.Groups[i].Versions = append(list.Groups[i].Versions, version)
		}
	}
	return list
}

func resourceList(kinds []kind) metav1.APIResourceList {
	list := metav1.APIResourceList{
		TypeMeta:     metav1.TypeMeta{Kind: "APIResourceList", APIVersion: "v1"},
		GroupVersion: kinds[0].GroupVersion().String(),
	}
	for _, k := range kinds {
		list.APIResources = append(list.APIResources, metav1.APIResource{
			Name: k.plural, SingularName: strings.ToLower(k.Kind), Kind: k.Kind, Namespaced: k.namespaced, ShortNames: strings.Fields(k.short),
			Verbs: metav1.Verbs{"create", "delete", "get", "list", "patch", "update", "watch"},
		})
		if k.resource().String() == podResource {
			list.APIResources = append(list.APIResources, metav1.APIResource{
				Name: "pods/eviction", Namespaced: true, Group: "policy", Version: "v1", Kind: "Eviction", Verbs: metav1.Verbs{"create"},
			})
		}
	}
	return list
}

// openAPIDocument holds no schemas. It says only that the server validates
// fields, which is what kubectl and Helm look for before they send an object.
func openAPIDocument(kinds []kind) object {
	paths := object{}
	for _, k := range kinds {
		paths[pathOf(k.GroupVersion())+"/"+k.plural+"/{name}"] = object{"patch": object{
			"parameters":                      []object{{"name": "fieldValidation", "in": "query"}},
			"x-kubernetes-group-version-kind": object{"group": k.Group, "version": k.Version, "kind": k.Kind},
		}}
	}
	return object{"openapi": "3.0.0", "info": object{"title": "Kubernetes", "version": "unversioned"}, "paths": paths}
}
