---
- name: Write the metrics for Prometheus
  ansible.builtin.import_playbook: evenkeel.pve.monitor
