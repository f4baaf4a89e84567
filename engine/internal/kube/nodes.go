package kube

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/talwiz/talwiz/engine/spec"
)

// Node is what Kubernetes knows of a node.
type Node struct {
	Ready, Cordoned bool
	// Reason says why it is not Ready.
	Reason          string
	Kubelet, BootID string

	object *corev1.Node
}

func nodeOf(object *corev1.Node) Node {
	info := object.Status.NodeInfo
	n := Node{Cordoned: object.Spec.Unschedulable, Kubelet: info.KubeletVersion, BootID: info.BootID, object: object}
	for _, condition := range object.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			n.Ready, n.Reason = condition.Status == corev1.ConditionTrue, condition.Message
		}
	}
	return n
}

// Nodes lists the registered nodes by name.
func (c *Client) Nodes(ctx context.Context) (map[string]Node, error) {
	list, err := c.set.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("list the nodes: %w", err)
	}
	nodes := map[string]Node{}
	for i := range list.Items {
		nodes[list.Items[i].Name] = nodeOf(&list.Items[i])
	}
	return nodes, nil
}

// Node returns one node, and whether it has registered.
func (c *Client) Node(ctx context.Context, name string) (Node, bool, error) {
	object, err := c.set.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return Node{}, false, nil
	} else if err != nil {
		return Node{}, false, fmt.Errorf("read the node: %w", err)
	}
	return nodeOf(object), true, nil
}

// DeleteNode forgets a node. Already gone is success.
func (c *Client) DeleteNode(ctx context.Context, name string) error {
	if err := c.set.CoreV1().Nodes().Delete(ctx, name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("delete the Node object: %w", err)
	}
	return nil
}

// Cordon keeps new pods off a node, or lets them on again.
func (c *Client) Cordon(ctx context.Context, name string, on bool) error {
	return c.update(ctx, name, func(object *corev1.Node) bool {
		changed := object.Spec.Unschedulable != on
		object.Spec.Unschedulable = on
		return changed
	})
}

func (c *Client) update(ctx context.Context, name string, change func(*corev1.Node) (changed bool)) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		n, registered, err := c.Node(ctx, name)
		if registered && change(n.object) {
			_, err = c.set.CoreV1().Nodes().Update(ctx, n.object, metav1.UpdateOptions{})
		}
		return err
	})
}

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
func (n Node) Has(m Marks) bool { return !m.set(n.object.DeepCopy()) }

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

// Components are the control plane's static pods, in the order in which they are upgraded.
func Components() []string {
	return []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"}
}

// Pod is one component on one control plane.
type Pod struct {
	Component, Node, Image string
	Ready                  bool
	// Revision is that of the Talos resource from which it was made.
	Revision string
}

// ControlPlanePods lists the static pods that the kubelets have reported.
func (c *Client) ControlPlanePods(ctx context.Context) (pods []Pod, _ error) {
	list, err := c.set.CoreV1().Pods(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{LabelSelector: "k8s-app in (" + strings.Join(Components(), ",") + ")"})
	if err != nil {
		return nil, fmt.Errorf("list the control plane's pods: %w", err)
	}
	for _, object := range list.Items {
		pod := Pod{Component: object.Labels["k8s-app"], Node: object.Spec.NodeName, Ready: isReady(&object)}
		pod.Revision = object.Annotations["talos.dev/config-version"]
		if len(object.Spec.Containers) > 0 {
			pod.Image = object.Spec.Containers[0].Image
		}
		pods = append(pods, pod)
	}
	return pods, nil
}

func isReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}
