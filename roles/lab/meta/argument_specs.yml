---
argument_specs:
  main:
    short_description: Start or stop a simulated Proxmox VE cluster on this machine
    description:
      - Starts the lab from a snapshot, in place of any lab that runs in O(lab_dir).
      - Sets C(lab_api) to the module options that reach it, and C(lab_probe_url) to its guests'
        health probe.
      - Adds its nodes to the inventory as C(NODE.lab), and points C(evenkeel_nodes),
        C(drill_power_off_tasks) and C(drill_power_on_tasks) at the lab.
      - It starts and stops the lab in check mode too, since the tasks after it need one.
    author: The evenkeel.pve maintainers
    examples: |
      - name: Audit a saved snapshot in the lab
        hosts: localhost
        gather_facts: false
        tasks:
          - name: Start the lab
            ansible.builtin.import_role:
              name: evenkeel.pve.lab
            vars:
              lab_cluster: snapshot.json

          - name: Audit it
            ansible.builtin.import_role:
              name: evenkeel.pve.audit
            module_defaults:
              group/evenkeel.pve.api: "{{ lab_api }}"

          - name: Stop the lab
            ansible.builtin.import_role:
              name: evenkeel.pve.lab
            vars:
              lab_state: stopped
    options:
      lab_state:
        description: V(started) or V(stopped).
        type: raw
        default: started
      lab_cluster:
        description: A snapshot, or the path of a JSON or YAML file that holds one. Needed to start.
        type: raw
      lab_dir:
        description:
          - Where the lab keeps its files.
          - Defaults to C(lab) in C(evenkeel_output_dir), else in C(evenkeel-output).
        type: raw
      lab_round_seconds:
        description: The time that one HA round takes. With 0, rounds run only on request.
        type: raw
        default: 0.1
      lab_lifetime:
        description: The time after which a lab that nobody stopped ends. With 0, it never does.
        type: raw
        default: 14400
      lab_group:
        description: The inventory group that gets the lab's nodes.
        type: raw
        default: evenkeel_lab_nodes
