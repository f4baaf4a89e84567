# Let Prometheus scrape etcd, the scheduler and the controller manager.
# role: controlplane
# etcd serves its figures, and no data, on port 2381 to anyone who reaches the node. The other two want a token.
cluster:
  etcd:
    extraArgs:
      listen-metrics-urls: http://0.0.0.0:2381
  controllerManager:
    extraArgs:
      bind-address: 0.0.0.0
  scheduler:
    extraArgs:
      bind-address: 0.0.0.0
