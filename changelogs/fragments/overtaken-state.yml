---
bugfixes:
  - rollout - a run that another has overtaken no longer overwrites that run's ``state.json``.
  - rollout - a breach switches the balancer off even when the state cannot be read.
  - drill - the ``rollback`` drill keeps a pin that ``guard`` sets meanwhile.
  - maintenance_window - its note fits beside the pins of 5,000 scattered guest ids on 32 nodes.
