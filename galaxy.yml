---
namespace: evenkeel
name: pve
version: 0.2.0
readme: README.md
authors:
  - The evenkeel.pve maintainers
description: >-
  HA policy as code, forecasts, a gated rollout of the load balancer and maintenance
  without fencing, for Proxmox VE 9.2 clusters.
license:
  - GPL-3.0-or-later
tags:
  - infrastructure
  - proxmox
  - virtualization
dependencies: {}
# Galaxy requires this key. Put the address here when there is a public repository.
repository: none
build_ignore:
  - .*
  - "*.pem"
  - "*.tar.gz"
  - "*/__pycache__"
  - changelogs/.plugin-cache.yaml
  - dev.py
  - evenkeel-output
  - nested.yml
  - policy.yml
  - pyproject.toml
  - requirements-dev.txt
  - tests
  - tools
