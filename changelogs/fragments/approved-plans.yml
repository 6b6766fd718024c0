minor_changes:
  - >-
    ``apply``, ``rollout``, ``upgrade`` and ``rolling_maintenance`` save a plan and the report under
    ``--check``, as does a rollout that ends after step 2. ``evenkeel_plan_file``, or
    ``evenkeel_require_plan`` in AWX, binds a later run to that plan.
