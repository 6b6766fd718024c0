minor_changes:
  - The audit, the planner, drains and ``ha_migrate`` now judge a move alike. They know about threads, named and custom CPU types, snippets, raw ``lxc`` mounts, snapshots, inactive storage, failing replicas, the migration network and how many guests a mapping serves.
  - The audit has the new findings ``migration-network``, ``storage-inactive``, ``replica-unusable``, ``cloud-init-local`` and ``failover-device``.
bugfixes:
  - A VM with the CPU type ``host`` can move between equal processors whose kernels differ, and to a newer one of the same vendor.
  - A container with ``/dev/net/tun`` or ``/dev/fuse`` is no longer confined to its node. Delete an ``evenkeel-only`` rule that holds only such guests.
  - A container with snapshots on ZFS or btrfs can move.
  - Room is judged by what a VM takes on its node, and the ZFS cache no longer counts as used memory.
  - The audit advises only a CPU type that every node can run.
  - Static mode sizes a container by ``cpulimit``, else ``cores``, as Proxmox does.
