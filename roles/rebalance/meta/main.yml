---
galaxy_info:
  author: The evenkeel.pve maintainers
  description: Recommend or make guarded live migrations that even out load and zones.
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
dependencies: []
