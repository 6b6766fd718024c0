---
minor_changes:
  - lab - it follows Proxmox more closely. The guest list lags, VMs can be paused, a dead node's tasks stay
    open, and privileges follow ACLs. A test that reads the list right after a change must first run a round.
  - lab - migrations and starts fail on CPU types, devices, snippets, snapshots, storage, replicas, memory and
    the migration network.
  - lab - it answers ``/nodes/NODE/qemu``, ``/nodes/NODE/lxc`` and ``/cluster/nextid``, and has new events.
