---
galaxy_info:
  author: The evenkeel.pve maintainers
  description: Run tasks while Proxmox VE's HA is disarmed, and arm it again safely.
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
dependencies: []
allow_duplicates: true
