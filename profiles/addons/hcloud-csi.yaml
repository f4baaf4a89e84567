# Hetzner volumes as persistent storage.
platforms: [hetzner]
repository: https://charts.hetzner.cloud
chart: hcloud-csi
version: 2.22.1
namespace: kube-system # beside the Secret that hcloud-ccm brings
fixedNamespace: true
values:
  controller:
    volumeExtraLabels:
      talwiz.dev/volume-of: ${owner} # so that destroy can list the volumes that stay
    podAnnotations:
      checksum/credential: ${checksum.HCLOUD_TOKEN} # a new token restarts it
