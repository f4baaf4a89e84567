# Have each kubelet ask the cluster's CA for its serving certificate.
machine:
  kubelet:
    extraArgs:
      rotate-server-certificates: "true"
