---
awx_workflow:
  name: evenkeel rollout with approvals
  description: The eight steps, with an approval before each stage that widens the scope.
  # These answers outrank the nodes' extra_data and the artifacts, so they must not share a name.
  # evenkeel_balancer_on is not asked: it would lift a stop that is made days after the launch.
  survey:
    - variable: evenkeel_max_moves
      question_name: Most guests that new rules may move
      type: text
      default: "10"
      required: false
    - variable: evenkeel_plan_max_age
      question_name: How long the first job's plan is valid
      question_description: It must cover both observations and the waits for approval.
      type: text
      default: "14d"
      required: false
    - variable: evenkeel_saved_state
      question_name: Saved state
      question_description: The artifacts of an earlier rollout job. Not needed where jobs share a volume.
      type: textarea
      max: 10000000
      default: ""
      required: false
  nodes:
    # It writes nothing. Its artifacts hold the baseline, and the plan that binds the later jobs.
    # A node's answer to a survey's choice must be text.
    - identifier: inventory
      job: evenkeel rollout
      extra_data: {evenkeel_steps: "1-2"}
      success: [approve-rules]
      failure: [recover-after-failure]

    - identifier: approve-rules
      approval:
        name: Enrol the guests and write the rules?
        description: New rules can move guests. Read the inventory job's findings and its plan, which binds all later jobs.
      success: [rules]
      failure: [recover-after-failure]

    - identifier: rules
      job: evenkeel rollout
      extra_data: {evenkeel_steps: "3-4", evenkeel_require_plan: "true"}
      success: [approve-pilot]
      failure: [recover-after-failure]

    - identifier: approve-pilot
      approval:
        name: Switch the balancer on for the pilot?
        description: The rules job shows what it would move.
      success: [start-pilot]
      failure: [recover-after-failure]

    - identifier: start-pilot
      job: evenkeel rollout
      extra_data: {evenkeel_steps: "5", evenkeel_require_plan: "true"}
      success: [approve-judging-pilot]
      failure: [recover-after-failure]

    - identifier: approve-judging-pilot
      approval:
        name: Judge the pilot?
        description: Approve after the time that the last job named. Until then, the next one waits.
      success: [judge-pilot]
      failure: [recover-after-failure]

    - identifier: judge-pilot
      job: evenkeel rollout
      extra_data: {evenkeel_steps: "5", evenkeel_wait: "true", evenkeel_require_done: true, evenkeel_require_plan: "true"}
      success: [approve-full-scope]
      failure: [recover-after-failure]

    - identifier: approve-full-scope
      approval:
        name: Release the other guests?
        description: The last job shows the pilot's indicators.
      success: [start-full-scope]
      failure: [recover-after-failure]

    - identifier: start-full-scope
      job: evenkeel rollout
      extra_data: {evenkeel_steps: "6-7", evenkeel_require_plan: "true"}
      success: [approve-judging-full-scope]
      failure: [recover-after-failure]

    - identifier: approve-judging-full-scope
      approval:
        name: Judge the full scope?
        description: Approve after the time that the last job named. Until then, the next one waits.
      success: [judge-full-scope]
      failure: [recover-after-failure]

    - identifier: judge-full-scope
      job: evenkeel rollout
      extra_data: {evenkeel_steps: "7-8", evenkeel_wait: "true", evenkeel_require_done: true, evenkeel_require_plan: "true"}
      success: [recover]
      failure: [recover-after-failure]

    - identifier: recover
      job: evenkeel recover

    - identifier: recover-after-failure
      job: evenkeel recover
      extra_data: {recover_after_failure: true}
