# Three control planes that also run workloads.
# Choose a location and server types, then run talwiz plan, which shows the monthly cost.
version: 1
name: cloud
platform: hetzner
hetzner: # the token comes from HCLOUD_TOKEN
  location: fsn1
  access: floating-ip # the Kubernetes API's address: public-ip, floating-ip, load-balancer or private
  allow: [auto] # who may reach the Talos and Kubernetes APIs; auto is this computer
talos:
  extensions: [] # such as siderolabs/iscsi-tools
kubernetes:
  cni: flannel # the pod network; none leaves it to you
network: # private, and made for this cluster
  subnet: 10.0.1.0/24
  vip: 10.0.1.10 # where nodes reach the Kubernetes API
pools: # a server is named like its node, and no two in a project may share a name
  - name: cp
    role: controlplane
    serverType: cpx32
    nodes:
      - {name: cloud-cp-1}
      - {name: cloud-cp-2}
      - {name: cloud-cp-3}
