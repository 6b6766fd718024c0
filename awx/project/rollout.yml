---
- name: Roll out the load balancer
  ansible.builtin.import_playbook: evenkeel.pve.rollout
  vars:
    # A workflow's own variables outrank its artifacts, so its survey must not set evenkeel_state.
    evenkeel_state: "{{ evenkeel_saved_state | default('') }}"
