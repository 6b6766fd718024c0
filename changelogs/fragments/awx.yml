---
minor_changes:
  - AWX - new workflows of check, approval and run for ``apply`` and ``upgrade``. The rollout's workflow is bound to the plan of its first job.
  - The lookups ``hosts`` and ``option`` are new.
  - audit - the statistic ``evenkeel_audit`` also holds the findings and the recommended settings.
  - rollout - each step has a tag.
  - The ``timeout`` of ``ha_wait`` and ``ha_stack``, ``api_timeout``, ``api_retry_timeout``, ``lab_lifetime`` and ``upgrade_package_timeout`` take a unit, such as ``30m``.
bugfixes:
  - AWX - ``load.yml`` loads the workflow, and the templates that take no node out of service launch without answers.
  - AWX - state and plans survive the hand-over between jobs on ansible-core 2.19 and later. In those, text that YAML would read as another type, such as ``010``, now ends in the invisible character U+2060.
  - A ``--limit`` that leaves out all of a playbook's hosts fails. The emergency stop used to succeed and do nothing.
  - Variables take blank text and null. A ``rebalance_level`` of spaces used to mean ``automatic``.
  - Settings for ``become``, the connection and Python in ``ansible.cfg`` or on a group no longer reach the API calls on the controller.
  - audit - in a play of several hosts the role audits their cluster once.
  - rollout - ``evenkeel_tune=auto`` is accepted, and ``drill_live`` is read.
  - upgrade, drill, recover - an extra variable ``rolling_maintenance_*`` no longer changes what they do.
