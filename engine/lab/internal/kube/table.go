package kube

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	core "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/duration"
)

// nodeTable gives `kubectl get nodes` its usual columns.
func nodeTable(list *unstructured.UnstructuredList) (*metav1.Table, error) {
	table := &metav1.Table{TypeMeta: metav1.TypeMeta{Kind: "Table", APIVersion: "meta.k8s.io/v1"}}
	table.ResourceVersion = list.GetResourceVersion()
	for _, name := range []string{"Name", "Status", "Roles", "Age", "Version"} {
		table.ColumnDefinitions = append(table.ColumnDefinitions, metav1.TableColumnDefinition{Name: name, Type: "string"})
	}
	for _, item := range list.Items {
		var node core.Node
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object, &node); err != nil {
			return nil, err
		}
		status, roles := "NotReady", []string{}
		if readyStatus(&node) == core.ConditionTrue {
			status = "Ready"
		}
		if node.Spec.Unschedulable {
			status += ",SchedulingDisabled"
		}
		for _, label := range slices.Sorted(maps.Keys(node.Labels)) {
			if name, ok := strings.CutPrefix(label, "node-role.kubernetes.io/"); ok {
				roles = append(roles, name)
			}
		}
		age := duration.HumanDuration(time.Since(node.CreationTimestamp.Time))
		table.Rows = append(table.Rows, metav1.TableRow{
			Cells:  []any{node.Name, status, cmp.Or(strings.Join(roles, ","), "<none>"), age, node.Status.NodeInfo.KubeletVersion},
			Object: runtime.RawExtension{Object: &item},
		})
	}
	return table, nil
}
