# Figures for kubectl top and autoscaling.
repository: https://kubernetes-sigs.github.io/metrics-server
chart: metrics-server
version: 3.13.1
namespace: kube-system
values:
  args:
    - --kubelet-insecure-tls # Talos's kubelets sign their own serving certificates
