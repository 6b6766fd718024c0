---
# No `serial`: after a batch that is down, Ansible would leave the other clusters' files stale.
- name: Write the cluster's metrics for Prometheus
  hosts: "{{ lookup('evenkeel.pve.hosts') }}"
  gather_facts: false
  module_defaults:
    group/evenkeel.pve.api: "{{ evenkeel_api | default({}, true) }}"
  tasks:
    - name: Do the work, and sum it up however it ends
      block:
        - name: Read the cluster and make its metrics
          evenkeel.pve.cluster_metrics:
            policy: "{{ lookup('evenkeel.pve.policy') }}"
            prune: "{{ evenkeel_prune | default(none) }}"
            cluster_label: "{{ lookup('evenkeel.pve.option', 'monitor_cluster') }}"
            textfile: "{{ monitor_textfile | default('') }}"
            host: "{{ monitor_host | default('') }}"
            timeout: "{{ monitor_timeout | default(none) }}"
          delegate_to: localhost
          connection: local
          register: monitor_result

        # Two steps, since copy's own temporary file can end in .prom and be scraped half written.
        - name: Replace the file on another host
          when: monitor_result.host != 'localhost' and not ansible_check_mode
          delegate_to: "{{ monitor_result.host }}"
          block:
            - name: Copy the metrics beside the file
              ansible.builtin.copy:
                content: "{{ monitor_result.text }}"
                dest: "{{ monitor_result.path }}.new"
                mode: "0644"
              changed_when: false
              ignore_unreachable: true  # it would skip `always`
              register: __monitor_copy

            - name: Fail if that host could not be reached
              ansible.builtin.fail:
                msg: "Cannot reach {{ monitor_result.host }}. Check monitor_host and the inventory."
              when: __monitor_copy is unreachable

            - name: Replace the file with that copy
              ansible.builtin.command:
                argv: [mv, -fT, --, "{{ monitor_result.path }}.new", "{{ monitor_result.path }}"]
              changed_when: false

        - name: Fail if the cluster could not be read
          ansible.builtin.fail:
            msg: "The cluster could not be read, so evenkeel_up is 0. {{ monitor_result.problem }}"
          when: not monitor_result.up

      always:
        - name: Sum up
          evenkeel.pve.playbook_summary:
            playbook: monitor
          run_once: true  # noqa: run-once[task]
          tags: always
