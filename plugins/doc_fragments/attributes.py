"""What the attributes mean. Each module says how far it supports them."""


class ModuleDocFragment:
    DOCUMENTATION = r"""
options: {}
attributes:
  check_mode:
    description: Can predict its changes without writing to the cluster.
  diff_mode:
    description: Shows what it changed, or in check mode would change.
  idempotent:
    description: A second run with the same options changes nothing.
"""
