---
rollback_to: "{{ evenkeel_rollback | default('baseline') }}"
