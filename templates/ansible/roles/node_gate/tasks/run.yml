---
# Runs node_gate_command, with the lists of arguments in node_gate_argument_lists.
- name: Check that the arguments are a list
  ansible.builtin.assert:
    that: node_gate_argument_lists | select('string') | list is falsy
    fail_msg: The arguments for node-gate {{ node_gate_command }} must be a list, such as [--stable-for, 30s]
    quiet: true

- name: Check the arguments
  ansible.builtin.include_tasks: check_version.yml
  vars:
    node_gate_arguments: "{{ node_gate_argument_lists | flatten }}"

- name: Install node-gate
  ansible.builtin.copy:
    src: "{{ node_gate_binary }}"
    dest: "{{ node_gate_install_path }}"
    mode: "0755"
  register: node_gate_install
  when: node_gate_binary is truthy

- name: Run the gate, and keep its report even if it fails
  vars:
    node_gate_config: >-
      {{ node_gate_cluster_kubeconfig if node_gate_command in ['can-stop', 'cluster', 'deregister'] else node_gate_kubeconfig }}
  block:
    - name: Run node-gate {{ node_gate_command }}
      run_node_gate:
        argv: >-
          {{ [node_gate_install_path if node_gate_binary else 'node-gate', node_gate_command, '--timeout=' ~ node_gate_timeout]
             + (['--node=' ~ node_gate_node] if node_gate_node and node_gate_command != 'cluster' else [])
             + (['--kubeconfig=' ~ node_gate_config] if node_gate_config else [])
             + node_gate_argument_lists | flatten | map('string') | list }}
      register: node_gate_result
      # Check mode runs the commands that only read, if the binary is in place.
      check_mode: false
      when: not ansible_check_mode or (node_gate_command in ['wait', 'can-stop', 'cluster'] and node_gate_install is not changed)
  always:
    - name: Register the report
      ansible.builtin.set_fact:
        node_gate_report: "{{ node_gate_result.report | default({}) }}"
      # Ansible's recap leaves out the change of a task that failed.
      changed_when: node_gate_result is failed and node_gate_result is changed

- name: Show a verdict that did not stop the play
  ansible.builtin.debug:
    msg: "{{ node_gate_result.msg if node_gate_report else 'node-gate ' ~ node_gate_command ~ ' was not run in check mode' }}"
  when: node_gate_report.verdict | default('') != 'pass'
