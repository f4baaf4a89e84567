# Figures for kubectl top and autoscaling.
brings: kubelet-certificates # it verifies each kubelet against the cluster's CA
repository: https://kubernetes-sigs.github.io/metrics-server
chart: metrics-server
version: 3.13.1
namespace: kube-system
