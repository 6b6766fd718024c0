---
- name: Refuse to go on without a description of the nested cluster
  ansible.builtin.assert:
    that: lookup('ansible.builtin.env', 'EVENKEEL_NESTED') is file
    fail_msg: Set EVENKEEL_NESTED to the full path of that file; see docs/molecule.md.
    quiet: true

- name: Read it
  ansible.builtin.include_vars: "{{ lookup('ansible.builtin.env', 'EVENKEEL_NESTED') }}"
  no_log: true

- name: Refuse to go on without a cluster named as disposable
  ansible.builtin.assert:
    that: disposable_cluster | default('') | length > 0
    fail_msg: This scenario destroys the nested cluster's state. Name it in disposable_cluster.
    quiet: true

- name: Find its VMs on the outer host
  evenkeel.pve.cluster_info:
  module_defaults:
    group/evenkeel.pve.api: "{{ outer_api }}"
  register: outer

- name: Refuse a VM that is not tagged as disposable
  ansible.builtin.assert:
    that: "'evenkeel-disposable' in labels.split(';')"
    fail_msg: The outer host has no VM {{ item.value }} with the tag evenkeel-disposable.
    quiet: true
  vars:
    labels: "{{ outer.snapshot.guests | selectattr('vmid', 'eq', item.value | int) | map(attribute='tags', default='') | join }}"
  loop: "{{ nested_vms | dict2items }}"
