---
# needs_shell: the template also gets awx_machine_credential.
# AWX refuses a launch without a required answer, even one with a default. So a question is required
# only where a template takes nodes out of service, or cannot work without the answer.
awx_job_templates:
  - name: evenkeel audit
    description: Judge the cluster and the policy. Only reads.
    playbook: audit.yml
    survey:
      - variable: audit_fail_on
        question_name: Fail at
        type: multiplechoice
        choices: [never, blocker, warning, unknown]
        default: "never"
        required: false
      - variable: evenkeel_tune
        question_name: Tune from each guest's history
        question_description: auto does so for up to 500 guests.
        type: multiplechoice
        choices: [auto, "true", "false"]
        default: "auto"
        required: false

  - name: evenkeel capacity
    description: Count how many more guests fit, now and after a change. Only reads.
    playbook: capacity.yml
    survey:
      - variable: capacity_guest
        question_name: Size of the guest
        question_description: "Such as {memory: 16G, cores: 4}. Empty takes the cluster's median."
        type: text
        default: ""
        required: false
      - variable: capacity_what_if
        question_name: Change to compare with
        question_description: "Such as {remove_nodes: pve3, grow: 20}."
        type: textarea
        default: ""
        required: false

  - name: evenkeel rollout
    description: Take the rollout's steps that are due.
    playbook: rollout.yml
    needs_shell: true
    ask_variables_on_launch: true
    survey:
      - variable: evenkeel_steps
        question_name: Steps
        question_description: Such as 1-4. Empty takes every step that is due.
        type: text
        default: ""
        required: false
      - variable: evenkeel_wait
        question_name: Wait for observations to end
        type: multiplechoice
        choices: ["false", "true"]
        default: "false"
        required: false
      - variable: evenkeel_max_moves
        question_name: Most guests that new rules may move
        type: text
        default: "10"
        required: false
      - variable: evenkeel_balancer_on
        question_name: Lift an emergency stop
        type: multiplechoice
        choices: ["false", "true"]
        default: "false"
        required: false
      - variable: evenkeel_saved_state
        question_name: Saved state
        question_description: The artifacts of an earlier rollout job. Not needed where jobs share a volume.
        type: textarea
        max: 10000000
        default: ""
        required: false
      - &require_plan
        variable: evenkeel_require_plan
        question_name: Do only what an approved plan says
        question_description: For workflows, in which an earlier job publishes the plan.
        type: multiplechoice
        choices: ["false", "true"]
        default: "false"
        required: false

  - name: evenkeel rollback
    description: Stop the balancer now, or go back to the baseline.
    playbook: rollback.yml
    survey:
      - variable: evenkeel_rollback
        question_name: Go back to
        question_description: balancer is the emergency stop, and needs no state.
        type: multiplechoice
        choices: [balancer, baseline]
        default: "balancer"
        required: false
      - variable: evenkeel_state
        question_name: Saved state
        question_description: The artifacts of an earlier rollout job. Not needed where jobs share a volume.
        type: textarea
        max: 10000000
        default: ""
        required: false

  - name: evenkeel window
    description: Run tasks on the nodes while HA is disarmed.
    playbook: window.yml
    needs_shell: true
    survey:
      - variable: maintenance_window_tasks
        question_name: Task file
        question_description: Its path in the project.
        type: text
        default: ""
        required: true
      - variable: maintenance_window_resource_mode
        question_name: HA guests meanwhile
        question_description: freeze keeps them as they are; ignore lets you handle them by hand.
        type: multiplechoice
        choices: [freeze, ignore]
        default: ""
        required: true
      - variable: maintenance_window_timeout
        question_name: Deadline of each wait
        type: text
        default: "10m"
        required: false

  - name: evenkeel upgrade
    description: Drain, upgrade and reboot the nodes, one at a time.
    playbook: upgrade.yml
    needs_shell: true
    survey:
      - variable: upgrade_nodes
        question_name: Nodes
        type: text
        default: "all"
        required: false
      - variable: upgrade_remaining_guests
        question_name: Guests that HA does not move
        question_description: stop ends the job and names them.
        type: multiplechoice
        choices: [stop, migrate, shutdown, migrate_or_shutdown]
        default: "stop"
        required: true
      - variable: upgrade_reboot
        question_name: Reboot
        type: multiplechoice
        choices: [if_needed, always, never]
        default: "if_needed"
        required: true
      - *require_plan

  - name: evenkeel drain
    description: Empty nodes, and leave them out of service until undrain.
    playbook: drain.yml
    needs_shell: true
    survey:
      - variable: drain_nodes
        question_name: Nodes
        type: text
        default: ""
        required: true
      - variable: drain_remaining_guests
        question_name: Guests that HA does not move
        question_description: stop ends the job and names them.
        type: multiplechoice
        choices: [stop, migrate, shutdown, migrate_or_shutdown]
        default: "stop"
        required: true
      - variable: drain_make_room
        question_name: Move VMs of other nodes to make room
        type: multiplechoice
        choices: ["false", "true"]
        default: "false"
        required: false
      - variable: drain_noout
        question_name: Set Ceph's noout until undrain
        type: multiplechoice
        choices: ["false", "true"]
        default: "false"
        required: false
      - &parallel
        variable: drain_parallel
        question_name: Migrations at once
        question_description: Of guests that HA does not move.
        type: text
        default: "1"
        required: false

  - name: evenkeel undrain
    description: Bring drained nodes and their guests back.
    playbook: undrain.yml
    needs_shell: true
    survey:
      - variable: drain_nodes
        question_name: Nodes
        question_description: Or all, for each that is drained.
        type: text
        default: ""
        required: true
      - *parallel

  - name: evenkeel rebalance
    description: Recommend or make live migrations that even out the load.
    playbook: rebalance.yml
    survey:
      - variable: rebalance_level
        question_name: Level
        question_description: recommend only plans.
        type: multiplechoice
        choices: [recommend, automatic]
        default: "recommend"
        required: false
      - variable: rebalance_goal
        question_name: Goal
        question_description: failover moves guests so that the loss of each node is survived.
        type: multiplechoice
        choices: [balance, failover]
        default: "balance"
        required: false
      - variable: rebalance_over
        question_name: Even out the load of
        question_description: week plans for the coming week, from the guests' history.
        type: multiplechoice
        choices: [now, week]
        default: "now"
        required: false
      - variable: rebalance_target
        question_name: Imbalance to reach, in percent
        type: text
        default: "10"
        required: false
      - variable: rebalance_max_moves
        question_name: Most guests to move
        type: text
        default: "10"
        required: false

  - name: evenkeel recover
    description: Undo what a cancelled or crashed job left.
    playbook: recover.yml
    needs_shell: true
    ask_variables_on_launch: true
    survey:
      - variable: recover_job
        question_name: The job that has ended
        question_description: Such as job1234. Leave it empty to have the job list what it finds.
        type: text
        default: ""
        required: false

  - name: evenkeel apply
    description: Bring the cluster in line with the policy.
    playbook: apply.yml
    diff_mode: true
    survey:
      - variable: evenkeel_max_moves
        question_name: Most guests that new rules may move
        type: text
        default: "10"
        required: false
      - *require_plan

  - name: evenkeel drift
    description: Fail if the cluster differs from the policy. Only reads.
    playbook: apply.yml
    job_type: check
    diff_mode: true
    extra_vars:
      evenkeel_fail_on_drift: true

  - name: evenkeel guard
    description: Keep quiet hours, run the probes, and pin guests that the balancer harms.
    playbook: guard.yml

  - name: evenkeel monitor
    description: Write the metrics for Prometheus on monitor_host. Only reads the cluster.
    playbook: monitor.yml
    needs_shell: true

  - name: evenkeel explain
    description: Say why a guest moved, and where it may go. Only reads.
    playbook: explain.yml
    survey:
      - variable: explain_guest
        question_name: Guest
        question_description: Its id or name.
        type: text
        default: ""
        required: true
      - variable: explain_since
        question_name: Look back
        question_description: Such as 24h or 30d.
        type: text
        default: "7d"
        required: false
