---
# Proxmox supports only dist-upgrade: a plain upgrade holds back packages that others need.
- name: Upgrade the packages on {{ rolling_maintenance_node }}
  ansible.builtin.apt:
    upgrade: dist
    lock_timeout: 300
  timeout: "{{ __upgrade_package_seconds }}"
  # An unreachable host would skip `always`, and so leave the balancer paused.
  ignore_unreachable: true
  register: __upgrade_packages

- name: Stop if the connection broke
  ansible.builtin.assert:
    that: __upgrade_packages is not unreachable
    fail_msg: >-
      {{ rolling_maintenance_node }} became unreachable during its upgrade. Run `dpkg --audit`
      there before you go on.
    quiet: true
