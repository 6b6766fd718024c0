---
argument_specs:
  main:
    short_description: Switch Proxmox's load balancer on, in eight gated steps
    description:
      - Takes the steps that are due, from the policy in C(evenkeel_policy_file) or
        C(evenkeel_policy). A second run resumes, and on a finished cluster writes nothing.
      - Registers the last result of M(evenkeel.pve.rollout_step) as C(rollout_result), and
        publishes the statistics C(evenkeel_state) and C(evenkeel_rollout).
      - Each step has a tag, from C(rollout_health) to C(rollout_drills); C(--list-tags) shows them.
      - It also reads C(evenkeel_state), C(evenkeel_balancer_on), C(evenkeel_allow_restarts),
        C(evenkeel_max_moves), C(evenkeel_timeout), C(evenkeel_drills) and the variables of the
        role C(evenkeel.pve.drill).
    author: The evenkeel.pve maintainers
    options:
      rollout_steps:
        description: The steps that this run may take, such as V(1-3). From C(evenkeel_steps).
        type: raw
      rollout_wait:
        description: Whether to wait for an observation to end. From C(evenkeel_wait).
        type: raw
      rollout_require_done:
        description: Whether to fail when a step is left observing. From C(evenkeel_require_done).
        type: raw
      rollout_upgrade:
        description: Whether step 1 upgrades nodes older than 9.2. From C(evenkeel_upgrade).
        type: raw
      rollout_tune:
        description:
          - Whether to choose settings from the guests' history; V(auto), the default, up to 500 guests.
            From C(evenkeel_tune).
        type: raw
    examples: |
      - name: Go as far as the pilot
        hosts: localhost
        gather_facts: false
        roles:
          - role: evenkeel.pve.rollout
            evenkeel_policy_file: policy.yml
            rollout_steps: 1-5
