---
- name: Rehearse the rollout on a copy of the cluster
  hosts: "{{ lookup('evenkeel.pve.hosts') }}"
  serial: "{{ lookup('evenkeel.pve.option', 'evenkeel_serial', default=0) }}"
  gather_facts: false
  module_defaults:
    group/evenkeel.pve.api: "{{ evenkeel_api | default({}, true) }}"
  tasks:
    - name: Do the work, and sum it up however it ends
      block:
        - name: Take a snapshot of the cluster
          evenkeel.pve.cluster_info:
            gather: [details, history]
          delegate_to: localhost
          connection: local
          register: __rehearse_cluster

        - name: Run the rollout on it in the lab
          evenkeel.pve.lab_rehearsal:
            snapshot: "{{ __rehearse_cluster.snapshot }}"
            policy: "{{ lookup('evenkeel.pve.policy', required=true) }}"
            round_seconds: "{{ lab_round_seconds | default(none) }}"

      always:
        - name: Sum up
          evenkeel.pve.playbook_summary:
            playbook: rehearse
          run_once: true  # noqa: run-once[task]
          tags: always
