---
galaxy_info:
  author: The evenkeel.pve maintainers
  description: Audit a Proxmox VE cluster's HA and load balancing, and write the report.
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
dependencies: []
