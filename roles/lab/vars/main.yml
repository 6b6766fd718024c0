---
__lab_default_dir: "{{ lookup('evenkeel.pve.option', 'evenkeel_output_dir', default='evenkeel-output') }}/lab"
__lab_group: "{{ lookup('evenkeel.pve.option', 'lab_group', default='evenkeel_lab_nodes') }}"
__lab_dir: "{{ lookup('evenkeel.pve.option', 'lab_dir', '__lab_default_dir') | expanduser | realpath }}"
__lab_command:
  - "{{ ansible_playbook_python }}"
  - -m
  - ansible_collections.evenkeel.pve.plugins.plugin_utils._lab
  - --dir={{ __lab_dir }}
__lab_environment:
  PYTHONPATH: "{{ role_path | regex_replace('/ansible_collections/evenkeel/pve/roles/lab$', '') }}"
__lab_env: "{{ lookup('ansible.builtin.file', __lab_dir ~ '/env.json') | from_json }}"
__lab_details: "{{ lookup('ansible.builtin.file', __lab_dir ~ '/lab.json') | from_json }}"
