---
rollout_steps: "{{ evenkeel_steps | default('') }}"
rollout_wait: "{{ evenkeel_wait | default(false) }}"
rollout_require_done: "{{ evenkeel_require_done | default(false) }}"
rollout_upgrade: "{{ evenkeel_upgrade | default(false) }}"
rollout_tune: "{{ evenkeel_tune | default('') }}"
