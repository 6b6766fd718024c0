---
crs: {mode: dynamic, auto_rebalance: true, threshold: 20, margin: 5, hold_duration: 3}
resources:
  - guests: [all]
rules:
  - {name: db-apart, type: resource-affinity, affinity: negative, resources: [db-1, db-2]}
rollout: {pilot: ["web-*"], observe: 5m, max_migrations_per_hour: 120}
