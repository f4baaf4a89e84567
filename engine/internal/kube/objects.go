package kube

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/restmapper"
)

// Apply creates or updates objects by server-side apply, in order.
func (c *Client) Apply(ctx context.Context, manager string, objects []map[string]any) error {
	groups, err := restmapper.GetAPIGroupResources(c.set.Discovery())
	if err != nil {
		return fmt.Errorf("list the API's resources: %w", err)
	}
	mapper := restmapper.NewDiscoveryRESTMapper(groups)
	client, err := dynamic.NewForConfig(c.Config)
	if err != nil {
		return err
	}
	for _, content := range objects {
		object := &unstructured.Unstructured{Object: content}
		kind := object.GroupVersionKind()
		mapping, err := mapper.RESTMapping(kind.GroupKind(), kind.Version)
		if err == nil {
			namespace := ""
			if mapping.Scope.Name() == meta.RESTScopeNameNamespace {
				if namespace = object.GetNamespace(); namespace == "" {
					namespace = metav1.NamespaceDefault
				}
			}
			options := metav1.ApplyOptions{FieldManager: manager, Force: true}
			_, err = client.Resource(mapping.Resource).Namespace(namespace).Apply(ctx, object.GetName(), object, options)
		}
		if err != nil {
			return fmt.Errorf("apply %s %s: %w", kind.Kind, object.GetName(), err)
		}
	}
	return nil
}
