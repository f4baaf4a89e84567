# Replicated storage on the nodes' disks.
profile: longhorn
repository: https://charts.longhorn.io
chart: longhorn
version: 1.11.3
namespace: longhorn-system
privileged: true
loses: every Longhorn volume
uninstall: >-
  Longhorn first wants your consent: kubectl -n longhorn-system patch
  settings.longhorn.io deleting-confirmation-flag --type merge -p '{"value":"true"}'
values:
  defaultSettings:
    defaultDataPath: /var/lib/longhorn # where the longhorn profile mounts it
variants:
  # A data disk outlives a restore, which erases /var/lib.
  - when: {longhornDisk: /var/mnt/longhorn}
    values:
      defaultSettings:
        defaultDataPath: /var/mnt/longhorn
