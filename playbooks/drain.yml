---
- name: Take nodes out of service until undrain
  hosts: "{{ lookup('evenkeel.pve.hosts') }}"
  serial: "{{ lookup('evenkeel.pve.option', 'evenkeel_serial', default=0) }}"
  gather_facts: false
  module_defaults:
    group/evenkeel.pve.api: "{{ evenkeel_api | default({}, true) }}"
  roles:
    - evenkeel.pve.drain
