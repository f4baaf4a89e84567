# Three control planes that also run workloads.
# Boot each machine from the Talos ISO, put in your own addresses, then run talwiz plan.
version: 1
name: rack
platform: metal
talos:
  extensions: [] # such as siderolabs/iscsi-tools
kubernetes:
  cni: flannel # the pod network; none leaves it to you
network:
  subnet: 192.0.2.0/24
  gateway: 192.0.2.1
  nameservers: [192.0.2.1]
  vip: 192.0.2.10 # the Kubernetes API's address; keep it outside the DHCP pool
# found is the address on a machine's screen, and address the one that it moves to.
# Talos erases one disk of each. If several are not USB, name it: installDisk: /dev/nvme0n1
pools:
  - name: cp
    role: controlplane
    nodes:
      - {name: cp-1, found: 192.0.2.101, address: 192.0.2.11}
      - {name: cp-2, found: 192.0.2.102, address: 192.0.2.12}
      - {name: cp-3, found: 192.0.2.103, address: 192.0.2.13}
