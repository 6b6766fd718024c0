---
minor_changes:
  - The playbook ``explain`` says where a guest has been and why, and where it may go. The filter ``explain`` gives the second part from a snapshot.
  - Runs that move guests note each move in ``CLUSTER/moves.json``, for ``explain``.
  - "``ha_migrate`` also takes a guest as Proxmox shows it, such as ``VM 100 (web-1)``."
bugfixes:
  - Messages about the loss of several nodes say that they mean any one of them.
  - The example of ``forecast`` asks the audit whether a loss is survived, because HA does not check memory.
