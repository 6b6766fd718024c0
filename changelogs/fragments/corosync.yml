---
minor_changes:
  - audit - the new finding ``shutdown-policy`` (info) says what a reboot by hand does to HA guests.
bugfixes:
  - audit - corosync is traced with link priorities, link mode, host names, gateways, routes, alternative
    interface names, pending network changes, and the networks of replication and Ceph.
