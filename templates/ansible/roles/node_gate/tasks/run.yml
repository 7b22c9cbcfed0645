---
- name: Check that the arguments are a list
  ansible.builtin.assert:
    that: node_gate_command_args is not string
    fail_msg: The arguments for node-gate {{ node_gate_command }} must be a list, such as [--stable-for, 30s]
    quiet: true

- name: Install node-gate
  ansible.builtin.copy:
    src: "{{ node_gate_binary }}"
    dest: "{{ node_gate_install_path }}"
    mode: "0755"
  register: node_gate_install
  when: node_gate_binary is truthy

- name: Run node-gate {{ node_gate_command }}
  vars:
    node_gate_config: "{{ node_gate_kubeconfig if node_gate_command == 'wait' else node_gate_cluster_kubeconfig }}"
  ansible.builtin.command:
    argv: >-
      {{ [node_gate_install_path if node_gate_binary else 'node-gate', node_gate_command, '--timeout=' ~ node_gate_timeout]
         + (['--node=' ~ node_gate_node] if node_gate_node and node_gate_command != 'cluster' else [])
         + (['--kubeconfig=' ~ node_gate_config] if node_gate_config else [])
         + node_gate_command_args | map('string') | list
         + ['--output=json'] }}
    expand_argument_vars: false
  register: node_gate_result
  # The other commands only read, so check mode runs them too, if the binary is in place.
  check_mode: false
  when: not (ansible_check_mode and (node_gate_install is changed or node_gate_command == 'deregister'))
  changed_when: >-
    node_gate_result.stdout | default('') is match('{')
    and (node_gate_result.stdout | from_json).findings | selectattr('write', 'defined')
        | selectattr('write', 'in', ['done', 'unconfirmed']) | list | length > 0
  failed_when: false

- name: Register the report
  ansible.builtin.set_fact:
    node_gate_report: "{{ node_gate_result.stdout | from_json if node_gate_result.stdout | default('') is match('{') else {} }}"

- name: Stop unless the gate passed
  ansible.builtin.fail:
    msg: >-
      {{ node_gate_report.summary | default(node_gate_result.stderr | default(''), true)
         | default('cannot run node-gate; set node_gate_binary, or put it on the PATH of the host: ' ~ node_gate_result.msg | default(''), true) }}
  when: node_gate_result is not skipped and node_gate_result.rc | default(1) != 0

- name: Stop if nothing was judged
  ansible.builtin.fail:
    msg: node-gate {{ node_gate_command }} exited 0 but printed no report; check the binary and the arguments
  when: node_gate_result is not skipped and node_gate_report is falsy

- name: Show a verdict that did not stop the play
  ansible.builtin.debug:
    msg: "{{ node_gate_report.summary | default('node-gate ' ~ node_gate_command ~ ' was not run in check mode') }}"
  when: node_gate_report.verdict | default('') != 'pass'
