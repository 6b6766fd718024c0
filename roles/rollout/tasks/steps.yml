---
- name: Take the steps that are due
  module_defaults:
    evenkeel.pve.rollout_step: "{{ __rollout_options }}"
  block:
    - name: "Step 1: check the cluster's health"
      evenkeel.pve.rollout_step:
        step: 1
        upgrade: "{{ rollout_upgrade }}"
      delegate_to: localhost
      connection: local
      register: rollout_result

    - name: Upgrade the nodes, if asked and needed
      ansible.builtin.include_tasks: upgrade.yml
      when: rollout_result.upgrade_due

    - name: "Step 2: save the baseline, audit and tune"
      evenkeel.pve.rollout_step:
        step: 2
      delegate_to: localhost
      connection: local
      register: rollout_result

    - name: "Step 3: enrol the guests pinned, and write the rules"
      evenkeel.pve.rollout_step:
        step: 3
      delegate_to: localhost
      connection: local
      register: rollout_result

    - name: "Step 4: try static mode, with the balancer off"
      evenkeel.pve.rollout_step:
        step: 4
      delegate_to: localhost
      connection: local
      register: rollout_result

    - name: "Step 5: switch the balancer on for the pilot"
      evenkeel.pve.rollout_step:
        step: 5
      delegate_to: localhost
      connection: local
      register: rollout_result

    - name: "Step 6: pin for good whoever must not move"
      evenkeel.pve.rollout_step:
        step: 6
      delegate_to: localhost
      connection: local
      register: rollout_result

    - name: "Step 7: release the rest, and observe a load cycle"
      evenkeel.pve.rollout_step:
        step: 7
      delegate_to: localhost
      connection: local
      register: rollout_result

    - name: Run the live drills, if any are named
      ansible.builtin.include_role:
        name: evenkeel.pve.drill
      vars:
        __drill_simulates: false
        __drill_approval: "{{ __rollout_options.approval }}"
      when: rollout_result.live_drills_due

    - name: "Step 8: conclude the drills"
      evenkeel.pve.rollout_step:
        step: 8
        exercise: "{{ drill_result.exercise | default({}) }}"
      delegate_to: localhost
      connection: local
      register: rollout_result

  always:
    - name: Publish the state, for the next job
      ansible.builtin.set_stats:
        data: "{{ rollout_result.published }}"
        aggregate: "{{ 'evenkeel_clusters' in group_names }}"
      when: rollout_result.published is defined
