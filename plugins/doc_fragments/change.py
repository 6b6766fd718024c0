"""The guards of the modules whose writes can move guests."""


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  allow_restarts:
    description:
      - Accept a change that makes HA restart a running guest in order to move it, as a new rule
        does to a container on the wrong node.
    type: bool
    default: false
  max_moves:
    description:
      - Refuse a change that is forecast to move more guests than this.
    type: int
"""
