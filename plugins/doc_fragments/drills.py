"""Options that the rollout and the drills share."""


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  policy:
    description: The policy.
    type: raw
  timeout:
    description:
      - How long to wait for HA to settle or move guests, in seconds or as V(30m), the default.
      - Other waits, such as for the lock or for one API answer, have limits of their own.
    type: raw
  exercise:
    description: The RV(evenkeel.pve.drill_step#module:exercise) that the last drill returned.
    type: dict
  drills:
    description: The drills to run live, and what they need.
    type: dict
    suboptions:
      live:
        description:
          - Any of V(maintenance), V(window), V(node_loss), V(balance) and V(rollback), or V(all).
        type: raw
      node:
        description: The node to drain and to lose.
        type: raw
      accept_outage:
        description: Whether to lose a node although guests would stay down.
        type: raw
      power_off:
        description: The file of tasks that cuts the node's power. The role runs it.
        type: raw
      power_on:
        description: The file of tasks that restores the node's power. The role runs it.
        type: raw
      hosts:
        description: The inventory hosts that give a shell on the nodes.
        type: list
        elements: str
"""
