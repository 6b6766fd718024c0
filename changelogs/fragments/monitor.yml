---
minor_changes:
  - The playbook ``monitor`` writes metrics for Prometheus. ``monitoring/`` holds alert rules and a
    systemd timer, and AWX gets a template with a schedule.
