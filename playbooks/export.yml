---
- name: Export the policy
  hosts: "{{ lookup('evenkeel.pve.hosts') }}"
  serial: "{{ lookup('evenkeel.pve.option', 'evenkeel_serial', default=0) }}"
  gather_facts: false
  module_defaults:
    group/evenkeel.pve.api: "{{ evenkeel_api | default({}, true) }}"
  tasks:
    - name: Do the work, and sum it up however it ends
      block:
        - name: Write the cluster's HA settings to a policy file
          evenkeel.pve.policy_export:
            # The clusters of a fleet may share one policy file, so each exports to its own folder.
            dest: "{{ omit if 'evenkeel_clusters' in group_names else evenkeel_policy_file | default(omit) }}"
          delegate_to: localhost
          connection: local

      always:
        - name: Sum up
          evenkeel.pve.playbook_summary:
            playbook: export
          run_once: true  # noqa: run-once[task]
          tags: always
