---
- name: Roll the load balancer out on a simulated cluster
  hosts: "{{ lookup('evenkeel.pve.hosts', fleet=false) }}"
  gather_facts: false
  tasks:
    - name: Run the demo
      block:
        - name: Start a lab of five nodes
          ansible.builtin.import_role:
            name: evenkeel.pve.lab
          vars:
            lab_cluster: "{{ playbook_dir }}/files/demo-cluster.json"
            lab_round_seconds: 0.05

        - name: Take all eight steps, with live drills
          ansible.builtin.import_role:
            name: evenkeel.pve.rollout
          module_defaults:
            group/evenkeel.pve.api: "{{ lab_api }}"
          vars:
            evenkeel_policy_file: ""
            evenkeel_policy: "{{ lookup('evenkeel.pve.policy', playbook_dir ~ '/files/demo-policy.yml') | combine(demo_probes) }}"
            demo_probes:
              probes:
                - {guests: ["pool:web", "pool:api"], url: "{{ lab_probe_url }}"}
            evenkeel_wait: true
            evenkeel_drills: all
            drill_node: pve3

      always:
        - name: Stop the lab
          ansible.builtin.import_role:
            name: evenkeel.pve.lab
          vars:
            lab_state: stopped

        - name: Sum up
          evenkeel.pve.playbook_summary:
            playbook: demo
          run_once: true  # noqa: run-once[task]
          tags: always
