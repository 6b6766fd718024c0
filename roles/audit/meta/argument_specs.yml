---
argument_specs:
  main:
    short_description: Audit a cluster or a saved snapshot, and write the report
    description:
      - Only reads the cluster. Judges it as if C(evenkeel_policy_file) or C(evenkeel_policy) were
        applied, if one is set, and writes the report under C(evenkeel_output_dir).
      - Registers the result of M(evenkeel.pve.cluster_audit) as C(audit_result), and publishes the
        verdict as the statistic C(evenkeel_audit).
    author: The evenkeel.pve maintainers
    options:
      audit_snapshot_file:
        description: A saved snapshot to audit instead of a cluster.
        type: raw
        default: ""
      audit_save_snapshot:
        description: Whether to save what was read as C(snapshot.json), beside the report.
        type: raw
        default: false
      evenkeel_tune:
        description:
          - Whether to read each guest's history and recommend balancer settings.
          - V(auto) does so for up to 500 guests.
        type: raw
        default: auto
      audit_fail_on:
        description: Fail at a V(blocker), also at a V(warning), also at an V(unknown), or V(never).
        type: raw
        default: never
    examples: |
      - name: Audit a policy, and fail if anything blocks it
        hosts: localhost
        gather_facts: false
        roles:
          - role: evenkeel.pve.audit
            evenkeel_policy_file: policy.yml
            audit_fail_on: blocker
