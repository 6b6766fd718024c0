---
- name: Bring drained nodes back
  ansible.builtin.import_playbook: evenkeel.pve.undrain
