---
- name: Audit the cluster
  block:
    - name: Read the cluster, judge it and write the report
      evenkeel.pve.cluster_audit:
        policy: "{{ lookup('evenkeel.pve.policy') }}"
        snapshot_file: "{{ audit_snapshot_file }}"
        save_snapshot: "{{ audit_save_snapshot }}"
        tune: "{{ evenkeel_tune | default('auto') }}"
        fail_on: "{{ audit_fail_on }}"
      delegate_to: localhost
      connection: local
      register: audit_result

  always:
    - name: Publish the verdict
      ansible.builtin.set_stats:
        data: "{{ audit_result.published }}"
        aggregate: "{{ 'evenkeel_clusters' in group_names }}"
      when: audit_result.published is defined
