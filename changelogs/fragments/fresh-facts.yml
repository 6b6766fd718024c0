---
minor_changes:
  - rolling_maintenance - the policy's ``probes`` must pass before a node is taken.
  - rebalance - waits while Ceph recovers.
  - ha_migrate - a VM outside HA takes its tracked connections along where both nodes support that.
  - upgrade - apt runs as a systemd unit, which survives a dropped SSH session. Ceph daemons left on an old version are named.
bugfixes:
  - Enrolment asks each guest for its state just before the write. It could shut down a guest that had just been started, start a stopped VM under backup, and refuse a new guest.
  - Rollback and prune leave a guest in HA while its node is down, also in the five minutes in which Proxmox still lists it as running.
  - A paused VM counts as running, and is migrated online.
  - rolling_maintenance - shuts down only guests that its first forecast named, starts only those that it stopped, and does not reboot over a guest that the API login cannot see.
  - rolling_maintenance - waits out a Ceph timeout, and no longer forecasts moves to a node that is down.
  - maintenance_window - opens while an empty node is in maintenance. A dead node's unfinished task and an idle HA manager's old status block nothing.
  - upgrade - fails when a repository cannot be reached or a package is half configured, and heeds a kernel pinned for the next boot.
