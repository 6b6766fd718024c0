---
- name: Read the cluster's name
  evenkeel.pve.cluster_info:
    gather: [health]
  module_defaults:
    group/evenkeel.pve.api: "{{ evenkeel_api }}"
  register: guarded

- name: Refuse a cluster that was not named as disposable
  ansible.builtin.assert:
    that: guarded.snapshot.name == disposable_cluster
    fail_msg: >-
      The API leads to the cluster {{ guarded.snapshot.name }}, and only {{ disposable_cluster }}
      was named as disposable. Nothing was written to it.
    quiet: true
