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
  vars_files:
    - objects/credential_type.yml
    - objects/job_templates.yml
    - objects/workflow.yml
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

    - name: Create the workflow
      awx.awx.workflow_job_template:
        name: "{{ awx_workflow.name }}"
        description: "{{ awx_workflow.description }}"
        organization: "{{ awx_organization }}"
        survey_enabled: true
        survey_spec:
          name: ""
          description: ""
          spec: "{{ awx_workflow.survey }}"

    # Last node first, since a node can only be linked to those that exist.
    - name: Create its nodes
      awx.awx.workflow_job_template_node:
        workflow_job_template: "{{ awx_workflow.name }}"
        organization: "{{ awx_organization }}"
        lookup_organization: "{{ awx_organization }}"
        identifier: "{{ item.identifier }}"
        unified_job_template: "{{ item.job | default(omit) }}"
        approval_node: "{{ item.approval | default(omit) }}"
        extra_data: "{{ item.extra_data | default(omit) }}"
        success_nodes: "{{ item.success | default(omit) }}"
        failure_nodes: "{{ item.failure | default(omit) }}"
      loop: "{{ awx_workflow.nodes | reverse | list }}"
      loop_control:
        label: "{{ item.identifier }}"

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
