---
audit_snapshot_file: ""
audit_save_snapshot: false
audit_fail_on: never
