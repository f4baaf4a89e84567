package kube

import (
	"slices"

	core "k8s.io/api/core/v1"
	policy "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// syncBudgets works out how many pods each disruption budget can spare.
func (r *round) syncBudgets() {
	for _, b := range r.listed.budgets.read(r) {
		pods := slices.DeleteFunc(slices.Clone(r.pods), func(pod *core.Pod) bool {
			return pod.Namespace != b.Namespace || pod.DeletionTimestamp != nil || !selects(b.Spec.Selector, pod)
		})
		needed := len(pods) // a budget that cannot be read spares nothing
		if n, err := intstr.GetScaledValueFromIntOrPercent(b.Spec.MinAvailable, len(pods), true); err == nil {
			needed = n
		} else if n, err := intstr.GetScaledValueFromIntOrPercent(b.Spec.MaxUnavailable, len(pods), true); err == nil {
			needed = max(0, len(pods)-n)
		}
		healthy := countReady(pods)
		status := policy.PodDisruptionBudgetStatus{
			ObservedGeneration: b.Generation, ExpectedPods: int32(len(pods)),
			CurrentHealthy: healthy, DesiredHealthy: int32(needed), DisruptionsAllowed: max(0, healthy-int32(needed)),
		}
		if !equality.Semantic.DeepEqual(status, b.Status) {
			b = b.DeepCopy()
			b.Status = status
			_, err := r.policy.PodDisruptionBudgets(b.Namespace).UpdateStatus(r.ctx, b, metav1.UpdateOptions{})
			r.ok(err)
		}
	}
}

// syncBudgetFault puts the pod shop/db-0 and its budget on the first node
// that the pdb fault names, and takes them away when it is lifted.
func (r *round) syncBudgetFault() {
	node := ""
	if i := slices.IndexFunc(r.view.Kubelets, func(k *Kubelet) bool { return k.Budgeted }); i >= 0 {
		node = r.view.Kubelets[i].Name
	}
	if node == r.budgeted || r.failed {
		return
	}
	const namespace = "shop"
	budgets, labels := r.policy.PodDisruptionBudgets(namespace), map[string]string{"app": "db"}
	for _, err := range []error{
		budgets.Delete(r.ctx, "db", metav1.DeleteOptions{}),
		r.core.Pods(namespace).Delete(r.ctx, "db-0", *metav1.NewDeleteOptions(0)),
	} {
		if !apierrors.IsNotFound(err) {
			r.ok(err)
		}
	}
	if node != "" {
		_, err := r.core.Namespaces().Create(r.ctx, &core.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}, metav1.CreateOptions{})
		r.ok(err)
		_, err = budgets.Create(r.ctx, &policy.PodDisruptionBudget{
			ObjectMeta: metav1.ObjectMeta{Name: "db"},
			Spec:       policy.PodDisruptionBudgetSpec{MinAvailable: new(intstr.FromInt32(1)), Selector: &metav1.LabelSelector{MatchLabels: labels}},
		}, metav1.CreateOptions{})
		r.ok(err)
		r.createPod(&core.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "db-0", Labels: labels, OwnerReferences: []metav1.OwnerReference{
				{APIVersion: "apps/v1", Kind: "StatefulSet", Name: "db", UID: "shop-db", Controller: new(true)},
			}},
			Spec: core.PodSpec{NodeName: node, Containers: []core.Container{{Name: "db", Image: "postgres:17"}}},
		})
	}
	if !r.failed {
		r.budgeted = node
	}
}
