---
- name: Wait until the node is healthy
  ansible.builtin.include_tasks: run.yml
  vars:
    node_gate_command: wait
    node_gate_argument_lists: ["{{ node_gate_args }}"]
