---
- name: Let the other nodes go on without this one
  ansible.builtin.include_tasks: run.yml
  vars:
    node_gate_command: park
    node_gate_argument_lists: ["{{ node_gate_park_args }}"]
