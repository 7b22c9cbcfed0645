---
- name: Delete the Node
  ansible.builtin.include_tasks: run.yml
  vars:
    node_gate_command: deregister
    node_gate_argument_lists: ["{{ node_gate_deregister_args }}"]
