---
galaxy_info:
  author: The evenkeel.pve maintainers
  description: Take Proxmox VE nodes out of service for days, and bring them back.
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
dependencies: []
allow_duplicates: true
