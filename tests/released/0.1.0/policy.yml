# The HA settings of lab. Applying this file changes nothing.
# Tags, pools, names and ranges can replace the ids: "tag:prod", "pool:web", db-1, "100-120".
---
crs:
  mode: dynamic
  auto_rebalance: true
  threshold: 99

resources:
  - guests:
      - vm:104  # web-a
    failback: true
    auto_rebalance: true
    comment: mine
  - guests:
      - vm:105  # web-b
    failback: false
    auto_rebalance: true
    max_relocate: 2
    comment: 'café: 010'
  - guests:
      - vm:106  # mail
    failback: true
    auto_rebalance: true
    max_restart: 3
  - guests:
      - vm:107  # git
    failback: true
    auto_rebalance: false
  - guests:
      - vm:110  # db
      - ct:120  # app-cache
      - vm:130  # spare
    failback: true
    auto_rebalance: true

rules:
  - name: apart
    type: resource-affinity
    affinity: negative
    resources:
      - vm:104  # web-a
      - vm:105  # web-b
    enabled: false
    comment: 日本
  - name: near
    type: node-affinity
    affinity: positive
    resources:
      - vm:110  # db
    nodes:
      - pve1
    strict: false
    enabled: true
  - name: ranked
    type: node-affinity
    affinity: positive
    resources:
      - vm:106  # mail
      - vm:107  # git
    nodes:
      pve1: 2
      pve2: 1
    strict: true
    enabled: true
