package kube

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"

	core "k8s.io/api/core/v1"
)

// Kubelets' serving certificates. A kubelet signs its own, unless it is told to
// ask for one; Kubernetes approves no such request by itself.

func runs(pod *core.Pod, program string) bool {
	return len(pod.Spec.Containers) > 0 && strings.Contains(pod.Spec.Containers[0].Image, "/"+program+":")
}

func (k *Kubelet) asksForCertificate() bool {
	return k.Config.Machine().Kubelet().ExtraArgs()["rotate-server-certificates"] == "true"
}

// approves reports whether a pod is an approver that would pass a kubelet's request. No DNS server knows the lab's nodes.
func approves(pod *core.Pod, k *Kubelet) bool {
	if !runs(pod, "kubelet-csr-approver") || !podReady(pod) {
		return false
	}
	env := map[string]string{}
	for _, variable := range pod.Spec.Containers[0].Env {
		env[variable.Name] = variable.Value
	}
	named, _ := regexp.MatchString(env["PROVIDER_REGEX"], k.Name)
	addressed := slices.ContainsFunc(strings.Split(env["PROVIDER_IP_PREFIXES"], ","), func(text string) bool {
		subnet, _ := netip.ParsePrefix(text)
		return subnet.Contains(k.Address)
	})
	return env["PROVIDER_REGEX"] != "" && named && addressed && env["BYPASS_DNS_RESOLUTION"] == "true"
}

// signKubelets gives certificates to the kubelets whose requests are approved. Each keeps its own while it asks.
func (r *round) signKubelets() {
	signed := map[string]bool{}
	for _, k := range r.view.Kubelets {
		approved := func(pod *core.Pod) bool { return approves(pod, k) }
		signed[k.Name] = k.asksForCertificate() && (r.signed[k.Name] || slices.ContainsFunc(r.pods, approved))
	}
	r.signed = signed
}

// canScrape is false for a metrics-server that can read no kubelet, which never becomes ready.
func (r *round) canScrape(pod *core.Pod) bool {
	if !runs(pod, "metrics-server") {
		return true
	}
	insecure := slices.Contains(pod.Spec.Containers[0].Args, "--kubelet-insecure-tls")
	return slices.ContainsFunc(r.view.Kubelets, func(k *Kubelet) bool { return r.signed[k.Name] || insecure && !k.asksForCertificate() })
}
