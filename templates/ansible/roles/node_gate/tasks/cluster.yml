---
- name: Wait until the cluster is healthy
  ansible.builtin.include_tasks: run.yml
  vars:
    node_gate_command: cluster
    node_gate_argument_lists: ["{{ node_gate_cluster_args }}"]
