---
- name: Guard Proxmox's balancer
  hosts: "{{ lookup('evenkeel.pve.hosts') }}"
  serial: "{{ lookup('evenkeel.pve.option', 'evenkeel_serial', default=0) }}"
  gather_facts: false
  module_defaults:
    group/evenkeel.pve.api: "{{ evenkeel_api | default({}, true) }}"
  tasks:
    - name: Do the work, and sum it up however it ends
      block:
        - name: Enter the cluster in the fleet overview
          evenkeel.pve.fleet_member:
          when: "'evenkeel_clusters' in group_names"

        - name: Keep quiet hours, run the probes and pin guests that the balancer harms
          evenkeel.pve.balancer_guard:
            policy: "{{ lookup('evenkeel.pve.policy') }}"
            look_back: "{{ guard_look_back | default('') }}"
            failures: "{{ guard_failures | default('') }}"
          delegate_to: localhost
          connection: local
          register: guard_result

        - name: Fail if somebody should look
          ansible.builtin.fail:
            msg: "{{ guard_result.alarms | join(' ') }}"
          when: guard_result.alarms is truthy

      always:
        - name: Sum up
          evenkeel.pve.playbook_summary:
            playbook: guard
          run_once: true  # noqa: run-once[task]
          tags: always
