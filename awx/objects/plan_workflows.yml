---
# A Check job publishes its plan, a person approves it, and the run does that and no more.
# The workflow's answers reach both jobs.
awx_plan_workflows:
  - name: evenkeel apply with approval
    description: Show what the policy would change, and change only that once it is approved.
    survey:
      - variable: evenkeel_max_moves
        question_name: Most guests that new rules may move
        type: text
        default: "10"
        required: false
    nodes:
      - identifier: check
        job: evenkeel apply
        job_type: check
        success: [approve]

      - identifier: approve
        approval:
          name: Apply the policy?
          description: The check job shows the writes, and the guests that will move.
        success: [run]

      - identifier: run
        job: evenkeel apply
        extra_data: {evenkeel_require_plan: "true"}

  - name: evenkeel upgrade with approval
    description: Show what an upgrade would do, and do only that once it is approved.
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
    nodes:
      - identifier: check
        job: evenkeel upgrade
        job_type: check
        success: [approve]

      - identifier: approve
        approval:
          name: Upgrade the nodes?
          description: The check job shows the nodes, and the guests that will move or be shut down.
        success: [run]

      - identifier: run
        job: evenkeel upgrade
        extra_data: {evenkeel_require_plan: "true"}
        failure: [recover-after-failure]

      - identifier: recover-after-failure
        job: evenkeel recover
        extra_data: {recover_after_failure: true}
