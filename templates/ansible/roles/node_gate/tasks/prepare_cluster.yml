---
- name: Install node-gate
  ansible.builtin.copy:
    src: "{{ node_gate_binary }}"
    dest: "{{ node_gate_install_path }}"
    mode: "0755"
  register: node_gate_install
  when: node_gate_binary is truthy

- name: Apply the canary and the roles for kubelets
  environment: "{{ {'KUBECONFIG': node_gate_cluster_kubeconfig} if node_gate_cluster_kubeconfig else {} }}"
  when: not node_gate_needs_temporary_copy
  block:
    - name: Print the manifests
      ansible.builtin.command:
        argv: >-
          {{ [node_gate_program, 'manifests'] + (['--drain'] if node_gate_drain is truthy(convert_bool=true) else [])
             + node_gate_manifests_args }}
        expand_argument_vars: false
      register: node_gate_manifests
      changed_when: false

    - name: Apply the manifests
      ansible.builtin.command:
        argv: "{{ node_gate_kubectl + ['apply', '--filename', '-'] }}"
        stdin: "{{ node_gate_manifests.stdout | default('') }}"
      register: node_gate_applied
      changed_when: node_gate_applied.stdout_lines | default([]) | reject('search', ' unchanged$') | list | length > 0

    - name: Say what was left out
      ansible.builtin.debug:
        msg: "{{ node_gate_manifests.stderr }}"
      when: node_gate_manifests.stderr | default('') is truthy
