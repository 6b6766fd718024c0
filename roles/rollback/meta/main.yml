---
galaxy_info:
  author: The evenkeel.pve maintainers
  description: Stop the load balancer now, or take a rollout back to its baseline.
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
dependencies: []
