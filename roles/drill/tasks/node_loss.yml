---
- name: "Drill: forecast the loss of a node"
  evenkeel.pve.drill_step:
    phase: before_loss
  delegate_to: localhost
  connection: local
  register: drill_result

- name: Lose the node
  block:
    - name: "Drill: cut its power"
      ansible.builtin.include_tasks: "{{ __drill_power.results[0].tasks }}"

    - name: "Drill: compare the recovery with its forecast"
      evenkeel.pve.drill_step:
        phase: after_loss
      delegate_to: localhost
      connection: local
      register: drill_result

  always:
    - name: "Drill: restore its power"
      ansible.builtin.include_tasks: "{{ __drill_power.results[1].tasks }}"

- name: "Drill: wait for the node to rejoin"
  evenkeel.pve.drill_step:
    phase: after_return
  delegate_to: localhost
  connection: local
  register: drill_result
