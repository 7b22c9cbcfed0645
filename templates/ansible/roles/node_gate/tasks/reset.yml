---
- name: Hand the node back with no checks
  ansible.builtin.include_tasks: run.yml
  vars:
    node_gate_command: reset
    node_gate_argument_lists: ["{{ node_gate_reset_args }}"]
