# Prepare nodes for Longhorn: its iSCSI tools and its data folder.
# extensions: siderolabs/iscsi-tools siderolabs/util-linux-tools
machine:
  kubelet:
    extraMounts:
      - destination: /var/lib/longhorn
        source: /var/lib/longhorn
        type: bind
        options: [bind, rshared, rw]
