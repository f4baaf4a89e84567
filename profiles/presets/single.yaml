# One node that also runs workloads. It can grow later.
# Put in your own Proxmox address and network, then run talwiz plan.
version: 1
name: homelab
platform: proxmox
proxmox:
  url: https://192.0.2.2:8006 # the token comes from PROXMOX_VE_API_TOKEN
  storage: local-lvm # for VM disks
  bridge: vmbr0
talos:
  extensions: [] # such as siderolabs/iscsi-tools
kubernetes:
  cni: flannel # the pod network; none leaves it to you
network:
  subnet: 192.0.2.0/24
  gateway: 192.0.2.1
  nameservers: [192.0.2.1]
  vip: 192.0.2.10 # the Kubernetes API's address; keep it outside the DHCP pool
pools: # a node takes its pool's settings, and may also name its host and vmid
  - name: cp
    role: controlplane
    cpu: 4
    memory: 8GiB
    disk: 40GiB
    nodes:
      - {name: cp-1, address: 192.0.2.11}
