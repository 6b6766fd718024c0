---
ancestor: null
releases:
  0.1.0:
    changes:
      release_summary: The first release. Policy, snapshot and rollout state are each at format 1.
