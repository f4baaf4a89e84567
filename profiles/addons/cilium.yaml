# Cilium as the pod network, in place of Flannel and kube-proxy.
automatic: true
repository: https://helm.cilium.io
chart: cilium
version: 1.19.6
namespace: kube-system
fixedNamespace: true
early: true
needs: [gateway-api] # Cilium looks for its CRDs only when it starts
values:
  ipam:
    mode: kubernetes
  kubeProxyReplacement: true
  # KubePrism, on each node, which needs neither a Service nor the VIP.
  k8sServiceHost: localhost
  k8sServicePort: 7445
  # Talos mounts the cgroups itself, and lets no pod load kernel modules.
  cgroup:
    autoMount:
      enabled: false
    hostRoot: /sys/fs/cgroup
  securityContext:
    capabilities:
      ciliumAgent: [CHOWN, KILL, NET_ADMIN, NET_RAW, IPC_LOCK, SYS_ADMIN, SYS_RESOURCE, DAC_OVERRIDE, FOWNER, SETGID, SETUID]
      cleanCiliumState: [NET_ADMIN, SYS_ADMIN, SYS_RESOURCE]
  # Without these, changed values would wait for the next restart.
  rollOutCiliumPods: true
  envoy:
    rollOutPods: true
  operator:
    rollOutPods: true
    replicas: 1 # a second one would never start on a single node
variants:
  - when: {addons.hcloud-ccm: listed} # it keeps a route to each node's pods, so they need no tunnel
    values:
      routingMode: native
      ipv4NativeRoutingCIDR: ${kubernetes.podSubnet}
      k8s:
        requireIPv4PodCIDR: true
  - when: {addons.gateway-api: listed}
    values:
      gatewayAPI:
        enabled: true
        gatewayClass:
          create: "true"
