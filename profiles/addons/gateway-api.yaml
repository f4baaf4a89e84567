# Gateways and routes, which Cilium can serve.
options: [channel]
manifest: https://github.com/kubernetes-sigs/gateway-api/releases/download/v{version}/standard-install.yaml
version: 1.4.1 # the one that Cilium 1.19 is made for
early: true
loses: every Gateway and route
variants:
  - when: {addon.channel: experimental}
    manifest: https://github.com/kubernetes-sigs/gateway-api/releases/download/v{version}/experimental-install.yaml
