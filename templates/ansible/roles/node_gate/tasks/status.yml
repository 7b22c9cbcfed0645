---
- name: Show where the rollout stands
  ansible.builtin.include_tasks: run.yml
  vars:
    node_gate_command: status
    node_gate_argument_lists: ["{{ node_gate_status_args }}"]
