---
namespace: evenkeel
name: pve
version: 0.1.0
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
repository: https://example.com/evenkeel/pve
build_ignore:
  - .*
  - "*.pem"
  - "*.tar.gz"
  - "*/__pycache__"
  - dev.py
  - evenkeel-output
  - nested.yml
  - policy.yml
  - pyproject.toml
  - requirements-dev.txt
  - tests
  - tools
