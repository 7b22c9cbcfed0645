---
- name: Delete the Node
  ansible.builtin.include_tasks: run.yml
  vars:
    node_gate_command: deregister
    node_gate_command_args: "{{ node_gate_deregister_args }}"
