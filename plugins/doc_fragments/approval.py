"""The option of the modules that can be bound to an approved plan."""


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  approval:
    description:
      - Binds the run to a plan that check mode has saved. The run then refuses whatever that plan
        does not list, and returns the reasons as C(differences).
      - The playbooks take each key from the variable of that name with C(evenkeel_) in front.
    type: dict
    version_added: 0.2.0
    suboptions:
      plan_file:
        description: The path of the C(change-ID.json) that binds the run.
        type: raw
      require_plan:
        description: Whether to fail without a plan. Without a file, O(approval.plan) then binds.
        type: raw
      plan:
        description: The plan that an earlier job published. On its own it binds nothing.
        type: raw
      plan_max_age:
        description: An older plan is refused. By default V(14d).
        type: raw
"""
