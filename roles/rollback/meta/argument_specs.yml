---
argument_specs:
  main:
    short_description: Stop the load balancer now, or take a rollout back to its baseline
    description:
      - Registers the result of M(evenkeel.pve.rollout_rollback) as C(rollback_result).
      - It also reads C(evenkeel_state), C(evenkeel_balancer_on) and C(evenkeel_timeout).
    author: The evenkeel.pve maintainers
    options:
      rollback_to:
        description:
          - V(baseline), the default, or V(balancer) for the emergency stop, which needs no state.
            From C(evenkeel_rollback).
        type: raw
    examples: |
      - name: Switch the balancer off now
        hosts: localhost
        gather_facts: false
        roles:
          - role: evenkeel.pve.rollback
            rollback_to: balancer
