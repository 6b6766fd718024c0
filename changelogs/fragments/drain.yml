---
minor_changes:
  - The playbooks ``drain`` and ``undrain`` take nodes out of service for days, and bring them back.
  - The policy key ``never_shutdown`` names guests that no drain and no drill may stop.
  - The audit warns with ``pair-in-one-zone`` of redundant guests that all run in one zone.
