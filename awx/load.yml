---
# Needs the collection awx.awx, and CONTROLLER_HOST with its credentials. See docs/awx.md.
- name: Load evenkeel.pve into AWX
  hosts: localhost
  gather_facts: false
  vars:
    awx_organization: Default
    awx_credential: Proxmox VE
    awx_machine_credential: ""
    awx_extra_vars:
      evenkeel_policy_file: policy.yml
    awx_enable_schedules: false
    __awx_workflows: "{{ [awx_workflow] + awx_plan_workflows }}"
    # Whatever the inventory says about other hosts.
    ansible_become: false
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  vars_files:
    - objects/credential_type.yml
    - objects/job_templates.yml
    - objects/workflow.yml
    - objects/plan_workflows.yml
    - objects/schedules.yml
  tasks:
    - name: Create the credential type
      awx.awx.credential_type:
        name: "{{ awx_credential_type.name }}"
        kind: cloud
        inputs: "{{ awx_credential_type.inputs }}"
        injectors: "{{ awx_credential_type.injectors }}"
      tags: credential_type

    - name: Check the variables that have no default
      ansible.builtin.assert:
        that: lookup('ansible.builtin.vars', item, default='') is truthy
        fail_msg: Set {{ item }}; docs/awx.md says what it is.
        quiet: true
      loop: [awx_image, awx_project, awx_inventory]

    - name: Register the execution environment
      awx.awx.execution_environment:
        name: evenkeel
        image: "{{ awx_image }}"
        organization: "{{ awx_organization }}"

    - name: Create the job templates
      awx.awx.job_template:
        name: "{{ item.name }}"
        description: "{{ item.description }}"
        organization: "{{ awx_organization }}"
        project: "{{ awx_project }}"
        inventory: "{{ awx_inventory }}"
        execution_environment: evenkeel
        credentials: "{{ [awx_credential, item.needs_shell | default(false) and awx_machine_credential] | select | list }}"
        playbook: "{{ item.playbook }}"
        job_type: "{{ item.job_type | default('run') }}"
        diff_mode: "{{ item.diff_mode | default(false) }}"
        extra_vars: "{{ awx_extra_vars | combine(item.extra_vars | default({})) }}"
        ask_job_type_on_launch: "{{ item.job_type is undefined }}"
        ask_variables_on_launch: "{{ item.ask_variables_on_launch | default(false) }}"
        survey_enabled: "{{ item.survey is defined }}"
        survey_spec: "{{ {'name': '', 'description': '', 'spec': item.survey} if item.survey is defined else omit }}"
      loop: "{{ awx_job_templates }}"
      loop_control:
        label: "{{ item.name }}"

    - name: Create the workflows
      awx.awx.workflow_job_template:
        name: "{{ item.name }}"
        description: "{{ item.description }}"
        organization: "{{ awx_organization }}"
        survey_enabled: true
        survey_spec:
          name: ""
          description: ""
          spec: "{{ item.survey }}"
      loop: "{{ __awx_workflows }}"
      loop_control:
        label: "{{ item.name }}"

    - name: Create their nodes
      awx.awx.workflow_job_template_node:
        workflow_job_template: "{{ item.0.name }}"
        organization: "{{ awx_organization }}"
        lookup_organization: "{{ awx_organization }}"
        identifier: "{{ item.1.identifier }}"
        unified_job_template: "{{ item.1.job | default(omit) }}"
        job_type: "{{ item.1.job_type | default(omit) }}"
        approval_node: "{{ item.1.approval | default(omit) }}"
        extra_data: "{{ item.1.extra_data | default(omit) }}"
      loop: "{{ __awx_workflows | subelements('nodes') }}"
      loop_control:
        label: "{{ item.0.name }}: {{ item.1.identifier }}"

    # A task of its own, since the module fails when it gets an approval and links together.
    - name: Link the nodes
      awx.awx.workflow_job_template_node:
        workflow_job_template: "{{ item.0.name }}"
        organization: "{{ awx_organization }}"
        identifier: "{{ item.1.identifier }}"
        success_nodes: "{{ item.1.success | default([]) }}"
        failure_nodes: "{{ item.1.failure | default([]) }}"
      loop: "{{ __awx_workflows | subelements('nodes') }}"
      loop_control:
        label: "{{ item.0.name }}: {{ item.1.identifier }}"
      when: item.1.success is defined or item.1.failure is defined

    - name: Create the schedules
      awx.awx.schedule:
        name: "{{ item.name }}"
        organization: "{{ awx_organization }}"
        unified_job_template: "{{ item.job }}"
        rrule: "{{ item.rrule }}"
        extra_data: "{{ item.extra_data | default(omit) }}"
        enabled: "{{ awx_enable_schedules }}"
      loop: "{{ awx_schedules }}"
      loop_control:
        label: "{{ item.name }}"
