---
- name: Take the steps that are due
  module_defaults:
    evenkeel.pve.rollout_step: "{{ __rollout_options }}"
  block:
    - name: "Step 1: check the cluster's health"
      tags: rollout_health
      evenkeel.pve.rollout_step:
        step: 1
        upgrade: "{{ __rollout_upgrade }}"
      delegate_to: localhost
      connection: local
      register: rollout_result

    # A block hands its tags to what it includes.
    - name: Upgrade the nodes, if asked and needed
      tags: rollout_health
      block:
        - name: Include the upgrade
          ansible.builtin.include_tasks: upgrade.yml
          when: rollout_result.upgrade_due

    - name: "Step 2: save the baseline, audit and tune"
      tags: rollout_inventory
      evenkeel.pve.rollout_step:
        step: 2
      delegate_to: localhost
      connection: local
      register: rollout_result

    - name: Publish the plan, for the next job
      tags: rollout_inventory
      ansible.builtin.set_stats:
        data:
          evenkeel_plan: "{{ rollout_result.published.evenkeel_plan }}"
        aggregate: "{{ 'evenkeel_clusters' in group_names }}"
      when: rollout_result.published.evenkeel_plan is defined

    - name: "Step 3: enrol the guests pinned, and write the rules"
      tags: rollout_rules
      evenkeel.pve.rollout_step:
        step: 3
      delegate_to: localhost
      connection: local
      register: rollout_result

    - name: "Step 4: try static mode, with the balancer off"
      tags: rollout_static
      evenkeel.pve.rollout_step:
        step: 4
      delegate_to: localhost
      connection: local
      register: rollout_result

    - name: "Step 5: switch the balancer on for the pilot"
      tags: rollout_pilot
      evenkeel.pve.rollout_step:
        step: 5
      delegate_to: localhost
      connection: local
      register: rollout_result

    - name: "Step 6: pin permanently the guests that must not move"
      tags: rollout_exclusions
      evenkeel.pve.rollout_step:
        step: 6
      delegate_to: localhost
      connection: local
      register: rollout_result

    - name: "Step 7: release the rest, and observe a load cycle"
      tags: rollout_full_scope
      evenkeel.pve.rollout_step:
        step: 7
      delegate_to: localhost
      connection: local
      register: rollout_result

    - name: Run the live drills, if any are named
      tags: rollout_drills
      block:
        - name: Find out whether they are due, if tags have left out the other steps
          evenkeel.pve.rollout_step:
            step: 1
          delegate_to: localhost
          connection: local
          register: __rollout_look
          when: rollout_result is undefined

        - name: Include the drills
          ansible.builtin.include_role:
            name: evenkeel.pve.drill
          vars:
            __drill_simulates: false
            __drill_approval: "{{ __rollout_options.approval }}"
          when: (rollout_result | default(__rollout_look)).live_drills_due

    - name: "Step 8: conclude the drills"
      tags: rollout_drills
      evenkeel.pve.rollout_step:
        step: 8
        exercise: "{{ drill_result.exercise | default({}) }}"
      delegate_to: localhost
      connection: local
      register: rollout_result

  always:
    - name: Publish the state, for the next job
      tags: always
      ansible.builtin.set_stats:
        data: "{{ rollout_result.published }}"
        aggregate: "{{ 'evenkeel_clusters' in group_names }}"
      when: rollout_result.published is defined
