# Three control planes and two workers.
# Put in your own vCenter, its objects and your network, then run talwiz plan.
version: 1
name: homelab
platform: vsphere
vsphere:
  url: https://192.0.2.5 # the user comes from GOVC_USERNAME and GOVC_PASSWORD
  datacenter: DC0
  resourcePool: DC0_C0 # a cluster, a lone host or a resource pool, by name or path
  datastores: [LocalDS_0] # the VMs are spread over these
  portGroup: VM Network
talos:
  extensions: [] # such as siderolabs/iscsi-tools
kubernetes:
  cni: flannel # the pod network; none leaves it to you
network:
  subnet: 192.0.2.0/24
  gateway: 192.0.2.1
  nameservers: [192.0.2.1]
  vip: 192.0.2.10 # the Kubernetes API's address; keep it outside the DHCP pool
pools: # a node takes its pool's settings, and may also name its host
  - name: cp
    role: controlplane
    cpu: 2
    memory: 4GiB
    disk: 20GiB
    nodes:
      - {name: cp-1, address: 192.0.2.11}
      - {name: cp-2, address: 192.0.2.12}
      - {name: cp-3, address: 192.0.2.13}
  - name: worker
    role: worker
    cpu: 4
    memory: 8GiB
    disk: 40GiB
    nodes:
      - {name: worker-1, address: 192.0.2.21}
      - {name: worker-2, address: 192.0.2.22}
