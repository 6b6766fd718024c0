---
galaxy_info:
  author: The evenkeel.pve maintainers
  description: Start or stop a simulated Proxmox VE cluster on this machine.
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
dependencies: []
