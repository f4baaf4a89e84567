kubeProxyReplacement: false
routingMode: tunnel
ipv4NativeRoutingCIDR: ""
ipam: {mode: cluster-pool}
operator: {replicas: 2}
gatewayAPI: {enabled: false}
