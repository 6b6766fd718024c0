---
# A loop, because an import_tasks inside the file cannot see a registered variable in this path.
- name: Run the tasks
  ansible.builtin.include_tasks:
    file: "{{ __rolling_maintenance_file }}"
    apply:
      delegate_to: "{{ __rolling_maintenance_member.host }}"
  loop: "{{ [__rolling_maintenance_hosts.tasks] | select | list }}"
  loop_control:
    loop_var: __rolling_maintenance_file

- name: Run their handlers while the node is empty
  ansible.builtin.meta: flush_handlers

# The other hosts of the play carry on when this one fails. Without the receipt they stop.
- name: Record that the work succeeded
  ansible.builtin.set_fact:
    __rolling_maintenance_receipt: "{{ __rolling_maintenance_drained.receipt }}"
