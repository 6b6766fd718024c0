---
galaxy_info:
  author: The evenkeel.pve maintainers
  description: Switch Proxmox's load balancer on, in eight gated steps.
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
dependencies: []
