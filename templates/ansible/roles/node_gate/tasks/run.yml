---
# Runs node_gate_command, with the lists of arguments in node_gate_argument_lists.
# node_gate_credential_flags, if set, stands in for the kubeconfig.
- name: Install node-gate
  ansible.builtin.copy:
    src: "{{ node_gate_binary }}"
    dest: "{{ node_gate_install_path }}"
    mode: "0755"
  register: node_gate_install
  when: node_gate_binary is truthy

- name: Copy node-gate for this step alone, since check mode does not install it
  ansible.builtin.include_tasks: temporary_copy.yml
  when: node_gate_needs_temporary_copy

# A later task fails in its place. On ansible-core 2.16, a failure in a block with `always` defeats any_errors_fatal.
- name: Run node-gate {{ node_gate_command }}
  run_node_gate:
    program: "{{ node_gate_program }}"
    command: "{{ node_gate_command }}"
    argument_lists: >-
      {{ [node_gate_timeout_flags,
          node_gate_node_flags if node_gate_command not in ['cluster', 'status'] else [],
          node_gate_credential_flags | default([]) or (['--kubeconfig=' ~ node_gate_config] if node_gate_config else [])]
         + node_gate_argument_lists }}
    later_commands: "{{ node_gate_later_commands | default({}) }}"
    fallback: "{{ node_gate_install_path }}"
    park_command: "{{ node_gate_park_command }}"
  vars:
    node_gate_config: >-
      {{ node_gate_cluster_kubeconfig if node_gate_command in ['can-stop', 'cluster', 'deregister', 'status'] else node_gate_kubeconfig }}
  register: node_gate_result
  failed_when: false

- name: Remove the temporary copy
  ansible.builtin.file:
    path: "{{ node_gate_temporary_copy.path }}"
    state: absent
  check_mode: false
  changed_when: false
  when: node_gate_needs_temporary_copy

- name: Register the report
  ansible.builtin.set_fact:
    node_gate_report: "{{ node_gate_result.report | default({}) }}"
    # A module that prints nothing at all leaves the exit code 0, and no report.
    node_gate_failed: "{{ node_gate_result.rc | default(1) != 0 or not (node_gate_result.report is defined or node_gate_result is skipped) }}"

- name: Show the report of node-gate {{ node_gate_command }}
  ansible.builtin.debug:
    msg: "{{ node_gate_result.msg.splitlines() }}"
  when:
    - not node_gate_is_probe | default(false)
    - node_gate_result.is_preview | default(false) or not node_gate_failed
    - node_gate_result.is_preview | default(false) or node_gate_command == 'status' or node_gate_report.verdict | default('') != 'pass'

# A preview does not stop the play, so that the hosts after this one show theirs.
- name: Stop at a failure of node-gate {{ node_gate_command }}
  ansible.builtin.fail:
    msg: "{{ [node_gate_result.msg | default(''), node_gate_result.module_stderr | default('')] | select | join(' ') }}"
  when:
    - node_gate_failed
    - not node_gate_result.is_preview | default(false)
    - not node_gate_is_probe | default(false)
