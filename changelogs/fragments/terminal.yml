---
minor_changes:
  - Every playbook ends with what happened, what is next and where the report is, also after a failure and over a fleet.
  - A failed task prints only its message. Registered results keep every key, and ``-v`` prints them.
  - An audit that fails on its findings names their remedies, and still publishes ``evenkeel_audit``.
  - The module ``ha_migrate`` notes each move in ``moves.json`` in the output directory, so that ``explain`` can name it.
