---
# A drill includes this file by its path, so it cannot use the role's variables.
- name: Tell the lab {{ lab_event }}
  ansible.builtin.uri:
    url: https://{{ __lab_reach.PROXMOX_HOST }}:{{ __lab_reach.PROXMOX_PORT }}/api2/json/lab/event
    method: POST
    body_format: form-urlencoded
    body:
      event: "{{ lab_event }}"
    ca_path: "{{ __lab_reach.PROXMOX_CA_PATH }}"
    use_proxy: false
  vars:
    ansible_become: false
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    __lab_home: "{{ evenkeel_lab_dir | default(lookup('ansible.builtin.env', 'PROXMOX_CA_PATH') | dirname) }}"
    __lab_reach: "{{ lookup('ansible.builtin.file', __lab_home ~ '/env.json') | from_json }}"
  delegate_to: localhost
  changed_when: true
