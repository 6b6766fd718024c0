---
galaxy_info:
  author: The evenkeel.pve maintainers
  description: Upgrade a Proxmox VE 9.x cluster, one drained node at a time.
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
dependencies: []
allow_duplicates: true
