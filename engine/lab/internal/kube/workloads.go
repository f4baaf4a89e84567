package kube

import (
	"slices"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/constants"
	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// applyManifests creates Talos's bootstrap workloads. Like Talos, it never
// updates or deletes one.
func (r *round) applyManifests() {
	cluster := r.view.ControlPlane.Cluster()
	create := func(name, app, image string, daemon bool) {
		if r.manifests[name] {
			return
		}
		labels := map[string]string{"k8s-app": app}
		meta := metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: name, Labels: labels}
		selector := &metav1.LabelSelector{MatchLabels: labels}
		template := core.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: core.PodSpec{
			HostNetwork: daemon, Containers: []core.Container{{Name: name, Image: image}},
			Tolerations: []core.Toleration{{Operator: core.TolerationOpExists}},
		}}
		var err error
		if daemon {
			_, err = r.apps.DaemonSets(meta.Namespace).Create(r.ctx,
				&apps.DaemonSet{ObjectMeta: meta, Spec: apps.DaemonSetSpec{Selector: selector, Template: template}}, metav1.CreateOptions{})
		} else {
			template.Spec.Tolerations = []core.Toleration{
				{Key: constants.LabelNodeRoleControlPlane, Operator: core.TolerationOpExists},
				{Key: "node.cloudprovider.kubernetes.io/uninitialized", Operator: core.TolerationOpExists},
			}
			_, err = r.apps.Deployments(meta.Namespace).Create(r.ctx,
				&apps.Deployment{ObjectMeta: meta, Spec: apps.DeploymentSpec{Replicas: new(int32(2)), Selector: selector, Template: template}}, metav1.CreateOptions{})
		}
		r.manifests[name] = r.ok(err) || apierrors.IsAlreadyExists(err)
	}
	if cluster.Proxy().Enabled() {
		create("kube-proxy", "kube-proxy", cluster.Proxy().Image(), true)
	}
	if cluster.Network().CNI().Name() == constants.FlannelCNI {
		create("kube-flannel", "flannel", "ghcr.io/siderolabs/flannel:"+constants.FlannelVersion, true)
	}
	if cluster.CoreDNS().Enabled() {
		create("coredns", "kube-dns", cluster.CoreDNS().Image(), false)
	}
}

// ownerLabel marks the pods that the lab made for a workload.
const ownerLabel = "controller-revision-hash"

func (r *round) syncWorkloads() {
	daemonSets, err := r.apps.DaemonSets("").List(r.ctx, metav1.ListOptions{})
	if !r.ok(err) {
		return
	}
	deployments, err := r.apps.Deployments("").List(r.ctx, metav1.ListOptions{})
	if !r.ok(err) || r.failed {
		return
	}
	owned := map[types.UID][]core.Pod{}
	for _, pod := range r.pods {
		if owner := metav1.GetControllerOf(&pod); owner != nil && pod.Labels[ownerLabel] == string(owner.UID) && pod.DeletionTimestamp == nil {
			owned[owner.UID] = append(owned[owner.UID], pod)
		}
	}
	cni := false
	for _, d := range daemonSets.Items {
		r.syncDaemonSet(&d, owned[d.UID])
		delete(owned, d.UID)
		cni = cni || slices.ContainsFunc([]string{"cilium", "calico", "flannel"}, func(name string) bool { return strings.Contains(d.Name, name) })
	}
	for _, d := range deployments.Items {
		r.syncDeployment(&d, owned[d.UID])
		delete(owned, d.UID)
	}
	for _, orphans := range owned {
		for _, pod := range orphans {
			r.removePod(&pod)
		}
	}
	if r.cni.Swap(cni) != cni {
		r.changed()
	}
}

func podOf(owner metav1.Object, kind string, template *core.PodTemplateSpec) *core.Pod {
	template = template.DeepCopy()
	pod := &core.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace, pod.GenerateName = owner.GetNamespace(), owner.GetName()+"-"
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, apps.SchemeGroupVersion.WithKind(kind))}
	metav1.SetMetaDataLabel(&pod.ObjectMeta, ownerLabel, string(owner.GetUID()))
	return pod
}

// current removes the pods whose images are not the template's, and returns the rest.
func (r *round) current(pods []core.Pod, template *core.PodTemplateSpec) []core.Pod {
	return slices.DeleteFunc(pods, func(pod core.Pod) bool {
		same := slices.EqualFunc(pod.Spec.Containers, template.Spec.Containers, func(a, b core.Container) bool { return a.Image == b.Image })
		if !same {
			r.removePod(&pod)
		}
		return !same
	})
}

func countReady(pods []core.Pod) (n int32) {
	for _, pod := range pods {
		if podReady(&pod) {
			n++
		}
	}
	return n
}

func (r *round) syncDaemonSet(d *apps.DaemonSet, pods []core.Pod) {
	pods = r.current(pods, &d.Spec.Template)
	var wanted int32
	for _, node := range r.nodes {
		if !fits(&d.Spec.Template.Spec, &node, true) {
			continue
		}
		wanted++
		if !slices.ContainsFunc(pods, func(p core.Pod) bool { return p.Spec.NodeName == node.Name }) {
			pod := podOf(d, "DaemonSet", &d.Spec.Template)
			pod.Spec.NodeName = node.Name
			r.createPod(pod)
		}
	}
	have, ready := int32(len(pods)), countReady(pods)
	status := apps.DaemonSetStatus{
		ObservedGeneration: d.Generation, DesiredNumberScheduled: wanted, CurrentNumberScheduled: have, UpdatedNumberScheduled: have,
		NumberReady: ready, NumberAvailable: ready, NumberUnavailable: max(0, wanted-ready),
	}
	if !equality.Semantic.DeepEqual(status, d.Status) {
		d.Status = status
		_, err := r.apps.DaemonSets(d.Namespace).UpdateStatus(r.ctx, d, metav1.UpdateOptions{})
		r.ok(err)
	}
}

// syncDeployment also stands in for the ReplicaSet, which is never stored.
func (r *round) syncDeployment(d *apps.Deployment, pods []core.Pod) {
	pods = r.current(pods, &d.Spec.Template)
	wanted := 1
	if d.Spec.Replicas != nil {
		wanted = max(0, int(*d.Spec.Replicas))
	}
	for range wanted - len(pods) {
		r.createPod(podOf(d, "ReplicaSet", &d.Spec.Template))
	}
	for ; len(pods) > wanted; pods = pods[1:] {
		r.removePod(&pods[0])
	}
	have, ready := int32(len(pods)), countReady(pods)
	status := apps.DeploymentStatus{
		ObservedGeneration: d.Generation, Replicas: have, UpdatedReplicas: have,
		ReadyReplicas: ready, AvailableReplicas: ready, UnavailableReplicas: int32(wanted) - ready,
	}
	if !equality.Semantic.DeepEqual(status, d.Status) {
		d.Status = status
		_, err := r.apps.Deployments(d.Namespace).UpdateStatus(r.ctx, d, metav1.UpdateOptions{})
		r.ok(err)
	}
}
