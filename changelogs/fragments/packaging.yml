---
release_summary: >-
  Playbooks written for 0.1.0 keep working, and its policies, snapshots, rollout states and saved plans
  still open.
minor_changes:
  - policy - ``schemas/policy.schema.json`` gives completion and checks in an editor.
  - execution environment - the image keeps to ``constraints.txt``.
