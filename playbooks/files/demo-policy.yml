---
crs: {mode: dynamic, auto_rebalance: true, threshold: 15, margin: 5, hold_duration: 6}

resources:
  - guests: ["tag:prod", "tag:noncritical"]
  - guests: [db-1, db-2]
    auto_rebalance: false

rules:
  - {name: db-apart, type: resource-affinity, affinity: negative, resources: [db-1, db-2]}
  - {name: dns-apart, type: resource-affinity, affinity: negative, resources: ["dns-*"]}
  - {name: proxy-apart, type: resource-affinity, affinity: negative, resources: ["proxy-*"]}
  - {name: queue-apart, type: resource-affinity, affinity: negative, resources: ["queue-*"]}
  - {name: search-apart, type: resource-affinity, affinity: negative, resources: ["search-*"]}
  - {name: erp-together, type: resource-affinity, affinity: positive, resources: ["erp-*"]}

rollout:
  pilot: ["tag:noncritical"]
  pilot_observe: 30m
  observe: 1h
  max_migrations_per_hour: 12
