---
# Ansible runs handlers at the end of a play, and the update's restart may be one.
- name: Run the handlers that the update has notified
  ansible.builtin.meta: flush_handlers

- name: Wait until the cluster is healthy
  ansible.builtin.include_tasks: run.yml
  vars:
    node_gate_command: cluster
    node_gate_argument_lists: ["{{ node_gate_cluster_args }}"]
