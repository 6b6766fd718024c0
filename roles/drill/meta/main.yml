---
galaxy_info:
  author: The evenkeel.pve maintainers
  description: Exercise failover, maintenance and rollback, and hold each against its forecast.
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
dependencies: []
