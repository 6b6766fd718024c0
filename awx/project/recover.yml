---
- name: Undo what a cancelled or crashed job left
  ansible.builtin.import_playbook: evenkeel.pve.recover
  vars:
    # Jobs cannot see each other's processes, but this workflow's earlier jobs have all ended.
    recover_run: "{{ lookup('evenkeel.pve.option', 'recover_job', default='workflow' ~ awx_workflow_job_id | default('')) }}"

- name: Keep a failed workflow red
  hosts: "{{ lookup('evenkeel.pve.hosts') }}"
  gather_facts: false
  tasks:
    # AWX counts a workflow as successful when the handler of its failure succeeds.
    - name: Fail if an earlier job failed, or an approval was denied
      ansible.builtin.assert:
        that: not lookup('evenkeel.pve.option', 'recover_after_failure', default=false) | bool
        fail_msg: The workflow stopped early. Its failed job or denied approval says why.
        quiet: true
