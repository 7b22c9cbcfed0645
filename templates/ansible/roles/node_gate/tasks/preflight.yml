---
- name: Check what a rollout will need, and change nothing
  vars:
    # In check mode, the copy describes the file only if it is already in place.
    node_gate_needs_temporary_copy: "{{ node_gate_binary is truthy and node_gate_install.mode | default('') != '0755' }}"
  block:
    - name: See whether node-gate is installed
      ansible.builtin.copy:
        src: "{{ node_gate_binary }}"
        dest: "{{ node_gate_install_path }}"
        mode: "0755"
      check_mode: true
      changed_when: false
      register: node_gate_install
      when: node_gate_binary is truthy

    - name: Copy node-gate for this check alone
      ansible.builtin.include_tasks: temporary_copy.yml
      when: node_gate_needs_temporary_copy

    - name: Check the arguments of each step
      run_node_gate:
        program: "{{ node_gate_program }}"
        fallback: "{{ node_gate_install_path }}"
        later_commands:
          pre-stop: "{{ [node_gate_timeout_flags, node_gate_node_flags] + node_gate_pre_stop_lists }}"
          post-start: "{{ [node_gate_timeout_flags] + node_gate_known_post_start_lists }}"
          cluster: "{{ [node_gate_timeout_flags, node_gate_known_cluster_args] }}"
        find_kubelet_unit: "{{ node_gate_find_kubelet_unit | default(false) }}"
      register: node_gate_preflight
      failed_when: false

    - name: Remove the temporary copy
      ansible.builtin.file:
        path: "{{ node_gate_temporary_copy.path }}"
        state: absent
      check_mode: false
      changed_when: false
      when: node_gate_needs_temporary_copy

    - name: Stop at what would fail later
      ansible.builtin.fail:
        msg: "{{ [node_gate_preflight.msg | default(''), node_gate_preflight.module_stderr | default('')] | select | join(' ') }}"
      when: node_gate_preflight.kubelet_unit is not defined
