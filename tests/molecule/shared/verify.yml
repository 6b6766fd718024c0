---
- name: Connect
  ansible.builtin.import_playbook: connect.yml

- name: Verify
  hosts: localhost
  gather_facts: false
  vars:
    cluster: "{{ guarded.snapshot }}"
    guests: "{{ cluster.guests | rejectattr('template', 'defined') }}"
  tasks:
    - name: Check the cluster after the rollout and the lost node
      ansible.builtin.assert:
        that:
          - cluster.crs.ha == 'dynamic'
          - cluster.crs['ha-auto-rebalance'] | int == 1
          - cluster.manager.armed_state == 'armed'
          - cluster.nodes | map(attribute='status') | unique == ['online']
          - cluster.nodes | selectattr('node', 'eq', drill_node) | map(attribute='uptime') | first
            < cluster.nodes | rejectattr('node', 'eq', drill_node) | map(attribute='uptime') | min
          - guests | map(attribute='status') | unique == ['running']
          - cluster.resources | length == guests | length
          - guests | selectattr('name', 'match', 'db-') | map(attribute='node') | unique | length == 2
