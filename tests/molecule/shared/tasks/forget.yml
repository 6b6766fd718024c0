---
- name: Remove the connection and the rollout's state
  ansible.builtin.file:
    path: "{{ molecule_ephemeral_directory }}/{{ item }}"
    state: absent
  loop: [connection.json, output]
