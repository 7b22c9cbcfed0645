---
- name: Record what the node has
  ansible.builtin.include_tasks: run.yml
  vars:
    node_gate_command: pre-stop
    node_gate_argument_lists: ["{{ node_gate_pre_stop_args }}"]
