---
- name: Wait until the cluster can spare the node
  ansible.builtin.include_tasks: run.yml
  vars:
    node_gate_command: can-stop
    node_gate_argument_lists: ["{{ node_gate_can_stop_args }}"]
